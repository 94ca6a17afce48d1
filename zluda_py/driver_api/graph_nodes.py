"""The part of Graph Management that adds nodes, and reads and changes their parameters."""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any

from zluda_py.core import gpus
from zluda_py.core.events import Event
from zluda_py.core.graphs.conditions import Condition
from zluda_py.core.graphs.executable import Executable
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.memory import FreeWork, GraphMemoryAttribute, store_of
from zluda_py.core.graphs.work import (
    ChildWork,
    NodeType,
    RecordWork,
    WaitWork,
    Work,
    expect,
    expect_kernel_node,
)
from zluda_py.core.launch_attributes import OF_KERNEL_NODES, LaunchAttribute, LaunchAttributeValue
from zluda_py.driver_api import graph_control_parameters as control
from zluda_py.driver_api import graph_parameters as structs
from zluda_py.driver_api.graph_management import EdgeData, Nodes, dependencies_of
from zluda_py.driver_api.graph_parameters import CopyParameters, Parameters
from zluda_py.driver_api.graph_revisions import variant
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import (
    Address,
    DevicePointer,
    In,
    Int,
    Int64,
    Library,
    Out,
    Size,
    UInt,
    UInt64,
    c_layout,
    decoded,
)
from zluda_py.status import Status

COND_ASSIGN_DEFAULT = 1

STRUCTS: dict[NodeType, Any] = {
    NodeType.KERNEL: structs.CUDA_KERNEL_NODE_PARAMS_v2,
    NodeType.MEMCPY: structs.CUDA_MEMCPY_NODE_PARAMS,
    NodeType.MEMSET: structs.CUDA_MEMSET_NODE_PARAMS_v2,
    NodeType.HOST: control.CUDA_HOST_NODE_PARAMS,
    NodeType.GRAPH: control.CUDA_CHILD_GRAPH_NODE_PARAMS,
    NodeType.WAIT_EVENT: control.CUDA_EVENT_WAIT_NODE_PARAMS,
    NodeType.EVENT_RECORD: control.CUDA_EVENT_RECORD_NODE_PARAMS,
    NodeType.MEM_ALLOC: control.CUDA_MEM_ALLOC_NODE_PARAMS,
    NodeType.MEM_FREE: control.CUDA_MEM_FREE_NODE_PARAMS,
    NodeType.BATCH_MEM_OP: control.CUDA_BATCH_MEM_OP_NODE_PARAMS,
    NodeType.CONDITIONAL: control.CUDA_CONDITIONAL_NODE_PARAMS,
}


@c_layout
class CUgraphNodeParams(ctypes.Structure):
    type: Int
    reserved0: Annotated[list[int], ctypes.c_int * 3]
    reserved1: Annotated[Any, ctypes.c_int64 * 29]  # the union
    reserved2: Int64

    structs = STRUCTS

    def work(self) -> Work:
        kind = decoded(NodeType, self.type)
        require(not any(self.reserved0) and not self.reserved2)
        return Work() if kind is NodeType.EMPTY else self._member(kind).work()

    def describe(self, work: Work, node: Node) -> None:
        ctypes.memset(ctypes.byref(self), 0, ctypes.sizeof(self))
        self.type = work.type
        if work.type is not NodeType.EMPTY:
            self._member(work.type).describe(work, node)

    def _member(self, kind: NodeType) -> Parameters:
        if kind not in self.structs:
            raise CudaError(Status.NOT_SUPPORTED, f"nodes of type {kind.name} are not implemented")
        member: Parameters = self.structs[kind].from_buffer(self.reserved1)
        return member


def add_work(node: Out[Node], graph: Graph, after: Nodes, count: int, work: Work) -> None:
    node.set(graph.add(work, dependencies_of(after, None, count)))


def add_node(
    node: Out[Node], graph: Graph, after: Nodes, data: EdgeData, count: Size, parameters: Parameters
) -> None:
    dependencies = dependencies_of(after, data, count)
    added = graph.add(parameters.work(), dependencies)
    if added.work.type in (NodeType.MEM_ALLOC, NodeType.CONDITIONAL):
        _give_results(parameters, added)
    node.set(added)


