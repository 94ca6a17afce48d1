// Graphs through the runtime, and conditions that kernels set.

#include <cuda_runtime.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "harness.h"

__device__ int symbol[2];

__global__ void append(int *number, int digit) { *number = 10 * *number + digit; }

__global__ void set_below(cudaGraphConditionalHandle handle, int *number, int limit) {
    cudaGraphSetConditional(handle, *number < limit);
}

// Newer than the headers.
#define DECLARE(name, symbol, ...) \
    extern "C" __attribute__((weak)) cudaError_t name(__VA_ARGS__) __asm__(symbol)
DECLARE(graph_id, "cudaGraphGetId", cudaGraph_t, unsigned *);
DECLARE(instance_id, "cudaGraphExecGetId", cudaGraphExec_t, unsigned *);
DECLARE(local_id, "cudaGraphNodeGetLocalId", cudaGraphNode_t, unsigned *);
DECLARE(tools_id, "cudaGraphNodeGetToolsId", cudaGraphNode_t, unsigned long long *);
DECLARE(containing_graph, "cudaGraphNodeGetContainingGraph", cudaGraphNode_t, cudaGraph_t *);
DECLARE(get_node_parameters, "cudaGraphNodeGetParams", cudaGraphNode_t, cudaGraphNodeParams *);
DECLARE(create_condition_in, "cudaGraphConditionalHandleCreate_v2", cudaGraphConditionalHandle *, cudaGraph_t,
        void *, unsigned, unsigned);
DECLARE(begin_again, "cudaStreamBeginRecaptureToGraph", cudaStream_t, int, cudaGraph_t, void *);

static int *number;
static cudaStream_t stream;
static cudaGraph_t graph;

static cudaGraph_t new_graph() {
    cudaGraph_t made;
    OK(cudaGraphCreate(&made, 0));
    return made;
}

static void set_up() {
    OK(cudaMalloc(&number, 256) || cudaStreamCreate(&stream));
    graph = new_graph();
}

static cudaKernelNodeParams *appending(int digit) {
    static int value;
    static void *pointers[] = {&number, &value};
    static cudaKernelNodeParams parameters = {(void *)append, 1, 1, 0, pointers};
    value = digit;
    return &parameters;
}

static cudaGraphNode_t add_digit(cudaGraph_t to, cudaGraphNode_t after, int digit) {
    cudaGraphNode_t node;
    OK(cudaGraphAddKernelNode(&node, to, &after, !!after, appending(digit)));
    return node;
}

static cudaGraphExec_t instance_of(cudaGraph_t source) {
    cudaGraphExec_t instance;
    OK(cudaGraphInstantiate(&instance, source, 0));
    return instance;
}

static int run(cudaGraphExec_t instance, int start = 0) {
    OK(cudaMemcpy(number, &start, 4, cudaMemcpyDefault) || cudaGraphLaunch(instance, stream));
    OK(cudaMemcpy(&start, number, 4, cudaMemcpyDefault));
    return start;
}

static void count_call(void *count) { ++*(std::atomic_int *)count; }

CASE(shapes) {
    set_up();
    cudaGraphNode_t one = add_digit(graph, NULL, 1), two = add_digit(graph, NULL, 2), empty, from, to;
    cudaGraphNodeType type;
    size_t count = 1;
    OK(cudaGraphAddEmptyNode(&empty, graph, &two, 1) || cudaGraphNodeGetType(empty, &type));
    OK(cudaGraphRemoveDependencies(graph, &two, &empty, NULL, 1));
    OK(cudaGraphGetEdges(graph, NULL, NULL, NULL, &count));
    TRUE(type == cudaGraphNodeTypeEmpty && count == 0);
    OK(cudaGraphDestroyNode(empty) || cudaGraphGetNodes(graph, NULL, &count));
    EQUAL(count, 2);
    OK(cudaGraphAddDependencies(graph, &two, &one, NULL, 1));
    count = 1;
    OK(cudaGraphNodeGetDependencies(one, &from, NULL, &count));
    OK(cudaGraphNodeGetDependentNodes(two, &to, NULL, &count));
    OK(cudaGraphGetRootNodes(graph, &empty, &count));
    TRUE(from == two && to == one && empty == two);

    cudaGraph_t clone, container;
    OK(cudaGraphClone(&clone, graph) || cudaGraphNodeFindInClone(&to, one, clone));
    OK(containing_graph(to, &container) || cudaGraphKernelNodeSetParams(to, appending(5)));
    TRUE(container == clone && run(instance_of(clone)) == 25 && run(instance_of(graph)) == 21);

    unsigned id, node_id, instances[2];
    unsigned long long tools[2];
    char name[32], text[64];
    OK(graph_id(graph, &id) || local_id(one, &node_id) || tools_id(one, tools) || tools_id(to, tools + 1));
    OK(instance_id(instance_of(graph), instances) || instance_id(instance_of(graph), instances + 1));
    snprintf(name, sizeof name, "%d.dot", getpid());
    snprintf(text, sizeof text, "-> \"graph_%u_node_%u\"", id, node_id);
    OK(cudaGraphDebugDotPrint(graph, path_of(name), 0));
    TRUE(strstr(contents_of(name), text) && tools[0] != tools[1] && instances[0] != instances[1]);
    OK(cudaGraphDestroy(clone));
    EQUAL(cudaGraphLaunch(NULL, stream), cudaErrorInvalidValue);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
}

