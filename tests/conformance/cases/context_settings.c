#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* cuCtxAttach and its like are */

/* Their headers come in a package of their own. */
CUresult cuProfilerStart(void), cuProfilerStop(void);
cudaError_t cudaProfilerStart(void), cudaProfilerStop(void);

static size_t limit(CUlimit which) {
    size_t driver, runtime;
    OK(cuCtxGetLimit(&driver, which));
    OK(cudaDeviceGetLimit(&runtime, (enum cudaLimit)which));
    EQUAL(runtime, driver);
    return driver;
}

CASE(room_for_persisting_lines_is_clamped_to_the_devices) {
    int most, window;
    new_context();
    OK(cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, 0));
    OK(cuDeviceGetAttribute(&window, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, 0));
    EQUAL(most > 0 && window > 0, 1);
    OK(cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 2 * (size_t)most));
    EQUAL(limit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE), most);
}

CASE(each_context_keeps_its_own_limits_and_hints) {
    new_context();
    EQUAL(limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT), 2048);
    OK(cuCtxSetLimit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, 4096));
    EQUAL(limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT), 4096);
    OK(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 32));
    EQUAL(limit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY), 32);
    EQUAL(cuCtxSetLimit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 256), CUDA_ERROR_INVALID_VALUE);
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
    EQUAL(limit(CU_LIMIT_STACK_SIZE), 2048);
    OK(cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0));
    OK(cuCtxResetPersistingL2Cache());
    OK(cudaCtxResetPersistingL2Cache());
    EQUAL(limit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE), 0);

    unsigned flags, version;
    OK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
    OK(cuCtxGetFlags(&flags));
    TRUE(flags & CU_CTX_SYNC_MEMOPS);
    OK(cuCtxGetApiVersion(NULL, &version));
    TRUE(version >= 3020);

    CUfunc_cache cache;
    enum cudaFuncCache runtime_cache;
    OK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    OK(cudaDeviceGetCacheConfig(&runtime_cache));
    EQUAL(runtime_cache, cudaFuncCachePreferL1);
    OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
    OK(cuCtxGetCacheConfig(&cache));
    EQUAL(cache, CU_FUNC_CACHE_PREFER_SHARED);
    EQUAL(cuCtxSetCacheConfig(9), CUDA_ERROR_INVALID_VALUE);

    new_context();
    OK(cuCtxGetCacheConfig(&cache));
    EQUAL(cache, CU_FUNC_CACHE_PREFER_NONE);
    EQUAL(limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT), 2048);
}

