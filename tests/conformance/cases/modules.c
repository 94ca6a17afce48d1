#include "harness.h"

static void check_runs_and_unload(CUmodule module) {
    int amount = 3;
    CUdeviceptr address = new_zeros(4);
    OK(launch(kernel(module, "add"), 1, 1, NULL, (void *[]){&address, &amount}));
    OK(cuModuleUnload(module));
    EQUAL(int_at(address), 3);
}

static CUdeviceptr variable(CUmodule module, const char *name) {
    CUdeviceptr address;
    OK(cuModuleGetGlobal(&address, NULL, module, name));
    return address;
}

CASE(modules_load_from_each_kind_of_image) {
    const char *files[] = {"kernels.ptx", "kernels.fatbin", "kernels.cubin"};
    CUmodule module;
    new_context();
    for (size_t i = 0; i < COUNT(files); i++) {
        OK(cuModuleLoad(&module, path_of(files[i])));
        check_runs_and_unload(module);
        char *image = contents_of(files[i]);
        OK(cuModuleLoadData(&module, image));
        explicit_bzero(image, 256); /* the driver must have taken a copy */
        check_runs_and_unload(module);
    }
    OK(cuModuleLoadFatBinary(&module, contents_of("kernels.fatbin")));
    check_runs_and_unload(module);
}

CASE(what_is_missing_is_not_found) {
    CUmodule module;
    CUfunction function;
    CUdeviceptr address;
    new_context();
    EQUAL(cuModuleLoad(&module, path_of("no-such-file")), CUDA_ERROR_FILE_NOT_FOUND);
    EQUAL(cuModuleLoadData(&module, NULL), CUDA_ERROR_INVALID_VALUE);
    module = load_kernels();
    EQUAL(cuModuleGetFunction(&function, module, "counter"), CUDA_ERROR_NOT_FOUND);
    EQUAL(cuModuleGetGlobal(&address, NULL, module, "add"), CUDA_ERROR_NOT_FOUND);
    EQUAL(cuModuleGetFunction(&function, module, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuModuleGetFunction(&function, NULL, "add"), CUDA_ERROR_INVALID_HANDLE);
}

CASE(invalid_ptx_is_explained_in_the_error_log) {
    const char *ptx = ".version 8.0\n.target sm_70\n.address_size 64\n"
                      ".entry k() {\n mov.u32 %undeclared, 1;\n}\n";
    char log[1000] = "", short_log[9] = "........!";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUmodule module;
    new_context();
    EQUAL(cuModuleLoadDataEx(&module, ptx, 2, options, values), CUDA_ERROR_INVALID_PTX);
    TRUE(strstr(log, "line 5") && strstr(log, "%undeclared"));
    TRUE((size_t)values[1] - strlen(log) <= 1);
    void *short_values[] = {short_log, (void *)8};
    EQUAL(cuModuleLoadDataEx(&module, ptx, 2, options, short_values), CUDA_ERROR_INVALID_PTX);
    EQUAL(short_log[8], '!');
    OK(cuModuleLoadDataEx(&module, contents_of("kernels.ptx"), 2, options, values));
    EQUAL(values[1], 0);
}

CASE(variables_start_with_their_initial_values) {
    CUdeviceptr address;
    size_t size;
    new_context();
    CUmodule module = load_kernels();
    EQUAL(int_at(variable(module, "counter")), 40);
    EQUAL(int_at(variable(module, "table") + 8), 3);
    OK(cuModuleGetGlobal(&address, &size, module, "zeroed"));
    EQUAL(size, 4000);
    EQUAL(int_at(address + 3996), 0);
    EQUAL(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
}

CASE(variables_may_point_at_each_other) {
    new_context();
    CUmodule module = load_kernels();
    CUdeviceptr result = new_zeros(4);
    OK(launch(kernel(module, "follow_pointers"), 1, 1, NULL, (void *[]){&result}));
    EQUAL(int_at(result), 1020);
    EQUAL(int_at(variable(module, "zeroed") + 20), 55);
}

CASE(kernels_share_the_variables_of_their_own_module_only) {
    int index = 1, entry = 60;
    new_context();
    CUmodule module = load_kernels(), other = load_kernels();
    CUdeviceptr result = new_zeros(4);
    OK(cuMemcpyHtoD(variable(module, "table") + 4, &entry, 4));
    OK(launch(kernel(module, "bump_counters"), 1, 1, NULL, (void *[]){&index}));
    OK(launch(kernel(module, "read_counter"), 1, 1, NULL, (void *[]){&result}));
    EQUAL(int_at(result), 100);
    EQUAL(*(int *)variable(module, "managed_counter"), 8);
    OK(launch(kernel(other, "read_counter"), 1, 1, NULL, (void *[]){&result}));
    EQUAL(int_at(result), 40);
}