CASE(kernels_and_children) {
    set_up();
    cudaGraph_t inner = new_graph(), embedded;
    cudaGraphNode_t one = add_digit(graph, NULL, 1), two = add_digit(inner, NULL, 2), child;
    cudaKernelNodeParams got;
    OK(cudaGraphKernelNodeGetParams(one, &got));
    TRUE(got.func == (void *)append && got.blockDim.x == 1 && *(int *)got.kernelParams[1] == 1);
    cudaKernelNodeAttrValue value = {}, copied = {};
    value.priority = -1;
    OK(cudaGraphKernelNodeSetAttribute(one, cudaLaunchAttributePriority, &value));
    OK(cudaGraphKernelNodeCopyAttributes(two, one));
    OK(cudaGraphKernelNodeGetAttribute(two, cudaLaunchAttributePriority, &copied));
    EQUAL(copied.priority, -1);
    OK(cudaGraphAddChildGraphNode(&child, graph, &one, 1, inner));
    OK(cudaGraphChildGraphNodeGetGraph(child, &embedded));
    EQUAL(run(instance_of(inner)), 2);
    TRUE(embedded != inner);

    cudaGraphExec_t instance;
    cudaGraphInstantiateParams parameters = {cudaGraphInstantiateFlagUseNodePriority};
    unsigned long long flags;
    unsigned enabled;
    OK(cudaGraphInstantiateWithParams(&instance, graph, &parameters));
    OK(cudaGraphExecGetFlags(instance, &flags));
    OK(cudaGraphUpload(instance, stream) || cudaGraphExecKernelNodeSetParams(instance, one, appending(3)));
    OK(cudaGraphKernelNodeSetParams(two, appending(4)));
    OK(cudaGraphExecChildGraphNodeSetParams(instance, child, inner));
    TRUE(flags == parameters.flags && run(instance) == 34);
    OK(cudaGraphNodeSetEnabled(instance, one, 0) || cudaGraphNodeGetEnabled(instance, one, &enabled));
    TRUE(!enabled && run(instance) == 4);
    OK(cudaGraphExecDestroy(instance));
}

CASE(copies_in_every_form) {
    set_up();
    int in[] = {1, 2, 3}, out[3] = {};
    const auto any = cudaMemcpyDefault;
    cudaGraphNode_t to, from, plain;
    OK(cudaGraphAddMemcpyNodeToSymbol(&to, graph, NULL, 0, symbol, in, 4, 4, any));
    OK(cudaGraphAddMemcpyNodeFromSymbol(&from, graph, &to, 1, number + 1, symbol, 4, 4, any));
    OK(cudaGraphAddMemcpyNode1D(&plain, graph, &from, 1, out, number + 1, 4, any));
    run(instance_of(graph));
    OK(cudaGraphMemcpyNodeSetParamsToSymbol(to, symbol, in + 1, 4, 0, any));
    OK(cudaGraphMemcpyNodeSetParamsFromSymbol(from, number + 2, symbol, 4, 0, any));
    OK(cudaGraphMemcpyNodeSetParams1D(plain, out + 1, number + 2, 4, any));
    cudaGraphExec_t instance = instance_of(graph);
    run(instance);
    OK(cudaGraphExecMemcpyNodeSetParamsToSymbol(instance, to, symbol, in + 2, 4, 4, any));
    OK(cudaGraphExecMemcpyNodeSetParamsFromSymbol(instance, from, number + 3, symbol, 4, 4, any));
    OK(cudaGraphExecMemcpyNodeSetParams1D(instance, plain, out + 2, number + 3, 4, any));
    run(instance);
    TRUE(!memcmp(in, out, sizeof in));
    EQUAL(cudaGraphMemcpyNodeSetParamsToSymbol(to, symbol, in, 4, 8, any), cudaErrorInvalidValue);
    cudaGetLastError();

    cudaMemcpy3DParms box;
    OK(cudaGraphMemcpyNodeGetParams(to, &box));
    TRUE(box.srcPtr.ptr == in + 1 && box.extent.width == 4 && box.extent.height == 1);
    graph = new_graph();
    box.dstPtr.ptr = number;
    OK(cudaGraphAddMemcpyNode(&plain, graph, NULL, 0, &box));
    EQUAL(run(instance = instance_of(graph)), 2);
    box.srcPtr.ptr = in;
    OK(cudaGraphMemcpyNodeSetParams(plain, &box));
    box.srcPtr.ptr = in + 2;
    OK(cudaGraphExecMemcpyNodeSetParams(instance, plain, &box));
    TRUE(run(instance) == 3 && run(instance_of(graph)) == 1);
}

