/* Each type of node and its parameters, in graphs and in their instances. */
#include "graphs.h"

CASE(kernel_nodes_copy_their_parameters) {
    set_up();
    CUgraphNode node = add_digit(graph, NULL, 1);
    appending(9);
    CUDA_KERNEL_NODE_PARAMS got;
    OK(cuGraphKernelNodeGetParams(node, &got));
    TRUE(got.func == append && got.gridDimX == 1 && got.blockDimZ == 1);
    TRUE(*(CUdeviceptr *)got.kernelParams[0] == number && *(int *)got.kernelParams[1] == 1);
    CUgraphExec instance = instance_of(graph);

    struct { CUdeviceptr address; int digit; } packed = {number, 3};
    size_t size = 12;
    got.kernelParams = NULL;
    got.extra = (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, 0};
    OK(cuGraphKernelNodeSetParams(node, &got));
    EQUAL(run(instance), 1);
    OK(cuGraphExecKernelNodeSetParams(instance, node, appending(2)));
    EQUAL(run(instance), 2);
    EQUAL(run_once(graph), 3);
    EQUAL(cuGraphExecKernelNodeSetParams(instance, add_digit(graph, NULL, 1), &got),
          CUDA_ERROR_INVALID_VALUE);

    unsigned enabled;
    OK(cuGraphNodeSetEnabled(instance, node, 0));
    OK(cuGraphExecKernelNodeSetParams(instance, node, appending(4)));
    OK(cuGraphNodeGetEnabled(instance, node, &enabled));
    TRUE(!enabled && run(instance) == 0);
    OK(cuGraphNodeSetEnabled(instance, node, 1));
    EQUAL(run(instance), 4);
}

CASE(a_kernel_node_takes_a_kernel_of_a_library) {
    set_up();
    CUlibrary library;
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS *parameters = appending(6);
    OK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&parameters->kern, library, "append"));
    parameters->func = NULL;
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, parameters));
    EQUAL(run_once(graph), 6);
}

DECLARE(old_add_kernel, "cuGraphAddKernelNode", CUgraphNode *, CUgraph, CUgraphNode *, size_t, void *);
DECLARE(old_get_kernel, "cuGraphKernelNodeGetParams", CUgraphNode, void *);
DECLARE(old_set_kernel, "cuGraphKernelNodeSetParams", CUgraphNode, void *);
DECLARE(old_set_instance_kernel, "cuGraphExecKernelNodeSetParams", CUgraphExec, CUgraphNode, void *);

CASE(first_revisions_take_a_shorter_struct) {
    set_up();
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS parameters = *appending(1);
    parameters.ctx = (CUcontext)1;
    OK(old_add_kernel(&node, graph, NULL, 0, &parameters));
    OK(old_set_kernel(node, appending(2)));
    OK(old_get_kernel(node, &parameters));
    TRUE(*(int *)parameters.kernelParams[1] == 2 && parameters.ctx == (CUcontext)1);
    CUgraphExec instance = instance_of(graph);
    OK(old_set_instance_kernel(instance, node, appending(3)));
    EQUAL(run(instance), 3);
}

