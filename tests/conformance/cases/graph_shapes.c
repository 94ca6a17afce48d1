/* Nodes and edges, clones, launches and user objects. */
#include <stdlib.h>

#include "graphs.h"

CASE(edges_decide_the_order) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1), two = add_digit(graph, NULL, 2), empty, found[3];
    OK(cuGraphAddEmptyNode(&empty, graph, &two, 1));
    OK(cuGraphAddDependencies(graph, &empty, &one, NULL, 1));
    EQUAL(cuGraphAddDependencies(graph, &empty, &one, NULL, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(run_once(graph), 21);

    size_t count = 3;
    OK(cuGraphGetRootNodes(graph, found, &count));
    TRUE(count == 1 && found[0] == two && !found[1] && !found[2]);
    OK(cuGraphNodeGetDependencies(one, found, NULL, &count));
    TRUE(count == 1 && found[0] == empty && type_of(empty) == CU_GRAPH_NODE_TYPE_EMPTY);
    OK(cuGraphNodeGetDependentNodes(empty, found, NULL, &count));
    TRUE(count == 1 && found[0] == one);

    OK(cuGraphRemoveDependencies(graph, &empty, &one, NULL, 1));
    EQUAL(cuGraphRemoveDependencies(graph, &empty, &one, NULL, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphDestroyNode(empty));
    TRUE(node_count(graph) == 2 && edge_count(graph) == 0);
    OK(cuGraphAddDependencies(graph, &one, &two, NULL, 1));
    CUgraphExec instance = instance_of(graph);
    OK(cuGraphDestroy(graph));
    EQUAL(run(instance), 12);
}

CASE(bad_nodes_are_refused) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1), twice[] = {one, one}, node;
    EQUAL(cuGraphAddEmptyNode(&node, graph, twice, 2), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphAddEmptyNode(&node, graph, NULL, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphAddEmptyNode(&node, new_graph(), &one, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphAddEmptyNode(&node, NULL, NULL, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphAddDependencies(graph, &one, &one, NULL, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphHostNodeGetParams(one, &(CUDA_HOST_NODE_PARAMS){0}), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphAddHostNode(&node, graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){0}), CUDA_ERROR_INVALID_VALUE);
    CUDA_MEMCPY3D too_long = copying(number, number + 4, 1 << 30);
    EQUAL(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &too_long, context), CUDA_ERROR_INVALID_VALUE);
    EQUAL(node_count(graph), 1);
}

DECLARE(old_get_edges, "cuGraphGetEdges", CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
DECLARE(old_get_parents, "cuGraphNodeGetDependencies", CUgraphNode, CUgraphNode *, size_t *);
DECLARE(old_get_children, "cuGraphNodeGetDependentNodes", CUgraphNode, CUgraphNode *, size_t *);
DECLARE(old_add_edges, "cuGraphAddDependencies", CUgraph, CUgraphNode *, CUgraphNode *, size_t);
DECLARE(old_remove_edges, "cuGraphRemoveDependencies", CUgraph, CUgraphNode *, CUgraphNode *, size_t);

CASE(edge_data_is_kept_and_never_lost) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1), two = add_digit(graph, NULL, 2), from, to;
    CUgraphEdgeData early = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER}, bad = {.to_port = 1}, data;
    size_t count = 1;
    EQUAL(cuGraphAddDependencies(graph, &one, &two, &bad, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphAddDependencies(graph, &one, &two, &early, 1));
    OK(cuGraphGetEdges(graph, &from, &to, &data, &count));
    TRUE(from == one && to == two && !memcmp(&data, &early, sizeof data));
    EQUAL(old_get_edges(graph, &from, &to, &count), CUDA_ERROR_LOSSY_QUERY);
    EQUAL(old_remove_edges(graph, &one, &two, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphRemoveDependencies(graph, &one, &two, &early, 1));

    OK(old_add_edges(graph, &two, &one, 1));
    OK(old_get_edges(graph, &from, &to, &count));
    TRUE(from == two && to == one);
    OK(old_get_parents(one, &to, &count));
    OK(old_get_children(two, &from, &count));
    TRUE(from == one && to == two);
    OK(old_remove_edges(graph, &two, &one, 1));
    EQUAL(edge_count(graph), 0);
}

DECLARE(first_instantiate, "cuGraphInstantiate", CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
DECLARE(second_instantiate, "cuGraphInstantiate_v2", CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);

CASE(instantiation_finds_cycles_and_keeps_flags) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1), two = add_digit(graph, one, 2);
    CUgraphExec instance;
    OK(first_instantiate(&instance, graph, NULL, NULL, 0));
    EQUAL(run(instance), 12);
    OK(second_instantiate(&instance, graph, NULL, NULL, 0));
    EQUAL(run(instance), 12);

    cuuint64_t flags = CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, kept;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {flags | CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD, stream};
    OK(cuGraphInstantiateWithParams(&instance, graph, &parameters));
    OK(cuGraphExecGetFlags(instance, &kept));
    TRUE(kept == flags && parameters.result_out == CUDA_GRAPH_INSTANTIATE_SUCCESS);
    OK(cuGraphUpload(instance, stream));
    EQUAL(int_at(number), 12);
    EQUAL(run(instance), 12);

    OK(cuGraphAddDependencies(graph, &two, &one, NULL, 1));
    EQUAL(cuGraphInstantiateWithParams(&instance, graph, &parameters), CUDA_ERROR_INVALID_VALUE);
    EQUAL(parameters.result_out, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
    TRUE(parameters.hErrNode_out == one || parameters.hErrNode_out == two);
}

CASE(a_graph_for_the_device_has_only_its_kinds_of_work) {
    set_up();
    CUgraphExec instance;
    CUgraphNode host;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH};
    EQUAL(cuGraphInstantiateWithParams(&instance, graph, &parameters), CUDA_ERROR_INVALID_VALUE);
    add_digit(graph, NULL, 1);
    OK(cuGraphInstantiateWithParams(&instance, graph, &parameters));
    EQUAL(run(instance), 1);
    OK(cuGraphAddHostNode(&host, graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){count_call}));
    EQUAL(cuGraphInstantiateWithParams(&instance, graph, &parameters), CUDA_ERROR_INVALID_VALUE);
    EQUAL(parameters.result_out, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED);
    TRUE(parameters.hErrNode_out == host);
}