def _give_results(parameters: Any, node: Node) -> None:
    """Fills in the one field that is a result, and leaves the caller's others alone."""
    if isinstance(parameters, CUgraphNodeParams):
        parameters = parameters._member(node.work.type)
    described = type(parameters)()
    described.describe(node.work, node)
    field = "dptr" if node.work.type is NodeType.MEM_ALLOC else "phGraph_out"
    setattr(parameters, field, getattr(described, field))


def get_parameters(node: Node, parameters: Parameters) -> None:
    parameters.describe(node.work, node)


def set_parameters(node: Node, parameters: Parameters) -> None:
    node.set(parameters.work())


def set_executable_parameters(executable: Executable, node: Node, parameters: Parameters) -> None:
    executable.set(node, parameters.work())


def export_for(library: Library, struct: Any, names: str, only: tuple[str, ...] = ()) -> None:
    """Exports functions that take the struct last. Each one's name says what it does."""
    for name in names.split():
        function: Callable[..., None]
        if "Add" in name:
            function = variant(add_node, parameters=struct, data=None)
        elif "Get" in name:
            function = variant(get_parameters, parameters=struct)
        else:
            function = variant(
                set_executable_parameters if "Exec" in name else set_parameters, parameters=struct
            )
        library.export(name, only=only)(function)


_EXPORTS = {
    CUgraphNodeParams: """
        cuGraphAddNode cuGraphNodeGetParams cuGraphNodeSetParams cuGraphNodeSetParams_v2
        cuGraphExecNodeSetParams
    """,
    structs.CUDA_KERNEL_NODE_PARAMS_v1: """
        cuGraphAddKernelNode cuGraphKernelNodeGetParams cuGraphKernelNodeSetParams
        cuGraphExecKernelNodeSetParams
    """,
    structs.CUDA_KERNEL_NODE_PARAMS_v2: """
        cuGraphAddKernelNode_v2 cuGraphKernelNodeGetParams_v2 cuGraphKernelNodeSetParams_v2
        cuGraphExecKernelNodeSetParams_v2
    """,
    control.CUDA_HOST_NODE_PARAMS: """
        cuGraphAddHostNode cuGraphHostNodeGetParams cuGraphHostNodeSetParams cuGraphExecHostNodeSetParams
    """,
    control.CUDA_BATCH_MEM_OP_NODE_PARAMS: """
        cuGraphAddBatchMemOpNode cuGraphBatchMemOpNodeGetParams cuGraphBatchMemOpNodeSetParams
        cuGraphExecBatchMemOpNodeSetParams
    """,
    CopyParameters: "cuGraphMemcpyNodeGetParams",
    structs.CUDA_MEMSET_NODE_PARAMS_v1: "cuGraphMemsetNodeGetParams",
    control.CUDA_MEM_ALLOC_NODE_PARAMS: "cuGraphAddMemAllocNode cuGraphMemAllocNodeGetParams",
    control.CUDA_MEM_FREE_NODE_PARAMS: "cuGraphMemFreeNodeGetParams",
}
for _struct, _names in _EXPORTS.items():
    export_for(driver, _struct, _names)
driver.export("cuGraphAddNode_v2", "cuGraphAddNode_v3")(variant(add_node, parameters=CUgraphNodeParams))


def _add_transfer(
    node: Out[Node], graph: Graph, after: Nodes, count: Size, parameters: Any, context: Address
) -> None:
    add_work(node, graph, after, count, parameters.work(context))


def _set_transfer(node: Node, parameters: Any) -> None:
    node.set(parameters.work(structs.context_handle(node.work)))


def _set_executable_transfer(executable: Executable, node: Node, parameters: Any, context: Address) -> None:
    executable.set(node, parameters.work(context))


for _function, _copy_name, _fill_name in (
    (_add_transfer, "cuGraphAddMemcpyNode", "cuGraphAddMemsetNode"),
    (_set_transfer, "cuGraphMemcpyNodeSetParams", "cuGraphMemsetNodeSetParams"),
    (_set_executable_transfer, "cuGraphExecMemcpyNodeSetParams", "cuGraphExecMemsetNodeSetParams"),
):
    driver.export(_copy_name)(variant(_function, parameters=CopyParameters))
    driver.export(_fill_name)(variant(_function, parameters=structs.CUDA_MEMSET_NODE_PARAMS_v1))


