#include "harness.h"

#include <stdio.h>
#include <unistd.h>

struct link {
    void *next;
    int value;
};

static double double_at(CUdeviceptr address) {
    double value;
    OK(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
}

static int attribute_of(CUfunction function, CUfunction_attribute attribute) {
    int value;
    OK(cuFuncGetAttribute(&value, attribute, function));
    return value;
}

CASE(parameters_come_one_by_one_or_in_a_buffer) {
    new_context();
    CUfunction mix = kernel(load_kernels(), "mix");
    struct {
        char a;
        double b;
        short c;
        struct link d;
        CUdeviceptr sum;
        char e;
    } all = {1, 0.5, 20, {NULL, 300}, new_zeros(8), 4};
    void *each[] = {&all.a, &all.b, &all.c, &all.d, &all.sum, &all.e};
    OK(launch(mix, 1, 1, NULL, each));
    all.a = 2;
    TRUE(double_at(all.sum) == 325.5);

    size_t size = offsetof(typeof(all), e) + 1, offset;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &all,
                     CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    TRUE(double_at(all.sum) == 326.5);
    EQUAL(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, NULL, each, extra), CUDA_ERROR_INVALID_VALUE);
    EQUAL(launch(mix, 1, 1, NULL, NULL), CUDA_ERROR_INVALID_VALUE);

    OK(cuFuncGetParamInfo(mix, 3, &offset, &size));
    EQUAL(offset, offsetof(typeof(all), d));
    EQUAL(size, sizeof all.d);
    EQUAL(cuFuncGetParamInfo(mix, 6, &offset, &size), CUDA_ERROR_INVALID_VALUE);
}

CASE(every_thread_of_a_grid_runs_once) {
    enum { THREADS = 2 * 3 * 2 * 5 * 3 * 3 };
    int visits[THREADS + 1];
    new_context();
    CUdeviceptr address = new_zeros(sizeof visits);
    CUfunction visit = kernel(load_kernels(), "visit");
    OK(cuLaunchKernel(visit, 2, 3, 2, 5, 3, 3, 0, NULL, (void *[]){&address}, NULL));
    OK(cuMemcpyDtoH(visits, address, sizeof visits));
    for (int i = 0; i <= THREADS; i++) EQUAL(visits[i], i < THREADS);
}

CASE(launches_outside_the_limits_are_refused) {
    unsigned shapes[][6] = {
        {0, 1, 1, 1, 1, 1}, {1, 65536, 1, 1, 1, 1}, {1u << 31, 1, 1, 1, 1, 1}, {1, 1, 1, 0, 1, 1},
        {1, 1, 1, 1025, 1, 1}, {1, 1, 1, 1, 1, 65}, {1, 1, 1, 33, 32, 1},
    };
    new_context();
    CUmodule module = load_kernels();
    CUfunction nothing = kernel(module, "nothing"), bounded = kernel(module, "bounded");
    for (size_t i = 0; i < COUNT(shapes); i++) {
        unsigned *s = shapes[i];
        CUresult result = cuLaunchKernel(nothing, s[0], s[1], s[2], s[3], s[4], s[5], 0, NULL, NULL, NULL);
        EQUAL(result, CUDA_ERROR_INVALID_VALUE);
    }
    EQUAL(launch(NULL, 1, 1, NULL, NULL), CUDA_ERROR_INVALID_HANDLE);
    OK(launch(nothing, 1, 1024, NULL, NULL));

    CUdeviceptr address = new_zeros(4);
    EQUAL(attribute_of(bounded, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 64);
    TRUE(launch(bounded, 1, 65, NULL, (void *[]){&address}) != CUDA_SUCCESS);
    OK(launch(bounded, 1, 64, NULL, (void *[]){&address}));
    EQUAL(int_at(address), 1);
}

CASE(a_function_knows_its_name_and_module_and_stays_in_its_context) {
    const char *name;
    new_context();
    CUmodule module = load_kernels(), found;
    CUfunction nothing = kernel(module, "nothing");
    OK(cuFuncGetName(&name, nothing));
    OK(strcmp(name, "nothing"));
    OK(cuFuncGetModule(&found, nothing));
    EQUAL(found, module);
    new_context();
    EQUAL(launch(nothing, 1, 1, NULL, NULL), CUDA_ERROR_INVALID_HANDLE);
}

CASE(much_dynamic_shared_memory_takes_an_opt_in) {
    int values[64], most;
    new_context();
    CUfunction swap = kernel(load_kernels(), "swap_through_shared");
    OK(cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
    EQUAL(attribute_of(swap, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), sizeof values);
    EQUAL(attribute_of(swap, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES), 48 * 1024 - sizeof values);
    int size = most - sizeof values, last = size / 4 - 1;
    CUdeviceptr address = new_zeros(sizeof values);
    void *parameters[] = {&address, &last};
    for (int i = 0; i < 64; i++) values[i] = i;
    OK(cuMemcpyHtoD(address, values, sizeof values));

    EQUAL(cuLaunchKernel(swap, 1, 1, 1, 64, 1, 1, size, NULL, parameters, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuFuncSetAttribute(swap, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most),
          CUDA_ERROR_INVALID_VALUE);
    OK(cuFuncSetAttribute(swap, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size));
    OK(cuLaunchKernel(swap, 1, 1, 1, 64, 1, 1, size, NULL, parameters, NULL));
    OK(cuMemcpyDtoH(values, address, sizeof values));
    for (int i = 0; i < 64; i++) EQUAL(values[i], 101 * (63 - i));
}

CASE(printf_appears_at_synchronisation_in_order_with_the_hosts_output) {
    CUcontext context = new_context();
    CUfunction greet = kernel(load_kernels(), "greet");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    begin_capture(STDOUT_FILENO);
    OK(launch(greet, 1, 1, stream, (void *[]){&(int){1}}));
    printf("before\n");
    OK(cuStreamSynchronize(stream));
    printf("between\n");
    OK(launch(greet, 1, 1, NULL, (void *[]){&(int){2}}));
    destroy_context(context);
    OK(strcmp(end_capture(), "before\ndevice 1 text 0.25\nbetween\ndevice 2 text 0.50\n"));
}

ISOLATED_CASE(a_failed_assert_is_printed_and_sticks) {
    CUdeviceptr address;
    OK(cuInit(0));
    new_context();
    CUfunction require_positive = kernel(load_kernels(), "require_positive");
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    OK(launch(require_positive, 1, 1, NULL, (void *[]){&(int){1}}));
    OK(cuCtxSynchronize());
    begin_capture(STDERR_FILENO);
    OK(launch(require_positive, 1, 1, NULL, (void *[]){&(int){0}}));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ASSERT);
    TRUE(strstr(end_capture(), "block: [0,0,0], thread: [0,0,0] Assertion `number > 0` failed."));
    EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_ASSERT);
    EQUAL(cuStreamQuery(stream), CUDA_ERROR_ASSERT);
    EQUAL(launch(require_positive, 1, 1, stream, (void *[]){&(int){1}}), CUDA_ERROR_ASSERT);
}

ISOLATED_CASE(a_trap_sticks) {
    OK(cuInit(0));
    new_context();
    OK(launch(kernel(load_kernels(), "trap_now"), 2, 64, NULL, NULL));
    EQUAL(cuStreamSynchronize(NULL), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
}
