#include <cuda_runtime_api.h>

#include "harness.h"

CUresult cuStreamGetId_ptsz(CUstream, unsigned long long *);
cudaError_t cudaStreamGetId_ptsz(cudaStream_t, unsigned long long *);

static bool is_held_back(CUstream stream) {
    pause_briefly();
    return cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
}

CASE(streams_say_what_they_are) {
    CUcontext context = new_context(), owner;
    CUgreenCtx green;
    int least, greatest, priority, device = -1;
    unsigned flags;
    cudaStream_t stream;
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest - 5));
    OK(cudaStreamGetPriority(stream, &priority));
    EQUAL(priority, greatest);
    OK(cudaStreamGetFlags(stream, &flags));
    EQUAL(flags, cudaStreamNonBlocking);
    OK(cudaStreamGetDevice(stream, &device));
    EQUAL(device, 0);
    OK(cuStreamGetCtx_v2(stream, &owner, &green));
    TRUE(owner == context && !green);

    unsigned long long created, legacy, per_thread, id;
    OK(cuStreamGetId(stream, &created));
    OK(cuStreamGetId(CU_STREAM_LEGACY, &legacy));
    OK(cuStreamGetId(CU_STREAM_PER_THREAD, &per_thread));
    TRUE(created != legacy && legacy != per_thread && per_thread != created);
    OK(cudaStreamGetId(NULL, &id));
    EQUAL(id, legacy);
    OK(cuStreamGetId_ptsz(NULL, &id));
    EQUAL(id, per_thread);
    OK(cudaStreamGetId_ptsz(NULL, &id));
    EQUAL(id, per_thread);
}

