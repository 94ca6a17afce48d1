#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

ISOLATED_CASE(only_a_few_calls_work_before_init_or_in_a_forked_child) {
    int number;
    const char *name;
    CUcontext context;
    CUdeviceptr address;
    EQUAL(cuDeviceGetCount(&number), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cuCtxCreate(&context, NULL, 0, 0), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cuCtxGetCurrent(&context), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cuStreamSynchronize(NULL), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuDriverGetVersion(&number));
    TRUE(number >= 13000);
    OK(cuGetErrorName(CUDA_SUCCESS, &name));
    EQUAL(cuInit(1), CUDA_ERROR_INVALID_VALUE);
    OK(cuInit(0));
    OK(cuInit(0));
    OK(cuDeviceGetCount(&number));

    new_context();
    pid_t child = fork();
    if (!child) _exit(cuMemAlloc(&address, 4));
    EQUAL(waitpid(child, &number, 0), child);
    TRUE(WIFEXITED(number));
    EQUAL(WEXITSTATUS(number), CUDA_ERROR_NOT_INITIALIZED);
}

CASE(errors_have_names_and_descriptions) {
    const char *text;
    OK(cuGetErrorName(CUDA_ERROR_INVALID_PTX, &text));
    OK(strcmp(text, "CUDA_ERROR_INVALID_PTX"));
    OK(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
    OK(strcmp(text, "out of memory"));
    EQUAL(cuGetErrorName((CUresult)12345, &text), CUDA_ERROR_INVALID_VALUE);
    EQUAL(text, NULL);
    EQUAL(cuGetErrorString(CUDA_SUCCESS, NULL), CUDA_ERROR_INVALID_VALUE);
}

CASE(devices_describe_themselves) {
    int count, value;
    CUdevice device;
    char name[256], short_name[4];
    size_t total;
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGet(&device, count - 1));
    EQUAL(cuDeviceGet(&device, count), CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuDeviceGet(&device, -1), CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuDeviceGet(NULL, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuDeviceGetName(name, sizeof name, 0));
    OK(cuDeviceGetName(short_name, sizeof short_name, 0));
    TRUE(strlen(name) > 3);
    OK(strncmp(name, short_name, 3));
    OK(cuDeviceGetPCIBusId(name, sizeof name, 0));
    EQUAL(strlen(name), strlen("0000:00:00.0"));
    OK(cuDeviceTotalMem(&total, 0));
    TRUE(total >= 1 << 28);
    OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    EQUAL(value, 32);
    for (int attribute = 1; attribute < CU_DEVICE_ATTRIBUTE_MAX; attribute++)
        OK(cuDeviceGetAttribute(&value, attribute, 0));
    EQUAL(cuDeviceGetAttribute(&value, 100000, 0), CUDA_ERROR_INVALID_VALUE);
}

CASE(entry_points_are_found_by_name_and_version) {
    CUresult (*allocate)(CUdeviceptr *, size_t);
    void *legacy, *per_thread;
    CUdriverProcAddressQueryResult result;
    CUdeviceptr address;
    new_context();
    OK(cuGetProcAddress("cuMemAlloc", (void **)&allocate, 12000, CU_GET_PROC_ADDRESS_DEFAULT, &result));
    EQUAL(result, CU_GET_PROC_ADDRESS_SUCCESS);
    OK(allocate(&address, 16));
    OK(cuMemFree(address));

    OK(cuGetProcAddress("cuMemcpy", &legacy, 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL));
    OK(cuGetProcAddress("cuMemcpy", &per_thread, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    TRUE(legacy && per_thread && legacy != per_thread);

    OK(cuGetProcAddress("cuNoSuchFunction", &legacy, 12000, CU_GET_PROC_ADDRESS_DEFAULT, &result));
    EQUAL(legacy, NULL);
    EQUAL(result, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    EQUAL(cuGetProcAddress("cuInit", &legacy, 99000, 0, NULL), CUDA_ERROR_INVALID_VALUE);
}
