#include "harness.h"

#include <cuda_runtime_api.h>

CUresult cuFuncGetParamCount(CUfunction function, size_t *count);
CUresult cuKernelGetParamCount(CUkernel kernel, size_t *count);

enum { DYNAMIC_SHARED = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES };

static CUlibrary load_library(void) {
    CUlibrary library;
    OK(cuLibraryLoadFromFile(&library, path_of("kernels.fatbin"), NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static CUkernel kernel_of(CUlibrary library, const char *name) {
    CUkernel found;
    OK(cuLibraryGetKernel(&found, library, name));
    return found;
}

static int limit_of(CUfunction function) {
    int value;
    OK(cuFuncGetAttribute(&value, (CUfunction_attribute)DYNAMIC_SHARED, function));
    return value;
}

CASE(a_library_needs_no_context_until_a_launch) {
    CUlibrary library, owner;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    OK(cuLibraryLoadData(&library, contents_of("kernels.ptx"), NULL, NULL, 0, &option, (void *[]){NULL}, 1));
    CUkernel add = kernel_of(library, "add"), other;
    const char *name;
    size_t count, offset, size;
    int value;
    EQUAL(kernel_of(library, "add"), add);
    EQUAL(cuLibraryGetKernel(&other, library, "absent"), CUDA_ERROR_NOT_FOUND);
    OK(cuKernelGetName(&name, add));
    OK(strcmp(name, "add"));
    OK(cuKernelGetLibrary(&owner, add));
    EQUAL(owner, library);
    OK(cuKernelGetParamCount(add, &count));
    EQUAL(count, 2);
    OK(cuKernelGetParamInfo(add, 1, &offset, &size));
    TRUE(offset == 8 && size == 4);
    OK(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel_of(library, "bounded"), 0));
    EQUAL(value, 64);
    EQUAL(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, add, 99), CUDA_ERROR_INVALID_DEVICE);
    OK(cuKernelSetCacheConfig(add, CU_FUNC_CACHE_PREFER_L1, 0));
    EQUAL(cuKernelSetCacheConfig(add, (CUfunc_cache)9, 0), CUDA_ERROR_INVALID_VALUE);
    CUfunction function;
    EQUAL(cuKernelGetFunction(&function, add), CUDA_ERROR_INVALID_CONTEXT);

    new_context();
    CUdeviceptr total = new_zeros(4);
    CUstream stream = new_stream(0);
    CUcontext context;
    OK(cuCtxPopCurrent(&context));
    OK(launch((CUfunction)add, 1, 1, stream, (void *[]){&total, &(int){7}}));
    OK(cuCtxPushCurrent(context));
    EQUAL(int_at(total), 7);
    OK(cuLibraryUnload(library));
}

CASE(each_context_has_its_own_module_and_all_share_managed_variables) {
    CUlibrary library = load_library();
    CUkernel bump = kernel_of(library, "bump_counters");
    CUdeviceptr counter, managed;
    size_t size;
    for (int round = 1; round <= 2; round++) {
        CUcontext context = new_context();
        CUmodule module;
        CUfunction function;
        OK(cuLibraryGetModule(&module, library));
        OK(cuKernelGetFunction(&function, bump));
        EQUAL(function, kernel(module, "bump_counters"));
        EQUAL(cuModuleUnload(module), CUDA_ERROR_NOT_PERMITTED);
        OK(launch((CUfunction)bump, 1, 1, NULL, (void *[]){&(int){2}}));
        OK(cuLibraryGetGlobal(&counter, &size, library, "counter"));
        TRUE(int_at(counter) == 43 && size == 4);
        OK(cuLibraryGetManaged(&managed, NULL, library, "managed_counter"));
        EQUAL(*(int *)managed, 7 + round);
        EQUAL(cuLibraryGetManaged(&managed, NULL, library, "counter"), CUDA_ERROR_NOT_FOUND);
        EQUAL(cuLibraryGetGlobal(NULL, NULL, library, "counter"), CUDA_ERROR_INVALID_VALUE);
        if (round == 2)
            OK(cuLibraryUnload(library));
        destroy_context(context);
    }
}

CASE(a_functions_attribute_overrides_its_kernels) {
    new_context();
    CUlibrary library = load_library();
    CUkernel swap = kernel_of(library, "swap_through_shared");
    CUfunction function;
    CUdeviceptr values = new_zeros(256);
    void *parameters[] = {&values, &(int){63}};
    int value;
    OK(cuKernelGetFunction(&function, swap));
    OK(cuKernelSetAttribute((CUfunction_attribute)DYNAMIC_SHARED, 56000, swap, 0));
    EQUAL(limit_of(function), 56000);
    OK(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 56000, NULL, parameters, NULL));
    OK(cuFuncSetAttribute(function, (CUfunction_attribute)DYNAMIC_SHARED, 1000));
    OK(cuKernelSetAttribute((CUfunction_attribute)DYNAMIC_SHARED, 2000, swap, 0));
    EQUAL(limit_of(function), 1000);
    EQUAL(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 1001, NULL, parameters, NULL), CUDA_ERROR_INVALID_VALUE);
    OK(cuKernelGetAttribute(&value, (CUfunction_attribute)DYNAMIC_SHARED, swap, 0));
    EQUAL(value, 2000);
    EQUAL(cuKernelSetAttribute((CUfunction_attribute)DYNAMIC_SHARED, 1 << 30, swap, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NUM_REGS, 1, swap, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuLibraryUnload(library));
}