CASE(shared_memory_banks_have_a_fixed_size) {
    CUsharedconfig driver;
    enum cudaSharedMemConfig runtime;
    EQUAL(cuCtxGetSharedMemConfig(&driver), CUDA_ERROR_INVALID_CONTEXT);
    new_context();
    OK(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    OK(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
    OK(cuCtxGetSharedMemConfig(&driver));
    OK(cudaDeviceGetSharedMemConfig(&runtime));
    EQUAL(driver, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    EQUAL(runtime, cudaSharedMemBankSizeFourByte);
    EQUAL(cuCtxSetSharedMemConfig(7), CUDA_ERROR_INVALID_VALUE);
}

CASE(a_context_has_an_id_and_lives_until_its_last_detach) {
    CUcontext first = new_context(), second, attached, current;
    unsigned long long ids[3];
    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(cuCtxGetId(first, &ids[0]));
    OK(cuCtxGetId(second, &ids[1]));
    OK(cuCtxGetId(NULL, &ids[2]));
    TRUE(ids[0] != ids[1] && ids[1] == ids[2]);

    EQUAL(cuCtxAttach(&attached, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuCtxAttach(&attached, 0));
    TRUE(attached == second);
    EQUAL(cuCtxDetach(first), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuCtxDetach(second));
    OK(cuCtxSynchronize());
    OK(cuCtxDetach(second));
    OK(cuCtxGetCurrent(&current));
    TRUE(current == first);
}

static void never_called(CUasyncNotificationInfo *info, void *data, CUasyncCallbackHandle handle) { abort(); }

CASE(notifications_and_the_profiler_check_their_arguments) {
    CUasyncCallbackHandle handle;
    cudaAsyncCallbackHandle_t other;
    EQUAL(cuProfilerStart(), CUDA_ERROR_INVALID_CONTEXT);
    new_context();
    OK(cuProfilerStart() || cuProfilerStop() || cudaProfilerStart() || cudaProfilerStop());
    CUresult result = cuDeviceRegisterAsyncNotification(0, never_called, NULL, &handle);
    if (result == CUDA_ERROR_NOT_SUPPORTED) return;
    OK(result);
    EQUAL(cuDeviceRegisterAsyncNotification(0, NULL, NULL, &handle), CUDA_ERROR_INVALID_VALUE);
    OK(cudaDeviceRegisterAsyncNotification(0, (cudaAsyncCallback)never_called, NULL, &other));
    TRUE((void *)other != handle);
    OK(cudaDeviceUnregisterAsyncNotification(0, other));
    OK(cuDeviceUnregisterAsyncNotification(0, handle));
    EQUAL(cuDeviceUnregisterAsyncNotification(0, handle), CUDA_ERROR_INVALID_VALUE);
}

CASE(dump_settings_pass_from_the_process_to_a_context) {
    char path[1024];
    bool enabled = true;
    OK(cuCoredumpSetAttributeGlobal(CU_COREDUMP_FILE, "everyones", &(size_t){sizeof "everyones"}));
    new_context();
    OK(cuCoredumpGetAttribute(CU_COREDUMP_FILE, path, &(size_t){sizeof path}));
    OK(strcmp(path, "everyones"));
    OK(cuCoredumpSetAttribute(CU_COREDUMP_FILE, "mine", &(size_t){sizeof "mine"}));
    OK(cuCoredumpGetAttribute(CU_COREDUMP_FILE, path, &(size_t){sizeof path}));
    OK(strcmp(path, "mine"));
    OK(cuCoredumpGetAttributeGlobal(CU_COREDUMP_FILE, path, &(size_t){sizeof path}));
    OK(strcmp(path, "everyones"));
    size_t size = 0;
    OK(cuCoredumpGetAttribute(CU_COREDUMP_ENABLE_ON_EXCEPTION, NULL, &size));
    EQUAL(size, sizeof enabled);
    OK(cuCoredumpGetAttribute(CU_COREDUMP_ENABLE_ON_EXCEPTION, &enabled, &size));
    TRUE(!enabled);
}

static void count_errors(void *count, CUlogLevel level, char *message, size_t length) {
    *(int *)count += level == CU_LOG_LEVEL_ERROR && strstr(message, "cuDeviceGet");
}

static void fail_a_call(void) { EQUAL(cuDeviceGet(&(CUdevice){0}, 99), CUDA_ERROR_INVALID_DEVICE); }

CASE(the_log_holds_failures) {
    CUlogsCallbackHandle handle;
    cudaLogsCallbackHandle runtime_handle;
    CUlogIterator position, runtime_position;
    int errors = 0;
    OK(cuLogsCurrent(&position, 0));
    OK(cudaLogsCurrent(&runtime_position, 0));
    OK(cuLogsRegisterCallback(count_errors, &errors, &handle));
    OK(cudaLogsRegisterCallback((cudaLogsCallback_t)count_errors, &errors, &runtime_handle));
    fail_a_call();
    OK(cuLogsUnregisterCallback(handle));
    OK(cudaLogsUnregisterCallback(runtime_handle));
    int heard = errors;
    fail_a_call();
    TRUE(heard >= 2 && errors == heard);

    static char text[25600], again[25600];
    size_t size = sizeof text;
    OK(cuLogsDumpToMemory(&position, text, &size, 0));
    TRUE(size == strlen(text) && strstr(text, "cuDeviceGet"));
    OK(cudaLogsDumpToMemory(&runtime_position, again, &(size_t){sizeof again}, 0));
    OK(strcmp(text, again));
    size = sizeof text;
    OK(cuLogsDumpToMemory(&position, text, &size, 0));
    EQUAL(size, 0);
    size = 4;
    EQUAL(cuLogsDumpToMemory(NULL, text, &size, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(size, 0);

    char file[32];
    snprintf(file, sizeof file, "log-%d", getpid());
    fail_a_call();
    OK(cuLogsDumpToFile(&position, path_of(file), 0));
    TRUE(strstr(contents_of(file), "cuDeviceGet"));
    OK(unlink(path_of(file)));
    OK(cudaLogsDumpToFile(NULL, path_of(file), 0));
    TRUE(strstr(contents_of(file), "cuDeviceGet"));
}

CASE(the_runtime_finds_the_drivers_functions) {
    void *found, *expected;
    enum cudaDriverEntryPointQueryResult result;
    OK(cuGetProcAddress("cuMemcpy", &expected, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    OK(cudaGetDriverEntryPoint("cuMemcpy", &found, cudaEnablePerThreadDefaultStream, &result));
    TRUE(found == expected && result == cudaDriverEntryPointSuccess);
    OK(cudaGetDriverEntryPointByVersion("cuMemcpy", &found, 12000, cudaEnableDefault, NULL));
    TRUE(found && found != expected);
    OK(cudaGetDriverEntryPointByVersion("cuCtxGetId", &found, 11080, cudaEnableDefault, &result));
    TRUE(!found && result == cudaDriverEntryPointVersionNotSufficent);
    OK(cudaGetDriverEntryPoint("cuMemAlloc_v2", &found, cudaEnableDefault, &result));
    TRUE(!found && result == cudaDriverEntryPointSymbolNotFound);
    TRUE(cudaGetExportTable((const void **)&found, &(cudaUUID_t){"no such table"}));
}
