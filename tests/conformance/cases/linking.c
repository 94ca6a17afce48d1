#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HEADER ".version 7.1\n.target sm_86\n.address_size 64\n"

static const char caller[] = HEADER
    ".extern .func (.param .b32 result) scaled(.param .b32 number);\n"
    ".extern .global .u32 offset;\n"
    ".global .u32 own = 1;\n"
    ".visible .entry compute(.param .u64 target) {\n"
    "  .reg .b32 a, b, c; .reg .b64 address; .param .b32 in; .param .b32 out;\n"
    "  st.param.b32 [in], 5; call (out), scaled, (in); ld.param.b32 a, [out];\n"
    "  ld.global.u32 b, [offset]; ld.global.u32 c, [own]; add.u32 a, a, b; add.u32 a, a, c;\n"
    "  ld.param.u64 address, [target]; st.u32 [address], a; ret;\n"
    "}\n";
static const char callee[] = HEADER
    ".visible .global .u32 offset = 700;\n"
    ".global .u32 own = 10;\n"
    ".visible .func (.param .b32 result) scaled(.param .b32 number) {\n"
    "  .reg .b32 a, b;\n"
    "  ld.param.b32 a, [number]; ld.global.u32 b, [own]; mul.lo.u32 a, a, b; st.param.b32 [result], a; ret;\n"
    "}\n";

static char errors[512], notes[512];
static CUjit_option options[] = {CU_JIT_WALL_TIME,       CU_JIT_ERROR_LOG_BUFFER,
                                 CU_JIT_INFO_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                                 CU_JIT_LOG_VERBOSE,     CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES};
static void *values[COUNT(options)];

static CUlinkState new_link(void) {
    CUlinkState state;
    void *fresh[] = {NULL, errors, notes, (void *)sizeof errors, (void *)1, (void *)sizeof notes};
    memcpy(values, fresh, sizeof values);
    OK(cuLinkCreate(COUNT(options), options, values, &state));
    return state;
}

static CUresult add_text(CUlinkState state, const char *text) {
    return cuLinkAddData(state, CU_JIT_INPUT_PTX, (void *)text, strlen(text) + 1, "text.ptx", 0, NULL, NULL);
}

static int result_of(CUfunction function) {
    CUdeviceptr target = new_zeros(4);
    OK(launch(function, 1, 1, NULL, (void *[]){&target}));
    return int_at(target);
}

CASE(linked_code_loads_from_memory_and_from_a_file) {
    new_context();
    CUlinkState state = new_link();
    void *image;
    size_t size;
    float milliseconds;
    OK(add_text(state, caller));
    OK(add_text(state, callee));
    OK(cuLinkComplete(state, &image, &size));
    memcpy(&milliseconds, &values[0], sizeof milliseconds);
    TRUE(milliseconds > 0 && !errors[0]);

    CUmodule module;
    CUlibrary library;
    CUkernel compute;
    char path[] = "/tmp/linked-XXXXXX";
    int file = mkstemp(path);
    EQUAL(write(file, image, size), size);
    OK(close(file));
    OK(cuModuleLoadData(&module, image));
    OK(cuLinkDestroy(state));
    EQUAL(result_of(kernel(module, "compute")), 751);
    OK(cuModuleLoad(&module, path));
    EQUAL(result_of(kernel(module, "compute")), 751);
    OK(cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&compute, library, "compute"));
    EQUAL(result_of((CUfunction)compute), 751);
    OK(cuLibraryUnload(library));
    OK(unlink(path));
}

CASE(a_fatbin_links_with_text) {
    new_context();
    CUlinkState state = new_link();
    CUmodule module;
    void *image;
    OK(add_text(state, callee));
    OK(cuLinkAddFile(state, CU_JIT_INPUT_FATBINARY, path_of("kernels.fatbin"), 0, NULL, NULL));
    OK(add_text(state, caller));
    OK(cuLinkComplete(state, &image, NULL));
    OK(cuModuleLoadData(&module, image));
    EQUAL(result_of(kernel(module, "read_counter")), 40);
    EQUAL(result_of(kernel(module, "compute")), 751);
    OK(cuLinkDestroy(state));
}

CASE(the_log_names_undefined_and_duplicate_symbols) {
    new_context();
    CUlinkState state = new_link();
    void *image;
    size_t size;
    OK(add_text(state, caller));
    TRUE(cuLinkComplete(state, &image, &size));
    TRUE(strstr(errors, "'scaled'") && strstr(errors, "'offset'"));
    TRUE((size_t)values[3] >= strlen(errors) && (size_t)values[3] < sizeof errors);
    OK(cuLinkDestroy(state));

    state = new_link();
    OK(add_text(state, callee));
    TRUE(add_text(state, callee) || cuLinkComplete(state, &image, &size));
    TRUE(strstr(errors, "'offset'") || strstr(errors, "'scaled'"));
    OK(cuLinkDestroy(state));
}

CASE(a_load_can_give_addresses_to_variables_that_are_only_declared) {
    const char *text = HEADER ".extern .global .u32 outside;\n"
                              ".global .u64 pointer = generic(outside);\n"
                              ".visible .entry twice(.param .u64 target) {\n"
                              "  .reg .b32 a, b; .reg .b64 address;\n"
                              "  ld.global.u32 a, [outside]; ld.global.u64 address, [pointer];\n"
                              "  ld.u32 b, [address]; add.u32 a, a, b;\n"
                              "  ld.param.u64 address, [target]; st.u32 [address], a; ret;\n"
                              "}\n";
    new_context();
    CUmodule module;
    int *outside = new_pinned_zeros(1);
    const char *name = "outside";
    CUjit_option symbols[] = {CU_JIT_GLOBAL_SYMBOL_NAMES, CU_JIT_GLOBAL_SYMBOL_ADDRESSES,
                              CU_JIT_GLOBAL_SYMBOL_COUNT};
    OK(cuModuleLoadDataEx(&module, text, 3, symbols, (void *[]){&name, &outside, (void *)1}));
    *outside = 21;
    EQUAL(result_of(kernel(module, "twice")), 42);
}

CASE(bad_inputs_are_refused) {
    CUlinkState state;
    EQUAL(cuLinkCreate(0, NULL, NULL, &state), CUDA_ERROR_INVALID_CONTEXT);
    new_context();
    state = new_link();
    char noise[] = "neither ELF nor an archive";
    EQUAL(add_text(state, HEADER ".entry broken() { bra nowhere; }"), CUDA_ERROR_INVALID_PTX);
    TRUE(strstr(errors, "nowhere"));
    CUjitInputType types[] = {CU_JIT_INPUT_CUBIN, CU_JIT_INPUT_FATBINARY, CU_JIT_INPUT_OBJECT,
                              CU_JIT_INPUT_LIBRARY};
    for (size_t index = 0; index < COUNT(types); index++)
        EQUAL(cuLinkAddData(state, types[index], noise, sizeof noise, NULL, 0, NULL, NULL),
              CUDA_ERROR_INVALID_IMAGE);
    EQUAL(cuLinkAddData(state, (CUjitInputType)77, noise, 4, NULL, 0, NULL, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLinkAddData(state, CU_JIT_INPUT_PTX, NULL, 4, NULL, 0, NULL, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLinkAddFile(state, CU_JIT_INPUT_PTX, path_of("absent"), 0, NULL, NULL), CUDA_ERROR_FILE_NOT_FOUND);
    OK(cuLinkDestroy(state));
    EQUAL(cuLinkDestroy(state), CUDA_ERROR_INVALID_HANDLE);
}