ISOLATED_CASE(a_kernel_runs_on_each_device_with_that_devices_attributes) {
    if (!two_devices())
        return;
    CUkernel add = kernel_of(load_library(), "add");
    OK(cuKernelSetAttribute((CUfunction_attribute)DYNAMIC_SHARED, 123, add, 1));
    for (int device = 0; device < 2; device++) {
        new_context_on(device);
        CUdeviceptr total = new_zeros(4);
        CUfunction function;
        OK(launch((CUfunction)add, 1, 1, NULL, (void *[]){&total, &(int){device + 1}}));
        EQUAL(int_at(total), device + 1);
        OK(cuKernelGetFunction(&function, add));
        EQUAL(limit_of(function), device ? 123 : 48 * 1024);
    }
}

CASE(kernels_and_functions_can_be_listed) {
    new_context();
    CUlibrary library = load_library();
    CUmodule module;
    CUkernel kernels[64] = {0};
    CUfunction functions[64] = {0}, function;
    unsigned kernel_count, function_count;
    const char *name;
    OK(cuLibraryGetModule(&module, library));
    OK(cuLibraryGetKernelCount(&kernel_count, library));
    OK(cuModuleGetFunctionCount(&function_count, module));
    TRUE(kernel_count == function_count && kernel_count > 2);
    OK(cuLibraryEnumerateKernels(kernels, 2, library));
    TRUE(kernels[1] && !kernels[2]);
    OK(cuModuleEnumerateFunctions(functions, function_count, module));
    for (unsigned index = 0; index < function_count; index++) {
        OK(cuFuncGetName(&name, functions[index]));
        OK(cuKernelGetFunction(&function, kernel_of(library, name)));
        EQUAL(function, functions[index]);
    }
    CUfunctionLoadingState state;
    size_t parameters;
    OK(cuFuncLoad(functions[0]));
    OK(cuFuncIsLoaded(&state, functions[0]));
    EQUAL(state, CU_FUNCTION_LOADING_STATE_LOADED);
    OK(cuFuncIsLoaded(&state, functions[1]));
    EQUAL(state, CU_FUNCTION_LOADING_STATE_UNLOADED);
    OK(cuFuncGetParamCount(kernel(module, "mix"), &parameters));
    EQUAL(parameters, 6);
    OK(cuLibraryUnload(library));
}

CASE(what_cannot_be_loaded_says_why) {
    CUlibrary library;
    char log[200] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    const char *text = ".version 7.1\n.target sm_86\n.address_size 64\n.entry broken() { bra nowhere; }";
    EQUAL(cuLibraryLoadData(&library, text, options, values, 2, NULL, NULL, 0), CUDA_ERROR_INVALID_PTX);
    TRUE(strstr(log, "nowhere"));
    EQUAL(cuLibraryLoadData(&library, NULL, NULL, NULL, 0, NULL, NULL, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 1), CUDA_ERROR_INVALID_VALUE);
    TRUE(cuLibraryLoadFromFile(&library, path_of("absent"), NULL, NULL, 0, NULL, NULL, 0));
}

CASE(the_runtime_and_the_driver_take_each_others_libraries) {
    new_context();
    cudaLibrary_t library, copy;
    cudaKernel_t bump, listed;
    unsigned count, drivers_count;
    void *counter, *managed;
    size_t size;
    OK(cudaLibraryLoadData(&library, contents_of("kernels.cubin"), NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaLibraryLoadFromFile(&copy, path_of("kernels.ptx"), NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaLibraryGetKernel(&bump, library, "bump_counters"));
    EQUAL(bump, kernel_of(library, "bump_counters"));
    EQUAL(cudaLibraryGetKernel(&listed, library, "absent"), cudaErrorSymbolNotFound);
    OK(cudaLibraryGetKernelCount(&count, copy));
    OK(cuLibraryGetKernelCount(&drivers_count, library));
    EQUAL(count, drivers_count);
    CUlibrary owner;
    OK(cudaLibraryEnumerateKernels(&listed, 1, copy));
    OK(cuKernelGetLibrary(&owner, listed));
    EQUAL(owner, copy);

    CUfunction function;
    dim3 one = {1, 1, 1};
    OK(cudaKernelSetAttributeForDevice(bump, cudaFuncAttributeMaxDynamicSharedMemorySize, 640, 0));
    OK(cuKernelGetFunction(&function, bump));
    EQUAL(limit_of(function), 640);
    OK(cudaLaunchKernel(bump, one, one, (void *[]){&(int){0}}, 0, NULL));
    OK(cudaLaunchKernel(function, one, one, (void *[]){&(int){3}}, 0, NULL));
    OK(cudaLibraryGetGlobal(&counter, &size, library, "counter"));
    EQUAL(int_at((CUdeviceptr)counter), 45);
    OK(cudaLibraryGetManaged(&managed, &size, library, "managed_counter"));
    EQUAL(*(int *)managed, 9);
    OK(cudaLibraryGetGlobal(&counter, &size, copy, "counter"));
    EQUAL(int_at((CUdeviceptr)counter), 40);
    OK(cudaLibraryUnload(copy));
    OK(cudaLibraryUnload(library));
    EQUAL(cudaLibraryGetKernelCount(&count, library), cudaErrorInvalidResourceHandle);
    EQUAL(launch((CUfunction)bump, 1, 1, NULL, (void *[]){&(int){0}}), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(launch(function, 1, 1, NULL, (void *[]){&(int){0}}), CUDA_ERROR_INVALID_HANDLE);
}
