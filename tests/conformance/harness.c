/* Usage: conformance FOLDER_OF_KERNELS CASE... */

#include "harness.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_CASES = 1024, MAX_CONTEXTS = 8, SECONDS_FOR_A_CASE = 60 };

static struct {
    const char *name;
    void (*body)(void);
    bool initialised;
} cases[MAX_CASES];
static int case_count;

static const char *folder;
static char verdict[512];
static _Thread_local jmp_buf case_end;
static CUcontext contexts[MAX_CONTEXTS];
static int context_count;
static atomic_bool gate_is_open;
static FILE *capture;
static int captured_descriptor, saved_descriptor;

void add_case(const char *name, void (*body)(void), bool initialised) {
    cases[case_count++] = (typeof(*cases)){name, body, initialised};
}

void check_equal(long long actual, long long expected, const char *text, const char *file, int line) {
    if (actual == expected) return;
    snprintf(verdict, sizeof verdict, "%s:%d: %s is %lld, not %lld", file, line, text, actual, expected);
    longjmp(case_end, 1);
}

CUcontext new_context(void) { return new_context_on(0); }

CUcontext new_context_on(CUdevice device) {
    TRUE(context_count < MAX_CONTEXTS);
    OK(cuCtxCreate(&contexts[context_count], NULL, 0, device));
    return contexts[context_count++];
}

void destroy_context(CUcontext context) {
    for (int i = 0; i < context_count; i++)
        if (contexts[i] == context) contexts[i] = contexts[--context_count];
    OK(cuCtxDestroy(context));
}

bool two_devices(void) {
    const char *device = getenv("ZLUDA_PY_DEVICE");
    int count;
    setenv("ZLUDA_PY_DEVICE_COUNT", "2", true);
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    if (device && (!strcmp(device, "cpu") || !strncmp(device, "sim", 3))) EQUAL(count, 2);
    return count >= 2;
}

CUstream new_stream(unsigned flags) {
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(unsigned flags) {
    CUevent event;
    OK(cuEventCreate(&event, flags));
    return event;
}

CUdeviceptr new_zeros(size_t size) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, size));
    OK(cuMemsetD8(address, 0, size));
    OK(cuStreamSynchronize(NULL));
    return address;
}

int *new_pinned_zeros(size_t count) {
    void *address;
    OK(cuMemAllocHost(&address, count * sizeof(int)));
    return memset(address, 0, count * sizeof(int));
}

int int_at(CUdeviceptr address) {
    int value;
    OK(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
}

const char *path_of(const char *file) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return path;
}

static char *read_and_close(FILE *file) {
    TRUE(file);
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    rewind(file);
    char *contents = calloc(size + 1, 1);
    size_t read = fread(contents, 1, size, file);
    fclose(file);
    EQUAL(read, size);
    return contents;
}

char *contents_of(const char *file) { return read_and_close(fopen(path_of(file), "rb")); }

CUmodule load_kernels(void) {
    CUmodule module;
    OK(cuModuleLoad(&module, path_of("kernels.ptx")));
    return module;
}

CUfunction kernel(CUmodule module, const char *name) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUstream stream, void **parameters) {
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, NULL);
}

static void wait_at_gate(void *unused) {
    while (!gate_is_open) usleep(200);
}

void close_gate(CUstream stream) {
    gate_is_open = false;
    OK(cuLaunchHostFunc(stream, wait_at_gate, NULL));
}

void open_gate(void) { gate_is_open = true; }

void pause_briefly(void) { usleep(30000); }

static void *run_body(void *body) {
    if (!setjmp(case_end)) ((void (*)(void))body)();
    return NULL;
}

void run_in_thread(void (*body)(void)) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, run_body, body));
    OK(pthread_join(thread, NULL));
    if (*verdict) longjmp(case_end, 1);
}

void begin_capture(int descriptor) {
    fflush(NULL);
    capture = tmpfile();
    captured_descriptor = descriptor;
    saved_descriptor = dup(descriptor);
    dup2(fileno(capture), descriptor);
}

static FILE *stop_capturing(void) {
    FILE *file = capture;
    capture = NULL;
    fflush(NULL);
    dup2(saved_descriptor, captured_descriptor);
    close(saved_descriptor);
    return file;
}

const char *end_capture(void) { return read_and_close(stop_capturing()); }

static void clean_up(void) {
    open_gate();
    if (capture) fclose(stop_capturing());
    while (cuCtxPopCurrent(NULL) == CUDA_SUCCESS) continue;
    while (context_count) cuCtxDestroy(contexts[--context_count]);
}

static void run_case(const char *name) {
    snprintf(verdict, sizeof verdict, "there is no such case");
    for (int i = 0; i < case_count; i++) {
        if (strcmp(cases[i].name, name)) continue;
        *verdict = 0;
        alarm(SECONDS_FOR_A_CASE);
        if (cases[i].initialised) cuInit(0);
        run_body(cases[i].body);
        clean_up();
    }
    printf("case %s: %s\n", name, *verdict ? verdict : "passed");
    fflush(stdout);
}

int main(int argc, char **argv) {
    folder = argv[1];
    for (int i = 2; i < argc; i++) run_case(argv[i]);
}
