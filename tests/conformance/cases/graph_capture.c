/* Stream capture. */
#include "graphs.h"

static void begin(CUstream in) { OK(cuStreamBeginCapture(in, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

static CUstreamCaptureStatus status_of(CUstream of) {
    CUstreamCaptureStatus status;
    OK(cuStreamIsCapturing(of, &status));
    return status;
}

static void make_wait(CUstream waiting, CUstream awaited) {
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    OK(cuEventRecord(event, awaited) || cuStreamWaitEvent(waiting, event, 0) || cuEventDestroy(event));
}

static void expect_spoiled(CUstream of) {
    EQUAL(status_of(of), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    EQUAL(launch_digit(of, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EQUAL(cuStreamEndCapture(of, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    TRUE(!graph && status_of(of) == CU_STREAM_CAPTURE_STATUS_NONE);
}

CASE(captured_work_runs_only_at_launches) {
    set_up();
    atomic_int calls = 0;
    int in = 1, out = 0;
    CUdeviceptr scratch;
    begin(stream);
    OK(cuMemAllocAsync(&scratch, 64, stream));
    OK(cuMemsetD2D32Async(scratch, 16, 7, 2, 2, stream));
    OK(cuMemcpyHtoDAsync(number, &in, 4, stream));
    OK(launch_digit(stream, 2));
    OK(cuLaunchHostFunc(stream, count_call, &calls));
    OK(cuStreamWriteValue32(stream, number + 4, 5, 0));
    OK(cuMemcpyDtoHAsync(&out, scratch + 20, 4, stream));
    OK(cuMemFreeAsync(scratch, stream));
    OK(cuStreamEndCapture(stream, &graph));
    TRUE(int_at(number) == 0 && calls == 0 && out == 0 && edge_count(graph) == 7);

    CUgraphNode nodes[8];
    size_t count = COUNT(nodes);
    OK(cuGraphGetNodes(graph, nodes, &count));
    CUDA_MEMCPY3D copy;
    OK(cuGraphMemcpyNodeGetParams(nodes[2], &copy));
    TRUE(copy.srcHost == &in && copy.dstDevice == number && copy.WidthInBytes == 4);
    OK(cuGraphMemcpyNodeSetParams(nodes[2], &copy));
    TRUE(type_of(nodes[0]) == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    TRUE(type_of(nodes[5]) == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
    in = 3;
    EQUAL(run_once(graph), 32);
    TRUE(calls == 1 && out == 7 && int_at(number + 4) == 5);
}

CASE(events_fork_and_join) {
    set_up();
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    begin(stream);
    OK(launch_digit(stream, 1));
    make_wait(side, stream);
    EQUAL(status_of(side), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(launch_digit(side, 2));
    OK(cuMemsetD32Async(number + 4, 9, 1, stream));
    make_wait(stream, side);
    OK(launch_digit(stream, 3));
    OK(cuStreamEndCapture(stream, &graph));
    TRUE(status_of(side) == CU_STREAM_CAPTURE_STATUS_NONE && edge_count(graph) == 4);
    TRUE(run_once(graph) == 123 && int_at(number + 4) == 9);
}

CASE(a_capture_ends_joined_and_where_it_began) {
    set_up();
    CUstream side = new_stream(0);
    EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_ILLEGAL_STATE);
    EQUAL(cuStreamBeginCapture(CU_STREAM_LEGACY, 0), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    begin(stream);
    EQUAL(cuStreamBeginCapture(stream, 0), CUDA_ERROR_ILLEGAL_STATE);
    make_wait(side, stream);
    OK(launch_digit(side, 1));
    EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    EQUAL(status_of(side), CU_STREAM_CAPTURE_STATUS_NONE);

    begin(stream);
    make_wait(side, stream);
    EQUAL(cuStreamEndCapture(side, &graph), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    expect_spoiled(stream);
}

CASE(waiting_for_captured_work_spoils_it) {
    set_up();
    CUevent event = new_event(0);
    CUstreamCaptureStatus status;
    begin(stream);
    EQUAL(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(stream);
    begin(stream);
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(stream);
    begin(stream);
    OK(cuEventRecord(event, stream));
    EQUAL(cuEventQuery(event), CUDA_ERROR_CAPTURED_EVENT);
    expect_spoiled(stream);
    OK(cuEventRecord(event, stream) || cuEventSynchronize(event));

    begin(stream);
    EQUAL(cuStreamIsCapturing(NULL, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    EQUAL(status_of(stream), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    EQUAL(launch_digit(NULL, 1), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    expect_spoiled(stream);
    CUstream apart = new_stream(CU_STREAM_NON_BLOCKING);
    begin(apart);
    OK(launch_digit(NULL, 4));
    OK(cuStreamEndCapture(apart, &graph));
    TRUE(int_at(number) == 4 && node_count(graph) == 0);
}

CASE(only_external_events_cross_a_capture) {
    set_up();
    CUstream other = new_stream(0);
    CUevent event = new_event(0);
    OK(cuEventRecord(event, other));
    begin(stream);
    EQUAL(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    expect_spoiled(stream);

    begin(stream);
    OK(cuStreamWaitEvent(stream, event, CU_EVENT_WAIT_EXTERNAL));
    OK(cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_EXTERNAL));
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphNode from, to;
    size_t count = 1;
    OK(cuGraphGetEdges(graph, &from, &to, NULL, &count));
    TRUE(type_of(from) == CU_GRAPH_NODE_TYPE_WAIT_EVENT && type_of(to) == CU_GRAPH_NODE_TYPE_EVENT_RECORD);

    begin(stream), begin(other);
    OK(cuEventRecord(event, other));
    EQUAL(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_MERGE);
    expect_spoiled(stream);
    cuStreamEndCapture(other, &graph);
}

static CUresult outcome;

static void allocate(void) {
    OK(cuCtxSetCurrent(context));
    outcome = cuMemAlloc(&(CUdeviceptr){0}, 4);
}

static void end_here(void) { outcome = cuStreamEndCapture(stream, &graph); }

CASE(modes_decide_whose_calls_are_unsafe) {
    set_up();
    begin(stream);
    run_in_thread(allocate);
    EQUAL(outcome, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(stream);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    run_in_thread(allocate);
    OK(outcome);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    allocate();
    OK(cuThreadExchangeStreamCaptureMode(&mode) || outcome);
    allocate();
    EQUAL(outcome, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(stream);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate();
    OK(outcome);
    run_in_thread(end_here);
    OK(outcome);
    begin(stream);
    run_in_thread(end_here);
    EQUAL(outcome, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}

static void allocate_and_free(void) {
    static char page[4096];
    CUdeviceptr memory;
    void *pinned;
    CUarray array;
    OK(cuCtxSetCurrent(context));
    OK(cuMemAlloc(&memory, 4) || cuMemFree(memory));
    OK(cuMemAllocHost(&pinned, 4) || cuMemFreeHost(pinned));
    OK(cuMemHostRegister(page, sizeof page, 0) || cuMemHostUnregister(page));
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){4, 4, CU_AD_FORMAT_FLOAT, 1}) || cuArrayDestroy(array));
}

CASE(a_free_that_the_mode_allows_leaves_the_capture_whole) {
    set_up();
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) || launch_digit(stream, 1));
    run_in_thread(allocate_and_free);
    OK(cuStreamEndCapture(stream, &graph));
    EQUAL(run_once(graph), 1);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED) || launch_digit(stream, 2));
    allocate_and_free();
    OK(cuStreamEndCapture(stream, &graph));
    EQUAL(run_once(graph), 2);
    begin(stream);
    EQUAL(cuMemFree(number), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(stream);
}

CASE(a_context_whose_stream_was_drawn_in_cannot_be_waited_for) {
    set_up();
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    begin(stream);
    OK(cuEventRecord(event, stream));
    new_context();
    OK(cuStreamWaitEvent(new_stream(0), event, 0));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    OK(cuCtxSetCurrent(context));
    expect_spoiled(stream);
}

DECLARE(first_begin, "cuStreamBeginCapture", CUstream);
DECLARE(first_info, "cuStreamGetCaptureInfo", CUstream, CUstreamCaptureStatus *, cuuint64_t *);
DECLARE(second_info, "cuStreamGetCaptureInfo_v2", CUstream, void *, void *, CUgraph *, void *, size_t *);
DECLARE(first_update, "cuStreamUpdateCaptureDependencies", CUstream, CUgraphNode *, size_t, unsigned);

CASE(nodes_can_be_added_by_hand_during_a_capture) {
    set_up();
    CUstreamCaptureStatus status;
    cuuint64_t id, same_id;
    const CUgraphNode *after;
    const CUgraphEdgeData *data;
    size_t count;
    CUgraph ended;
    EQUAL(first_update(stream, NULL, 0, 0), CUDA_ERROR_ILLEGAL_STATE);
    OK(first_begin(stream) || launch_digit(stream, 1));
    OK(cuStreamGetCaptureInfo(stream, &status, &id, &graph, &after, &data, &count));
    TRUE(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1 && !data->type);
    CUgraphNode two = add_digit(graph, *after, 2);
    OK(cuStreamUpdateCaptureDependencies(stream, &two, NULL, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    OK(second_info(stream, &status, NULL, NULL, &after, &count));
    EQUAL(count, 2);
    OK(first_update(stream, &two, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    OK(launch_digit(stream, 3) || first_info(stream, &status, &same_id));
    OK(cuStreamEndCapture(stream, &ended));
    TRUE(id == same_id && ended == graph && edge_count(graph) == 2);
    EQUAL(run_once(graph), 123);
}

CASE(capture_into_an_existing_graph) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1);
    CUgraph ended;
    OK(cuStreamBeginCaptureToGraph(stream, graph, &one, NULL, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch_digit(stream, 2) || cuStreamEndCapture(stream, &ended));
    TRUE(ended == graph && run_once(graph) == 12);
}

DECLARE(begin_again, "cuStreamBeginRecaptureToGraph", CUstream, CUstreamCaptureMode, CUgraph, void *, void *);

static CUresult note_change(int *changes, CUgraphNode node, CUgraphNodeParams *old, CUgraphNodeParams *new) {
    int before = *(int *)old->kernel.kernelParams[1], after = *(int *)new->kernel.kernelParams[1];
    *changes = 100 * *changes + 10 * before + after;
    return CUDA_SUCCESS;
}

CASE(recapture_changes_only_parameters) {
    set_up();
    int changes = 0;
    begin(stream);
    OK(launch_digit(stream, 1) || launch_digit(stream, 2) || cuStreamEndCapture(stream, &graph));
    OK(begin_again(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, note_change, &changes));
    OK(launch_digit(stream, 1) || launch_digit(stream, 5) || cuStreamEndCapture(stream, &graph));
    TRUE(changes == 25 && run_once(graph) == 15);
    OK(begin_again(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    TRUE(cuMemsetD32Async(number, 0, 1, stream));
    TRUE(cuStreamEndCapture(stream, &graph));
}