@driver.export()
def cuGraphAddEmptyNode(node: Out[Node], graph: Graph, after: Nodes, count: Size) -> None:
    add_work(node, graph, after, count, Work())


@driver.export()
def cuGraphAddChildGraphNode(node: Out[Node], graph: Graph, after: Nodes, count: Size, child: Graph) -> None:
    add_work(node, graph, after, count, ChildWork(child))


@driver.export()
def cuGraphChildGraphNodeGetGraph(node: Node, child: Out[Graph]) -> None:
    child.set(expect(node.work, ChildWork).bodies[0])


@driver.export()
def cuGraphExecChildGraphNodeSetParams(executable: Executable, node: Node, child: Graph) -> None:
    executable.set(node, ChildWork(child))


@driver.export()
def cuGraphAddEventRecordNode(node: Out[Node], graph: Graph, after: Nodes, count: Size, event: Event) -> None:
    add_work(node, graph, after, count, RecordWork(event))


@driver.export()
def cuGraphEventRecordNodeGetEvent(node: Node, event: Out[Event]) -> None:
    event.set(expect(node.work, RecordWork).event)


@driver.export()
def cuGraphEventRecordNodeSetEvent(node: Node, event: Event) -> None:
    node.set(RecordWork(event))


@driver.export()
def cuGraphExecEventRecordNodeSetEvent(executable: Executable, node: Node, event: Event) -> None:
    executable.set(node, RecordWork(event))


@driver.export()
def cuGraphAddEventWaitNode(node: Out[Node], graph: Graph, after: Nodes, count: Size, event: Event) -> None:
    add_work(node, graph, after, count, WaitWork(event))


@driver.export()
def cuGraphEventWaitNodeGetEvent(node: Node, event: Out[Event]) -> None:
    event.set(expect(node.work, WaitWork).event)


@driver.export()
def cuGraphEventWaitNodeSetEvent(node: Node, event: Event) -> None:
    node.set(WaitWork(event))


@driver.export()
def cuGraphExecEventWaitNodeSetEvent(executable: Executable, node: Node, event: Event) -> None:
    executable.set(node, WaitWork(event))


@driver.export()
def cuGraphAddMemFreeNode(
    node: Out[Node], graph: Graph, after: Nodes, count: Size, address: DevicePointer
) -> None:
    add_work(node, graph, after, count, FreeWork(address))


@driver.export()
def cuDeviceGetGraphMemAttribute(ordinal: Int, attribute: GraphMemoryAttribute, value: Out[UInt64]) -> None:
    value.set(store_of(gpus.gpu_at(ordinal)).figures[attribute])


@driver.export()
def cuDeviceSetGraphMemAttribute(ordinal: Int, attribute: GraphMemoryAttribute, value: In[UInt64]) -> None:
    store_of(gpus.gpu_at(ordinal)).reset(attribute, value.get())


@driver.export()
def cuDeviceGraphMemTrim(ordinal: Int) -> None:
    store_of(gpus.gpu_at(ordinal)).trim()


@driver.export()
def cuGraphConditionalHandleCreate(
    handle: Out[UInt64], graph: Graph, context: Address, default: UInt, flags: UInt
) -> None:
    require(flags in (0, COND_ASSIGN_DEFAULT))
    handle.set(Condition(graph, structs.context_at(context), default if flags else None).address)


@driver.export()
def cuGraphKernelNodeGetAttribute(
    node: Node, attribute: LaunchAttribute, value: LaunchAttributeValue
) -> None:
    require(attribute in OF_KERNEL_NODES)
    expect_kernel_node(node.work).attributes.get(attribute, value)


@driver.export()
def cuGraphKernelNodeSetAttribute(
    node: Node, attribute: LaunchAttribute, value: LaunchAttributeValue
) -> None:
    require(attribute in OF_KERNEL_NODES)
    work = expect_kernel_node(node.work)
    attributes = work.attributes.copy()
    attributes.set(attribute, value)
    node.work = work.with_attributes(attributes)


@driver.export()
def cuGraphKernelNodeCopyAttributes(destination: Node, source: Node) -> None:
    work, model = expect_kernel_node(destination.work), expect_kernel_node(source.work)
    if work.context is not model.context:
        raise CudaError(Status.INVALID_CONTEXT)
    destination.work = work.with_attributes(model.attributes)