CASE(clones_and_children_are_copies) {
    set_up();
    CUgraph inner = new_graph(), clone, embedded;
    CUgraphNode two = add_digit(inner, NULL, 2), one = add_digit(graph, NULL, 1), child, twin;
    add_digit(inner, two, 3);
    OK(cuGraphAddChildGraphNode(&child, graph, &one, 1, inner));
    add_digit(graph, child, 4);
    OK(cuGraphKernelNodeSetParams(two, appending(7)));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphNodeFindInClone(&twin, one, clone));
    EQUAL(cuGraphNodeFindInClone(&twin, one, inner), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphKernelNodeSetParams(twin, appending(9)));

    OK(cuGraphChildGraphNodeGetGraph(child, &embedded));
    size_t count = 1;
    OK(cuGraphGetRootNodes(embedded, &two, &count));
    OK(cuGraphKernelNodeSetParams(two, appending(5)));
    EQUAL(run_once(clone), 9234);
    CUgraphExec instance = instance_of(graph);
    EQUAL(run(instance), 1534);
    OK(cuGraphExecChildGraphNodeSetParams(instance, child, inner));
    EQUAL(run(instance), 1734);
    EQUAL(cuGraphExecChildGraphNodeSetParams(instance, child, new_graph()), CUDA_ERROR_INVALID_VALUE);
}

DECLARE(graph_id, "cuGraphGetId", CUgraph, unsigned *);
DECLARE(instance_id, "cuGraphExecGetId", CUgraphExec, unsigned *);
DECLARE(local_id, "cuGraphNodeGetLocalId", CUgraphNode, unsigned *);
DECLARE(tools_id, "cuGraphNodeGetToolsId", CUgraphNode, unsigned long long *);
DECLARE(containing_graph, "cuGraphNodeGetContainingGraph", CUgraphNode, CUgraph *);

CASE(ids_match_the_dot_file) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1), two = add_digit(graph, one, 2);
    unsigned id, from, to, instances[2];
    unsigned long long tools[2];
    CUgraph container;
    OK(graph_id(graph, &id) || local_id(one, &from) || local_id(two, &to));
    OK(tools_id(one, tools) || tools_id(add_digit(new_graph(), NULL, 1), tools + 1));
    OK(instance_id(instance_of(graph), instances) || instance_id(instance_of(graph), instances + 1));
    OK(containing_graph(two, &container));
    TRUE(from != to && tools[0] != tools[1] && instances[0] != instances[1] && container == graph);

    char name[32], edge[128];
    snprintf(name, sizeof name, "%d.dot", getpid());
    snprintf(edge, sizeof edge, "\"graph_%u_node_%u\" -> \"graph_%u_node_%u\"", id, from, id, to);
    OK(cuGraphDebugDotPrint(graph, path_of(name), CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE));
    TRUE(strstr(contents_of(name), edge) && strstr(contents_of(name), "append"));
    EQUAL(cuGraphDebugDotPrint(graph, path_of("no/folder"), 0), CUDA_ERROR_OPERATING_SYSTEM);
}