CASE(fills_host_functions_and_events) {
    set_up();
    std::atomic_int calls[3] = {};
    cudaEvent_t events[3], got[2];
    for (auto &event : events) OK(cudaEventCreate(&event));
    cudaGraphNode_t fill, host, record, wait;
    cudaMemsetParams word = {number, 0, 1, 4, 1, 1};
    cudaHostNodeParams call = {count_call, calls};
    OK(cudaGraphAddEventWaitNode(&wait, graph, NULL, 0, events[0]));
    OK(cudaGraphAddMemsetNode(&fill, graph, &wait, 1, &word));
    OK(cudaGraphAddHostNode(&host, graph, &fill, 1, &call));
    OK(cudaGraphAddEventRecordNode(&record, graph, &host, 1, events[1]));
    word.value = 2, call.userData = calls + 1;
    OK(cudaGraphMemsetNodeSetParams(fill, &word) || cudaGraphHostNodeSetParams(host, &call));
    OK(cudaGraphEventWaitNodeSetEvent(wait, events[1]));
    OK(cudaGraphEventRecordNodeSetEvent(record, events[0]));
    word = {}, call = {};
    OK(cudaGraphMemsetNodeGetParams(fill, &word) || cudaGraphHostNodeGetParams(host, &call));
    OK(cudaGraphEventWaitNodeGetEvent(wait, got) || cudaGraphEventRecordNodeGetEvent(record, got + 1));
    TRUE(word.value == 2 && call.userData == calls + 1 && got[0] == events[1] && got[1] == events[0]);

    cudaGraphExec_t instance = instance_of(graph);
    word.value = 3, call.userData = calls + 2;
    OK(cudaGraphExecMemsetNodeSetParams(instance, fill, &word));
    OK(cudaGraphExecHostNodeSetParams(instance, host, &call));
    OK(cudaGraphExecEventWaitNodeSetEvent(instance, wait, events[0]));
    OK(cudaGraphExecEventRecordNodeSetEvent(instance, record, events[2]));
    cudaStream_t other;
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    close_gate(other);
    OK(cudaEventRecord(events[0], other) || cudaGraphLaunch(instance, stream));
    pause_briefly();
    TRUE(cudaEventQuery(events[2]) == cudaErrorNotReady && calls[2] == 0);
    open_gate();
    OK(cudaEventSynchronize(events[2]));
    TRUE(calls[2] == 1 && run(instance) == 3);
}

CASE(generic_nodes) {
    set_up();
    cudaGraphNode_t node;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeKernel}, got = {};
    parameters.kernel.func = (void *)append;
    parameters.kernel.gridDim = parameters.kernel.blockDim = 1;
    parameters.kernel.kernelParams = appending(1)->kernelParams;
    OK(cudaGraphAddNode(&node, graph, NULL, NULL, 0, &parameters));
    cudaGraphExec_t instance = instance_of(graph);
    EQUAL(run(instance), 1);
    appending(2);
    OK(cudaGraphNodeSetParams(node, &parameters) || get_node_parameters(node, &got));
    TRUE(got.kernel.func == (void *)append && *(int *)got.kernel.kernelParams[1] == 2);
    appending(3);
    OK(cudaGraphExecNodeSetParams(instance, node, &parameters));
    EQUAL(run(instance), 3);
}