CASE(kernel_nodes_have_attributes) {
    set_up();
    CUgraphNode one = add_digit(graph, NULL, 1), two = add_digit(graph, one, 2);
    CUgraphExec plain = instance_of(graph);
    CUkernelNodeAttrValue value = {.cooperative = 1}, got = {0};
    OK(cuGraphKernelNodeSetAttribute(one, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    OK(cuGraphKernelNodeCopyAttributes(two, one));
    OK(cuGraphKernelNodeSetParams(two, appending(3)));
    OK(cuGraphKernelNodeGetAttribute(two, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &got));
    EQUAL(got.cooperative, 1);
    EQUAL(run_once(graph), 13);
    CUgraphExecUpdateResultInfo info;
    EQUAL(cuGraphExecUpdate(plain, graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

CASE(fills_and_copies) {
    set_up();
    CUgraphNode fill, copy;
    CUDA_MEMSET_NODE_PARAMS rows = {number + 64, 16, 5, 4, 2, 3}, got_rows;
    CUDA_MEMCPY3D last = copying(number, number + 64 + 36, 4), got;
    OK(cuGraphAddMemsetNode(&fill, graph, NULL, 0, &rows, context));
    OK(cuGraphAddMemcpyNode(&copy, graph, &fill, 1, &last, context));
    OK(cuGraphMemsetNodeGetParams(fill, &got_rows));
    OK(cuGraphMemcpyNodeGetParams(copy, &got));
    TRUE(!memcmp(&rows, &got_rows, sizeof rows) && got.srcDevice == last.srcDevice && got.WidthInBytes == 4);
    CUgraphExec instance = instance_of(graph);
    TRUE(run(instance) == 5 && int_at(number + 64 + 8) == 0);

    rows.value = 6;
    OK(cuGraphExecMemsetNodeSetParams(instance, fill, &rows, context));
    EQUAL(run(instance), 6);
    last.srcDevice += 4;
    OK(cuGraphExecMemcpyNodeSetParams(instance, copy, &last, context));
    EQUAL(run(instance), 0);
    rows.width = 3;
    EQUAL(cuGraphExecMemsetNodeSetParams(instance, fill, &rows, context), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphMemsetNodeSetParams(fill, &rows));
    rows.value = 7;
    OK(cuGraphMemsetNodeSetParams(fill, &rows));
    last.srcDevice -= 32;
    OK(cuGraphMemcpyNodeSetParams(copy, &last));
    EQUAL(run_once(graph), 7);
    last.srcMemoryType = CU_MEMORYTYPE_HOST, last.srcHost = new_pinned_zeros(1);
    EQUAL(cuGraphExecMemcpyNodeSetParams(instance, copy, &last, context), CUDA_ERROR_INVALID_VALUE);
}

CASE(host_nodes) {
    set_up();
    atomic_int calls[3] = {0};
    CUgraphNode node;
    CUDA_HOST_NODE_PARAMS got;
    OK(cuGraphAddHostNode(&node, graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){count_call, calls}));
    OK(cuGraphHostNodeSetParams(node, &(CUDA_HOST_NODE_PARAMS){count_call, calls + 1}));
    OK(cuGraphHostNodeGetParams(node, &got));
    TRUE(got.fn == count_call && got.userData == calls + 1);
    CUgraphExec instance = instance_of(graph);
    run(instance), run(instance);
    OK(cuGraphExecHostNodeSetParams(instance, node, &(CUDA_HOST_NODE_PARAMS){count_call, calls + 2}));
    run(instance);
    TRUE(calls[0] == 0 && calls[1] == 2 && calls[2] == 1);
}

CASE(event_nodes_order_other_streams) {
    set_up();
    CUevent unused = new_event(0), before = new_event(0), after = new_event(0), got;
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraphNode wait, record;
    OK(cuGraphAddEventWaitNode(&wait, graph, NULL, 0, after));
    CUgraphNode two = add_digit(graph, wait, 2);
    OK(cuGraphAddEventRecordNode(&record, graph, &two, 1, before));
    OK(cuGraphEventWaitNodeSetEvent(wait, unused) || cuGraphEventWaitNodeGetEvent(wait, &got));
    TRUE(got == unused);
    got = NULL;
    OK(cuGraphEventRecordNodeSetEvent(record, unused) || cuGraphEventRecordNodeGetEvent(record, &got));
    TRUE(got == unused);
    EQUAL(cuGraphEventRecordNodeGetEvent(wait, &got), CUDA_ERROR_INVALID_VALUE);
    CUgraphExec instance = instance_of(graph);
    OK(cuGraphExecEventWaitNodeSetEvent(instance, wait, before));
    OK(cuGraphExecEventRecordNodeSetEvent(instance, record, after));

    close_gate(other);
    OK(launch_digit(other, 1) || cuEventRecord(before, other));
    OK(cuGraphLaunch(instance, stream));
    pause_briefly();
    EQUAL(cuEventQuery(after), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuEventSynchronize(after));
    float milliseconds;
    OK(cuEventElapsedTime(&milliseconds, before, after));
    EQUAL(int_at(number), 12);
}

CASE(batches_of_memory_operations) {
    set_up();
    CUstreamBatchMemOpParams write = {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, number, {1}}};
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {context, 1, &write}, got;
    CUgraphNode node;
    OK(cuGraphAddBatchMemOpNode(&node, graph, NULL, 0, &batch));
    write.writeValue.value = 2;
    OK(cuGraphBatchMemOpNodeSetParams(node, &batch));
    write.writeValue.value = 3;
    OK(cuGraphBatchMemOpNodeGetParams(node, &got));
    TRUE(got.ctx == context && got.count == 1 && got.paramArray->writeValue.value == 2);
    CUgraphExec instance = instance_of(graph);
    EQUAL(run(instance), 2);
    OK(cuGraphExecBatchMemOpNodeSetParams(instance, node, &batch));
    EQUAL(run(instance), 3);
}

static CUgraphNodeParams generic_digit(int digit) {
    return (CUgraphNodeParams){
        CU_GRAPH_NODE_TYPE_KERNEL,
        .kernel = {append, 1, 1, 1, 1, 1, 1, .kernelParams = appending(digit)->kernelParams}};
}

DECLARE(first_add, "cuGraphAddNode", CUgraphNode *, CUgraph, CUgraphNode *, size_t, CUgraphNodeParams *);
DECLARE(third_add, "cuGraphAddNode_v3", CUgraphNode *, CUgraph, CUgraphNode *, void *, size_t, void *);
DECLARE(second_set, "cuGraphNodeSetParams_v2", CUgraphNode, CUgraphNodeParams *);

CASE(nodes_of_any_type) {
    set_up();
    CUgraphNode fill, digit, child, copy;
    CUgraph moved = new_graph();
    add_digit(moved, NULL, 3);
    CUgraphNodeParams each = {CU_GRAPH_NODE_TYPE_MEMSET, .memset = {number, 0, 1, 4, 1, 1, context}};
    OK(first_add(&fill, graph, NULL, 0, &each));
    each.memset.value = 8;
    OK(second_set(fill, &each));
    each = generic_digit(1);
    OK(cuGraphAddNode(&digit, graph, &fill, NULL, 1, &each));
    EQUAL(cuGraphNodeSetParams(fill, &each), CUDA_ERROR_INVALID_VALUE);
    each = generic_digit(2);
    OK(cuGraphNodeSetParams(digit, &each));
    each = (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH,
                               .graph = {moved, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE}};
    OK(third_add(&child, graph, &digit, NULL, 1, &each));
    EQUAL(cuGraphDestroy(moved), CUDA_ERROR_INVALID_VALUE);
    each = (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_MEMCPY,
                               .memcpy = {.copyCtx = context, .copyParams = copying(number + 4, number, 4)}};
    OK(cuGraphAddNode(&copy, graph, &child, NULL, 1, &each));

    OK(get_node_parameters(child, &each));
    TRUE(each.type == CU_GRAPH_NODE_TYPE_GRAPH && each.graph.graph == moved);
    OK(get_node_parameters(copy, &each));
    TRUE(each.type == CU_GRAPH_NODE_TYPE_MEMCPY && each.memcpy.copyParams.dstDevice == number + 4);
    CUgraphExec instance = instance_of(graph);
    TRUE(run(instance) == 823 && int_at(number + 4) == 823);
    each = generic_digit(5);
    OK(cuGraphExecNodeSetParams(instance, digit, &each));
    EQUAL(run(instance), 853);
}

DECLARE(old_update, "cuGraphExecUpdate", CUgraphExec, CUgraph, CUgraphNode *, CUgraphExecUpdateResult *);

CASE(an_update_is_whole_or_nothing) {
    set_up();
    add_digit(graph, add_digit(graph, NULL, 1), 2);
    CUgraphExec instance = instance_of(graph);
    CUgraph other = new_graph();
    CUgraphExecUpdateResultInfo info;
    CUgraphNode last = add_digit(other, NULL, 4), first;
    EQUAL(cuGraphExecUpdate(instance, other, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    TRUE(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && !info.errorNode);

    OK(cuGraphAddEmptyNode(&first, other, NULL, 0));
    EQUAL(cuGraphExecUpdate(instance, other, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    TRUE(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && info.errorNode);
    OK(cuGraphAddDependencies(other, &first, &last, NULL, 1));
    EQUAL(old_update(instance, other, &info.errorNode, &info.result), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    TRUE(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && info.errorNode == first);
    EQUAL(run(instance), 12);

    OK(cuGraphDestroyNode(first));
    first = add_digit(other, NULL, 3);
    OK(cuGraphAddDependencies(other, &first, &last, NULL, 1));
    OK(cuGraphExecUpdate(instance, other, &info));
    TRUE(info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS && run(instance) == 34);
}

static CUgraphNode add_allocation(CUgraphNode after, size_t size, CUdeviceptr *address) {
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {
        {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}}, .bytesize = size};
    CUgraphNode node;
    OK(cuGraphAddMemAllocNode(&node, graph, &after, !!after, &parameters));
    *address = parameters.dptr;
    OK(cuGraphMemAllocNodeGetParams(node, &parameters));
    TRUE(parameters.dptr == *address && parameters.bytesize == size);
    CUDA_MEMSET_NODE_PARAMS fill = {*address, 0, 42, 4, 1, 1};
    OK(cuGraphAddMemsetNode(&node, graph, &node, 1, &fill, context));
    return node;
}

static cuuint64_t figure(CUgraphMem_attribute attribute) {
    cuuint64_t value;
    OK(cuDeviceGetGraphMemAttribute(0, attribute, &value));
    return value;
}

CASE(memory_freed_within_its_graph) {
    set_up();
    CUdeviceptr address, got, next;
    CUgraphNode node = add_allocation(NULL, 1 << 20, &address), freeing;
    CUDA_MEMCPY3D out = copying(number, address, 4);
    OK(cuGraphAddMemcpyNode(&node, graph, &node, 1, &out, context));
    OK(cuGraphAddMemFreeNode(&freeing, graph, &node, 1, address));
    OK(cuGraphMemFreeNodeGetParams(freeing, &got));
    EQUAL(got, address);
    EQUAL(cuGraphAddMemFreeNode(&node, graph, &freeing, 1, address), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphAddMemFreeNode(&node, graph, &freeing, 1, number), CUDA_ERROR_INVALID_VALUE);
    node = add_allocation(NULL, 1 << 20, &next);
    TRUE(next != address);
    OK(cuGraphAddMemFreeNode(&node, graph, &node, 1, next));
    node = add_allocation(freeing, 1 << 20, &next);
    EQUAL(next, address);
    OK(cuGraphAddMemFreeNode(&node, graph, &node, 1, next));

    CUgraph clone;
    CUgraphExec instance = instance_of(graph), second;
    TRUE(cuGraphClone(&clone, graph) && cuGraphInstantiate(&second, graph, 0) && cuGraphDestroyNode(node));
    TRUE(run(instance) == 42 && run(instance) == 42);
    TRUE(figure(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) >= 1 << 20);
    OK(cuGraphExecDestroy(instance) || cuGraphDestroy(graph) || cuDeviceGraphMemTrim(0));
    TRUE(!figure(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) && !figure(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT));
    TRUE(figure(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) >= 1 << 20);
    OK(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &(cuuint64_t){0}));
    EQUAL(figure(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH), 0);
}

CASE(memory_that_outlives_its_launch) {
    set_up();
    CUdeviceptr address;
    CUgraphNode node = add_allocation(NULL, 4, &address);
    CUgraph freeing = new_graph();
    OK(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, address));
    CUgraphExec instance = instance_of(graph);
    run(instance);
    EQUAL(int_at(address), 42);
    EQUAL(cuGraphLaunch(instance, stream), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFreeAsync(address, stream));
    run(instance);
    run_once(freeing);
    run(instance);
    OK(cuMemFree(address));
    OK(cuGraphExecDestroy(instance));

    OK(cuGraphInstantiate(&instance, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    run(instance), run(instance);
    OK(cuGraphExecDestroy(instance) || cuGraphDestroy(graph) || cuGraphDestroy(freeing));
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(int_at(address), 42);
    OK(cuMemFree(address));
}

CASE(adding_an_allocation_waits_for_no_work) {
    set_up();
    CUdeviceptr address;
    add_allocation(NULL, 4, &address);
    OK(cuGraphDestroy(graph));
    graph = new_graph();
    close_gate(stream);
    add_allocation(NULL, 4, &address);
    EQUAL(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuGraphDestroy(graph));
}

CASE(managed_memory_of_a_graph) {
    set_up();
    CUDA_MEM_ALLOC_NODE_PARAMS managed = {
        {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}}, .bytesize = 4};
    CUgraphNode node;
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &managed));
    CUDA_MEMSET_NODE_PARAMS fill = {managed.dptr, 0, 42, 4, 1, 1};
    OK(cuGraphAddMemsetNode(&node, graph, &node, 1, &fill, context));
    run_once(graph);
    EQUAL(*(int *)managed.dptr, 42);
    OK(cuMemFree(managed.dptr) || cuGraphDestroy(graph));
}

CASE(a_condition_needs_one_node) {
    set_up();
    CUgraphConditionalHandle handle;
    CUgraphExec instance;
    CUgraphNode node;
    CUDA_GRAPH_INSTANTIATE_PARAMS outcome = {0};
    OK(cuGraphConditionalHandleCreate(&handle, graph, context, 2, CU_GRAPH_COND_ASSIGN_DEFAULT));
    EQUAL(cuGraphInstantiateWithParams(&instance, graph, &outcome), CUDA_ERROR_INVALID_VALUE);
    EQUAL(outcome.result_out, CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED);
    CUgraphNodeParams choice = {CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                .conditional = {handle, CU_GRAPH_COND_TYPE_WHILE, 3, .ctx = context}};
    EQUAL(cuGraphAddNode(&node, graph, NULL, NULL, 0, &choice), CUDA_ERROR_INVALID_VALUE);
    choice.conditional.type = CU_GRAPH_COND_TYPE_SWITCH;
    OK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &choice));
    for (int i = 0; i < 3; i++) add_digit(choice.conditional.phGraph_out[i], NULL, i + 1);
    add_digit(graph, node, 9);
    EQUAL(cuGraphAddNode(&node, graph, NULL, NULL, 0, &choice), CUDA_ERROR_INVALID_VALUE);
    EQUAL(run_once(graph), 39);
}