CASE(launches_of_one_instance_take_turns) {
    set_up();
    CUgraphNode node = add_digit(graph, NULL, 7);
    CUgraphExec instance = instance_of(graph);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    close_gate(stream);
    OK(cuGraphLaunch(instance, stream));
    OK(cuGraphExecKernelNodeSetParams(instance, node, appending(1)));
    OK(cuGraphLaunch(instance, other));
    OK(cuGraphExecDestroy(instance));
    pause_briefly();
    EQUAL(cuStreamQuery(other), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuStreamSynchronize(other));
    EQUAL(int_at(number), 71);
}

static CUgraphNode add_value_node(CUgraphNode after, CUstreamBatchMemOpType type, CUdeviceptr address) {
    CUstreamBatchMemOpParams operation = {.waitValue = {.operation = type, .address = address, .value = 1}};
    CUgraphNode node;
    OK(cuGraphAddBatchMemOpNode(&node, graph, &after, !!after,
                                &(CUDA_BATCH_MEM_OP_NODE_PARAMS){context, 1, &operation}));
    return node;
}

CASE(a_branch_can_wait_for_a_later_one) {
    set_up();
    int pageable = 0;
    CUgraphNode node = add_digit(graph, add_value_node(NULL, CU_STREAM_MEM_OP_WAIT_VALUE_32, number + 4), 2);
    CUDA_MEMCPY3D copy = copying(0, number, 4);
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = &pageable;
    OK(cuGraphAddMemcpyNode(&node, graph, &node, 1, &copy, context));
    for (int i = 0; i < 6; i++)
        OK(cuGraphAddKernelNode(&node, graph, NULL, 0, appending_to(number + 8 + 4 * i, 1)));
    add_value_node(add_digit(graph, node, 1), CU_STREAM_MEM_OP_WRITE_VALUE_32, number + 4);
    EQUAL(run_once(graph), 12);
    EQUAL(pageable, 12);
}

CASE(branches_can_wake_each_other_in_any_order) {
    set_up();
    enum { BRANCHES = 6 };
    for (int i = 0; i < BRANCHES; i++) {
        CUgraphNode woken = add_value_node(NULL, CU_STREAM_MEM_OP_WAIT_VALUE_32, number + 8 + 4 * i);
        add_digit(graph, woken, 0), add_digit(graph, woken, 0);
        add_value_node(woken, CU_STREAM_MEM_OP_WRITE_VALUE_32, number + 4 + 4 * i);
    }
    add_value_node(NULL, CU_STREAM_MEM_OP_WRITE_VALUE_32, number + 4 + 4 * BRANCHES);
    run_once(graph);
    EQUAL(int_at(number + 4), 1);
}

static atomic_int destroyed;

static int destructions_soon(int expected) {
    for (int i = 0; i < 200 && destroyed < expected; i++) pause_briefly();
    return destroyed;
}

CASE(a_user_object_outlives_its_graphs_and_their_launches) {
    set_up();
    CUuserObject object;
    CUgraph clone;
    EQUAL(cuUserObjectCreate(&object, &destroyed, count_call, 1, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuUserObjectCreate(&object, &destroyed, count_call, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuUserObjectRetain(object, 2));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphRetainUserObject(graph, object, 4, 0));
    OK(cuGraphReleaseUserObject(graph, object, 4));
    OK(cuUserObjectRelease(object, 2));
    add_digit(graph, NULL, 1);
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphDestroy(graph));
    CUgraphExec instance = instance_of(clone);
    OK(cuGraphDestroy(clone));
    close_gate(stream);
    OK(cuGraphLaunch(instance, stream));
    OK(cuGraphExecDestroy(instance));
    pause_briefly();
    EQUAL(destroyed, 0);
    open_gate();
    OK(cuStreamSynchronize(stream));
    EQUAL(destructions_soon(1), 1);
}

CASE(a_graph_spans_contexts) {
    set_up();
    CUstream first_stream = stream;
    CUgraph both = graph;
    CUgraphNode one = add_digit(both, NULL, 1);
    CUfunction first_append = append;
    int *pinned = new_pinned_zeros(1);
    OK(cuGraphKernelNodeSetParams(one, appending_to((CUdeviceptr)pinned, 1)));
    set_up();
    number = (CUdeviceptr)pinned;
    CUgraphNode two = add_digit(both, one, 2);
    append = first_append;
    add_digit(both, two, 3);
    OK(cuGraphLaunch(instance_of(both), first_stream));
    OK(cuStreamSynchronize(first_stream));
    EQUAL(*pinned, 123);
}