CASE(memory_and_user_objects) {
    set_up();
    static std::atomic_int destroyed;
    cudaUserObject_t object;
    OK(cudaUserObjectCreate(&object, &destroyed, count_call, 1, cudaUserObjectNoDestructorSync));
    OK(cudaUserObjectRetain(object) || cudaGraphRetainUserObject(graph, object, 2));
    OK(cudaUserObjectRelease(object, 2) || cudaGraphReleaseUserObject(graph, object));

    cudaMemAllocNodeParams allocation = {}, got;
    allocation.poolProps.allocType = cudaMemAllocationTypePinned;
    allocation.poolProps.location.type = cudaMemLocationTypeDevice;
    allocation.bytesize = 4096;
    cudaGraphNode_t node;
    void *freed;
    int value = 6;
    OK(cudaGraphAddMemAllocNode(&node, graph, NULL, 0, &allocation));
    OK(cudaGraphMemAllocNodeGetParams(node, &got));
    OK(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, allocation.dptr, &value, 4, cudaMemcpyDefault));
    OK(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, number, got.dptr, 4, cudaMemcpyDefault));
    OK(cudaGraphAddMemFreeNode(&node, graph, &node, 1, got.dptr));
    OK(cudaGraphMemFreeNodeGetParams(node, &freed));
    cudaGraphExec_t instance;
    OK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    TRUE(run(instance) == 6 && freed == got.dptr && !destroyed);

    uint64_t high, zero = 0;
    OK(cudaGraphExecDestroy(instance) || cudaGraphDestroy(graph) || cudaDeviceGraphMemTrim(0));
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &high));
    TRUE(high >= 4096);
    OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &zero));
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &high));
    for (int i = 0; i < 200 && !destroyed; i++) pause_briefly();
    TRUE(high == 0 && destroyed == 1);
}

static cudaError_t count_change(void *count) { return count_call(count), cudaSuccess; }

CASE(capture_and_update) {
    set_up();
    cudaStreamCaptureStatus status;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    const cudaGraphNode_t *after;
    void *memory;
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, cudaStreamPerThread>>>(number, 1);
    OK(cudaThreadExchangeStreamCaptureMode(&mode) || cudaMalloc(&memory, 4));
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    OK(cudaStreamGetCaptureInfo(cudaStreamPerThread, &status, NULL, &graph, &after));
    cudaGraphNode_t two = add_digit(graph, *after, 2);
    OK(cudaStreamUpdateCaptureDependencies(cudaStreamPerThread, &two, NULL, 1,
          cudaStreamSetCaptureDependencies));
    append<<<1, 1, 0, cudaStreamPerThread>>>(number, 3);
    OK(cudaStreamIsCapturing(cudaStreamPerThread, &status));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    cudaGraphExec_t instance = instance_of(graph);
    TRUE(status == cudaStreamCaptureStatusActive && run(instance) == 123);

    std::atomic_int changes = {};
    void *callback[] = {(void *)count_change, &changes};
    OK(begin_again(stream, cudaStreamCaptureModeGlobal, graph, callback));
    for (int digit : {4, 2, 6}) append<<<1, 1, 0, stream>>>(number, digit);
    cudaGraphExecUpdateResultInfo info;
    OK(cudaStreamEndCapture(stream, &graph) || cudaGraphExecUpdate(instance, graph, &info));
    TRUE(changes == 2 && run(instance) == 426);
}

static cudaGraph_t *add_conditional(cudaGraphNode_t *node, cudaGraph_t to, cudaGraphConditionalHandle handle,
                                    cudaGraphConditionalNodeType type, unsigned size) {
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    parameters.conditional = {handle, type, size};
    OK(cudaGraphAddNode(node, to, node, NULL, !!*node, &parameters));
    return parameters.conditional.phGraph_out;
}

static cudaGraphNode_t add_test(cudaGraph_t to, cudaGraphNode_t after, cudaGraphConditionalHandle handle,
                                int limit) {
    void *pointers[] = {&handle, &number, &limit};
    cudaKernelNodeParams parameters = {(void *)set_below, 1, 1, 0, pointers};
    OK(cudaGraphAddKernelNode(&after, to, &after, !!after, &parameters));
    return after;
}

CASE(a_loop_with_a_choice_inside) {
    set_up();
    cudaGraphConditionalHandle again, small;
    cudaGraphNode_t loop = NULL;
    OK(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
    cudaGraph_t body = *add_conditional(&loop, graph, again, cudaGraphCondTypeWhile, 1);
    OK(create_condition_in(&small, body, NULL, 0, 0));
    cudaGraphNode_t choice = add_test(body, NULL, small, 10);
    cudaGraph_t *branches = add_conditional(&choice, body, small, cudaGraphCondTypeIf, 2);
    add_digit(branches[0], NULL, 1);
    OK(cudaStreamBeginCaptureToGraph(stream, branches[1], NULL, NULL, 0, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 2);
    OK(cudaStreamEndCapture(stream, NULL));
    add_test(body, choice, again, 1000);
    add_digit(graph, loop, 9);
    cudaGraphExec_t instance = instance_of(graph);
    EQUAL(run(instance), 11229);
    EQUAL(run(instance, 5000), 500029);
}
