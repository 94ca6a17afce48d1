/* The calls on graphs and capture whose signatures CUDA 12 or 13 changed, as CUDA 11 and 12 make them. */

#include <assert.h>
#include <cuda_runtime_api.h>
#include <stdio.h>

/* Fails if the call wrote past the struct. */
#define GET(function, node, Type)                   \
    ({                                              \
        struct { Type value; long after; } got;     \
        got.after = 99;                             \
        assert(!function(node, &got.value));        \
        assert(got.after == 99);                    \
        got.value;                                  \
    })

static int *device, result, calls;
static cudaStream_t stream;

static void count(void *counter) { ++*(int *)counter; }

static int run(cudaGraphExec_t instance) {
    assert(!cudaGraphLaunch(instance, stream) && !cudaStreamSynchronize(stream));
    return result;
}

/* A chain of a fill, a host function that is added by hand, and a copy. */
static cudaGraph_t capture(int byte) {
    enum cudaStreamCaptureStatus status;
    unsigned long long id, same_id;
    cudaGraph_t graph, ended;
    const cudaGraphNode_t *after;
    cudaGraphNode_t node;
    size_t size;
    assert(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert(!cudaStreamIsCapturing(stream, &status) && status == cudaStreamCaptureStatusActive);
    assert(!cudaMemsetAsync(device, byte, 4, stream));
    assert(!cudaStreamGetCaptureInfo_v2(stream, &status, &id, &graph, &after, &size) && size == 1);
    assert(!cudaGraphAddHostNode(&node, graph, after, 1, &(struct cudaHostNodeParams){count, &calls}));
#if CUDART_VERSION < 12000
    assert(!cudaStreamGetCaptureInfo(stream, &status, &same_id));
#else
    const cudaGraphEdgeData *data;
    assert(!cudaStreamUpdateCaptureDependencies_v2(stream, &node, NULL, 1, cudaStreamAddCaptureDependencies));
    assert(!cudaStreamGetCaptureInfo_v3(stream, &status, &same_id, NULL, &after, &data, &size));
    assert(size == 2 && !data[1].type);
#endif
    assert(!cudaStreamUpdateCaptureDependencies(stream, &node, 1, cudaStreamSetCaptureDependencies));
    assert(!cudaMemcpyAsync(&result, device, 4, cudaMemcpyDeviceToHost, stream));
    assert(!cudaStreamEndCapture(stream, &ended) && ended == graph && id == same_id);
    return graph;
}

static void check_nodes_and_edges(cudaGraph_t graph) {
    cudaGraphNode_t nodes[3], from[3], to[3];
    size_t size = 3;
    assert(!cudaGraphGetNodes(graph, nodes, &size) && size == 3);
    assert(GET(cudaGraphMemsetNodeGetParams, nodes[0], struct cudaMemsetParams).dst == device);
    assert(GET(cudaGraphHostNodeGetParams, nodes[1], struct cudaHostNodeParams).fn == count);
    assert(GET(cudaGraphMemcpyNodeGetParams, nodes[2], struct cudaMemcpy3DParms).dstPtr.ptr == &result);
    assert(!cudaGraphAddDependencies(graph, nodes, nodes + 2, 1));
    assert(!cudaGraphGetEdges(graph, from, to, &size) && size == 3);
    assert(from[2] == nodes[0] && to[2] == nodes[2]);
    assert(!cudaGraphRemoveDependencies(graph, nodes, nodes + 2, 1));
    assert(!cudaGraphNodeGetDependencies(nodes[2], from, &size) && size == 1 && *from == nodes[1]);
    assert(!cudaGraphNodeGetDependentNodes(nodes[0], to, &size) && size == 1 && *to == nodes[1]);
#if CUDART_VERSION >= 12030
    cudaGraphEdgeData data[3] = {0};
    size = 3;
    assert(!cudaGraphAddDependencies_v2(graph, nodes, nodes + 2, data, 1));
    assert(!cudaGraphGetEdges_v2(graph, from, to, data, &size) && size == 3);
    assert(!cudaGraphRemoveDependencies_v2(graph, nodes, nodes + 2, data, 1));
    assert(!cudaGraphNodeGetDependencies_v2(nodes[1], from, data, &size) && size == 1 && *from == nodes[0]);
    assert(!cudaGraphNodeGetDependentNodes_v2(nodes[1], to, data, &size) && size == 1 && *to == nodes[2]);
#endif
}

static void add_an_allocation(cudaGraph_t graph) {
    struct cudaMemAllocNodeParams wanted = {
        {cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice, 0}}, .bytesize = 8};
    cudaGraphNode_t node;
    assert(!cudaGraphAddMemAllocNode(&node, graph, NULL, 0, &wanted) && wanted.dptr);
    assert(GET(cudaGraphMemAllocNodeGetParams, node, struct cudaMemAllocNodeParams).dptr == wanted.dptr);
#if CUDART_VERSION < 12030
    assert(!cudaGraphAddMemFreeNode(&node, graph, &node, 1, wanted.dptr));
#else
    struct cudaGraphNodeParams empty = {cudaGraphNodeTypeEmpty};
    struct cudaGraphNodeParams freeing = {cudaGraphNodeTypeMemFree, .free = {wanted.dptr}};
    assert(!cudaGraphAddNode_v2(&node, graph, &node, NULL, 1, &empty));
    assert(!cudaGraphAddNode(&node, graph, &node, 1, &freeing));
#endif
    assert(GET(cudaGraphMemFreeNodeGetParams, node, void *) == wanted.dptr);
}

static enum cudaGraphExecUpdateResult update(cudaGraphExec_t instance, cudaGraph_t graph) {
#if CUDART_VERSION < 12000
    struct { cudaGraphNode_t errorNode; enum cudaGraphExecUpdateResult result; } info = {.result = 99};
    cudaGraphExecUpdate(instance, graph, &info.errorNode, &info.result);
#else
    cudaGraphExecUpdateResultInfo info = {.result = 99};
    cudaGraphExecUpdate(instance, graph, &info);
#endif
    return info.result;
}

int main(void) {
    cudaGraphExec_t instance;
    assert(!cudaMalloc((void **)&device, 4) && !cudaStreamCreate(&stream));
    cudaGraph_t graph = capture(1), other = capture(2);
    check_nodes_and_edges(graph);
#if CUDART_VERSION < 12000
    char log[8] = "unset";
    assert(!cudaGraphInstantiate(&instance, graph, NULL, log, sizeof log) && !*log);
#else
    assert(!cudaGraphInstantiate(&instance, graph, 0));
#endif
    assert(!calls && run(instance) == 0x01010101 && calls == 1);
    assert(update(instance, other) == cudaGraphExecUpdateSuccess && run(instance) == 0x02020202);
    add_an_allocation(graph);
    assert(update(instance, graph) == cudaGraphExecUpdateErrorTopologyChanged);
    assert(!cudaGraphExecDestroy(instance) && !cudaGraphInstantiateWithFlags(&instance, graph, 0));
    assert(run(instance) == 0x01010101 && calls == 3);

    assert(!cudaDeviceReset() && !cudaStreamCreate(&stream));
    assert(cudaGraphLaunch(instance, stream) && calls == 3);
    assert(!cudaGraphExecDestroy(instance) && !cudaGraphDestroy(graph) && !cudaGraphDestroy(other));
    printf("CUDA %d\n", CUDART_VERSION / 1000);
}
