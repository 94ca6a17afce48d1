#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Cases share a process. Each starts with the driver initialised and with no context current. */
#define CASE(name) DEFINE_CASE(name, true)
/* It has a process to itself, in which no CUDA call has been made. */
#define ISOLATED_CASE(name) DEFINE_CASE(name, false)

#define DEFINE_CASE(name, initialised)                                                                     \
    static void name(void);                                                                                \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, name, initialised); }      \
    static void name(void)

#define EQUAL(actual, expected) \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define TRUE(condition) EQUAL(!!(condition), 1)
#define OK(call) EQUAL(call, 0)
#define COUNT(array) (sizeof(array) / sizeof *(array))

void add_case(const char *name, void (*body)(void), bool initialised);
void check_equal(long long actual, long long expected, const char *text, const char *file, int line);

/* A new current context. It is destroyed after the case, or earlier by `destroy_context`. */
CUcontext new_context(void);
CUcontext new_context_on(CUdevice device);
void destroy_context(CUcontext context);
/* For the start of an ISOLATED_CASE. It asks `cpu` and `sim` for two devices, and initialises the driver.
   It is false only on hardware with one GPU, where the case has nothing to check. */
bool two_devices(void);
CUstream new_stream(unsigned flags);
CUevent new_event(unsigned flags);
CUdeviceptr new_zeros(size_t size);
int *new_pinned_zeros(size_t count);
int int_at(CUdeviceptr address);

/* The files built from kernels.cu. */
const char *path_of(const char *file);
char *contents_of(const char *file);
CUmodule load_kernels(void);
CUfunction kernel(CUmodule module, const char *name);
CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUstream stream, void **parameters);

/* Later work in the stream cannot start until the gate is opened. */
void close_gate(CUstream stream);
void open_gate(void);
/* Gives work that is wrongly free to run the time to do so. */
void pause_briefly(void);

void run_in_thread(void (*body)(void));

/* Returns all that was written to stdout or stderr in between. */
void begin_capture(int descriptor);
const char *end_capture(void);

#ifdef __cplusplus
}
#endif