CASE(stream_attributes_are_kept_and_copied) {
    new_context();
    CUstream first = new_stream(0), second = new_stream(0), third = new_stream(0);
    CUstreamAttrValue value = {.syncPolicy = CU_SYNC_POLICY_YIELD};
    cudaStreamAttrValue runtime_value = {.priority = -1};
    OK(cuStreamSetAttribute(first, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    OK(cudaStreamSetAttribute(first, cudaStreamAttributePriority, &runtime_value));
    OK(cuStreamCopyAttributes(second, first));
    OK(cudaStreamCopyAttributes(third, second));
    OK(cudaStreamGetAttribute(third, cudaStreamAttributeSynchronizationPolicy, &runtime_value));
    EQUAL(runtime_value.syncPolicy, cudaSyncPolicyYield);
    OK(cuStreamGetAttribute(first, CU_STREAM_ATTRIBUTE_PRIORITY, &value));
    EQUAL(value.priority, -1);
    EQUAL(cuStreamGetAttribute(first, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value), CUDA_ERROR_INVALID_VALUE);
}

CASE(the_runtimes_events_measure_time) {
    new_context();
    cudaEvent_t start, end, untimed;
    float milliseconds;
    OK(cudaEventCreateWithFlags(&start, cudaEventBlockingSync));
    OK(cudaEventCreateWithFlags(&end, cudaEventDefault));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OK(cudaEventRecordWithFlags(start, NULL, cudaEventRecordDefault));
    OK(cudaEventSynchronize(start));
    pause_briefly();
    OK(cuEventRecordWithFlags(untimed, NULL, CU_EVENT_RECORD_DEFAULT));
    OK(cuEventRecordWithFlags(end, NULL, CU_EVENT_RECORD_DEFAULT));
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    TRUE(milliseconds > 0);
    EQUAL(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
    EQUAL(cudaGetLastError(), cudaErrorInvalidResourceHandle);
}

struct call {
    CUstream stream;
    int status, count;
};

static void note_call(CUstream stream, CUresult status, void *data) {
    struct call *call = data;
    *call = (struct call){stream, status, call->count + 1};
}

CASE(a_callback_gets_its_stream_as_it_was_named) {
    static struct call call = {.status = -1};
    new_context();
    CUstream stream = new_stream(0);
    close_gate(stream);
    OK(cuStreamAddCallback(stream, note_call, &call, 0));
    TRUE(is_held_back(stream) && !call.count);
    open_gate();
    OK(cuStreamSynchronize(stream));
    TRUE(call.count == 1 && call.stream == stream && call.status == CUDA_SUCCESS);
    OK(cudaStreamAddCallback(NULL, (cudaStreamCallback_t)note_call, &call, 0));
    OK(cuCtxSynchronize());
    TRUE(call.count == 2 && !call.stream);
    EQUAL(cuStreamAddCallback(stream, note_call, &call, 1), CUDA_ERROR_INVALID_VALUE);
}

ISOLATED_CASE(a_callback_learns_of_a_fault) {
    static struct call call;
    OK(cuInit(0));
    new_context();
    CUfunction trap = kernel(load_kernels(), "trap_now");
    close_gate(NULL);
    OK(launch(trap, 1, 1, NULL, NULL));
    OK(cuStreamAddCallback(NULL, note_call, &call, 0));
    open_gate();
    CUresult fault = cuCtxSynchronize();
    while (!*(volatile int *)&call.count) pause_briefly();
    TRUE(fault && call.status == fault);
}

CASE(a_context_records_and_awaits_events_as_a_whole) {
    CUcontext first = new_context();
    CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event(0);
    CUcontext second = new_context();
    CUstream existing = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent marks[] = {new_event(0), new_event(0)};
    EQUAL(cuCtxRecordEvent(second, event), CUDA_ERROR_INVALID_HANDLE);
    close_gate(busy);
    OK(cuCtxRecordEvent(first, event));
    OK(cuCtxWaitEvent(second, event));
    OK(cuEventRecord(marks[0], existing));
    OK(cuEventRecord(marks[1], new_stream(CU_STREAM_NON_BLOCKING)));
    pause_briefly();
    EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    for (int i = 0; i < 2; i++) EQUAL(cuEventQuery(marks[i]), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuCtxSynchronize());
    OK(cuEventQuery(event));
}

static CUresult wait_value(CUstream stream, bool wide, void *word, uint64_t value, unsigned flags) {
    return wide ? cuStreamWaitValue64(stream, (CUdeviceptr)word, value, flags)
                : cuStreamWaitValue32(stream, (CUdeviceptr)word, value, flags);
}

CASE(a_stream_waits_for_each_condition) {
    const struct {
        bool wide;
        unsigned flags;
        uint64_t value, unmet, met;
    } waits[] = {
        {false, CU_STREAM_WAIT_VALUE_GEQ, 5, 0xfffffffe, 5},
        {false, CU_STREAM_WAIT_VALUE_GEQ, 0xfffffff0, 0xffffffe0, 3},
        {false, CU_STREAM_WAIT_VALUE_EQ, 7, 8, 0x100000007},
        {false, CU_STREAM_WAIT_VALUE_AND, 6, 9, 2},
        {false, CU_STREAM_WAIT_VALUE_NOR, 0xfffffff0, 0xf, 0x7},
        {true, CU_STREAM_WAIT_VALUE_GEQ, 1ull << 32, 0xffffffff, 1ull << 40},
        {true, CU_STREAM_WAIT_VALUE_EQ, 7, 0x100000007, 7},
        {true, CU_STREAM_WAIT_VALUE_AND, 1ull << 63, ~0ull >> 1, 1ull << 63},
        {true, CU_STREAM_WAIT_VALUE_NOR, 0xffffffff, ~0ull, ~0ull >> 1},
    };
    new_context();
    CUstream stream = new_stream(0);
    volatile uint64_t *word = (uint64_t *)new_pinned_zeros(2);
    OK(wait_value(stream, false, (void *)word, 0, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuStreamSynchronize(stream));
    for (int i = 0; i < COUNT(waits); i++) {
        *word = waits[i].unmet;
        OK(wait_value(stream, waits[i].wide, (void *)word, waits[i].value, waits[i].flags));
        bool held = is_held_back(stream);
        *word = waits[i].met;
        OK(cuStreamSynchronize(stream));
        EQUAL(held ? i : -1, i);
    }
    EQUAL(wait_value(stream, true, (char *)word + 4, 0, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(wait_value(stream, false, (void *)word, 0, 9), CUDA_ERROR_INVALID_VALUE);
    EQUAL(wait_value(stream, false, &(int){0}, 0, 0), CUDA_ERROR_INVALID_VALUE);
}

/* More streams than HIP has hardware queues by default, and fewer than NVIDIA has. */
CASE(a_waiting_stream_holds_up_no_other) {
    enum { STREAMS = 6 };
    new_context();
    CUdeviceptr words = new_zeros(24);
    CUstream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
    CUstreamBatchMemOpParams batch[] = {
        {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, words, {STREAMS - 1}, CU_STREAM_WAIT_VALUE_EQ}},
        {.memoryBarrier = {CU_STREAM_MEM_OP_BARRIER, CU_STREAM_MEMORY_BARRIER_TYPE_GPU}},
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64, words + 8, {.value64 = 9ull << 32}}},
    };
    OK(cuStreamBatchMemOp(streams[0], COUNT(batch), batch, 0));
    OK(cuStreamWriteValue64(streams[0], words + 16, 4ull << 32 | 3, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER));
    int early = 0;
    for (int i = 1; i < STREAMS; i++) {
        early |= int_at(words + 12);
        OK(cuStreamWriteValue32(streams[i], words, i, 0));
        OK(cuStreamSynchronize(streams[i]));
    }
    OK(cuStreamSynchronize(streams[0]));
    EQUAL(early, 0);
    const int expected[] = {STREAMS - 1, 0, 0, 9, 3, 4};
    for (int i = 0; i < COUNT(expected); i++) EQUAL(int_at(words + 4 * i), expected[i]);
    EQUAL(cuStreamBatchMemOp(streams[0], 1, batch, 1), CUDA_ERROR_INVALID_VALUE);
}
