#include "harness.h"

static void set_flag(void *flag) { *(volatile int *)flag = 1; }

/* Holds `first` at the gate, and then gives `second` some work. */
static void check_waits(CUstream first, CUstream second) {
    static volatile int ran;
    ran = 0;
    close_gate(first);
    OK(cuLaunchHostFunc(second, set_flag, (void *)&ran));
    pause_briefly();
    EQUAL(ran, 0);
    EQUAL(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuStreamSynchronize(second));
    EQUAL(ran, 1);
    OK(cuStreamQuery(first));
}

static void check_does_not_wait(CUstream first, CUstream second) {
    CUdeviceptr address = new_zeros(4);
    close_gate(first);
    OK(cuMemsetD32Async(address, 1, 1, second));
    OK(cuStreamSynchronize(second));
    EQUAL(cuStreamQuery(first), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuStreamSynchronize(first));
}

CASE(the_legacy_stream_and_blocking_streams_wait_for_each_other) {
    new_context();
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    check_waits(NULL, blocking);
    check_waits(blocking, NULL);
    check_waits(CU_STREAM_LEGACY, CU_STREAM_PER_THREAD);
    check_waits(CU_STREAM_PER_THREAD, CU_STREAM_LEGACY);
}

CASE(blocking_streams_do_not_wait_for_each_other) {
    new_context();
    CUstream first = new_stream(CU_STREAM_DEFAULT);
    check_does_not_wait(first, new_stream(CU_STREAM_DEFAULT));
    check_does_not_wait(first, CU_STREAM_PER_THREAD);
}

CASE(non_blocking_streams_ignore_the_legacy_stream) {
    new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    check_does_not_wait(NULL, stream);
    check_does_not_wait(stream, NULL);
}

static CUcontext shared_context;

static void find_own_default_stream_idle(void) {
    OK(cuCtxSetCurrent(shared_context));
    OK(cuStreamQuery(CU_STREAM_PER_THREAD));
}

CASE(each_thread_has_its_own_per_thread_stream) {
    shared_context = new_context();
    close_gate(CU_STREAM_PER_THREAD);
    run_in_thread(find_own_default_stream_idle);
    EQUAL(cuStreamQuery(CU_STREAM_PER_THREAD), CUDA_ERROR_NOT_READY);
}

CASE(null_is_the_per_thread_stream_in_the_per_thread_functions) {
    CUresult (*query)(CUstream);
    new_context();
    OK(cuGetProcAddress("cuStreamQuery", (void **)&query, 12000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    close_gate(new_stream(CU_STREAM_DEFAULT));
    OK(query(NULL));
    EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
}

CASE(a_stream_runs_its_work_in_order_and_after_it_is_destroyed) {
    int amount = 2;
    new_context();
    CUfunction add = kernel(load_kernels(), "add");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int *host = new_pinned_zeros(2);
    CUdeviceptr address = new_zeros(4);
    OK(launch(add, 1, 1, stream, (void *[]){&address, &amount}));
    close_gate(stream);
    OK(cuMemcpyHtoDAsync(address, &host[0], 4, stream));
    OK(launch(add, 1, 1, stream, (void *[]){&address, &amount}));
    OK(cuMemcpyDtoHAsync(&host[1], address, 4, stream));
    OK(cuStreamDestroy(stream));
    OK(cuStreamQuery(new_stream(CU_STREAM_NON_BLOCKING)));
    host[0] = 40;
    open_gate();
    OK(cuCtxSynchronize());
    EQUAL(host[1], 42);
}

CASE(a_stream_keeps_its_flags_priority_and_context) {
    int least, greatest, priority;
    unsigned flags;
    CUstream stream;
    CUcontext context = new_context(), found;
    OK(cuCtxGetStreamPriorityRange(&least, &greatest));
    TRUE(greatest < least);
    OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, greatest - 10));
    OK(cuStreamGetPriority(stream, &priority));
    EQUAL(priority, greatest);
    OK(cuStreamGetFlags(stream, &flags));
    EQUAL(flags, CU_STREAM_NON_BLOCKING);
    OK(cuStreamGetCtx(stream, &found));
    EQUAL(found, context);
    EQUAL(cuStreamCreate(&stream, 64), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuStreamDestroy(NULL), CUDA_ERROR_INVALID_HANDLE);
}

CASE(an_event_orders_one_stream_after_another) {
    new_context();
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    OK(cuEventQuery(event));
    OK(cuStreamWaitEvent(second, event, 0));
    OK(cuStreamSynchronize(second));

    CUdeviceptr address = new_zeros(4);
    int *host = new_pinned_zeros(1);
    close_gate(first);
    OK(cuMemsetD32Async(address, 9, 1, first));
    OK(cuEventRecord(event, first));
    OK(cuStreamWaitEvent(second, event, 0));
    OK(cuMemcpyDtoHAsync(host, address, 4, second));
    pause_briefly();
    EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    OK(cuEventDestroy(event));
    open_gate();
    OK(cuStreamSynchronize(second));
    EQUAL(*host, 9);
}

CASE(events_measure_time) {
    float milliseconds;
    new_context();
    CUevent start = new_event(0), end = new_event(0), untimed = new_event(CU_EVENT_DISABLE_TIMING);
    EQUAL(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventRecord(start, NULL));
    OK(cuEventSynchronize(start));
    close_gate(NULL);
    OK(cuEventRecord(untimed, NULL));
    OK(cuEventRecord(end, NULL));
    EQUAL(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
    pause_briefly();
    open_gate();
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&milliseconds, start, end));
    TRUE(milliseconds >= 25);
    EQUAL(cuEventElapsedTime(&milliseconds, start, untimed), CUDA_ERROR_INVALID_HANDLE);
}

CASE(an_event_is_recorded_only_in_its_own_context) {
    CUevent event;
    new_context();
    EQUAL(cuEventCreate(&event, CU_EVENT_INTERPROCESS), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuEventRecord(NULL, NULL), CUDA_ERROR_INVALID_HANDLE);
    event = new_event(0);
    new_context();
    EQUAL(cuEventRecord(event, NULL), CUDA_ERROR_INVALID_HANDLE);
}
