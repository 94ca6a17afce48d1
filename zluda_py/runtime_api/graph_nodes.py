"""The part of Graph Management that adds nodes, and reads and changes their parameters."""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any

from zluda_py.core import context
from zluda_py.core.capture_rules import CaptureMode
from zluda_py.core.graphs.executable import Executable
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.recapture import Recapture
from zluda_py.core.graphs.work import CopyWork, KernelWork, LibraryWork, NodeType, Work, expect, operation_of
from zluda_py.driver_api import graph_control_parameters as control
from zluda_py.driver_api import graph_nodes as nodes
from zluda_py.driver_api import graph_parameters as structs
from zluda_py.driver_api.graph_management import Nodes
from zluda_py.driver_api.graph_recapture import Callback, approval_by
from zluda_py.driver_api.graph_revisions import variant
from zluda_py.driver_api.library import AnyStream
from zluda_py.errors import require
from zluda_py.runtime_api import memory_management as memory
from zluda_py.runtime_api.array_management import cudaExtent
from zluda_py.runtime_api.error_codes import RuntimeFailure, RuntimeStatus
from zluda_py.runtime_api.library import CUDA_12, CUDA_13, runtime
from zluda_py.runtime_api.memory_management import CopyKind
from zluda_py.runtime_api.pitched_memory import cudaMemcpy3D, cudaMemcpy3DParms, cudaPitchedPtr
from zluda_py.runtime_api.registration import find_function, stand_in_of
from zluda_py.shim import Address, In, Int, Out, Size, UInt, UInt64, c_layout

_SINCE_12 = (CUDA_12, CUDA_13)


class _KernelFields:
    func: Address
    gridDim: Annotated[Any, ctypes.c_uint * 3]
    blockDim: Annotated[Any, ctypes.c_uint * 3]
    sharedMemBytes: UInt
    kernelParams: Address
    extra: Address

    def work(self) -> Work:
        function = find_function(self.func, structs.context_at(getattr(self, "ctx", 0)))
        return structs.kernel_work(function, tuple(self.gridDim), tuple(self.blockDim), self)

    def describe(self, work: Work, node: Node) -> None:
        if isinstance(work, LibraryWork):  # as for a kernel of NVIDIA's cuBLAS, which programs then pass over
            raise RuntimeFailure(RuntimeStatus.INVALID_DEVICE_FUNCTION)
        work = expect(work, KernelWork)
        self.func = stand_in_of(work.launch.function)
        self.gridDim, self.blockDim = work.launch.grid, work.launch.block
        structs.describe_arguments(self, work, node)


@c_layout
class cudaKernelNodeParams(_KernelFields, ctypes.Structure):
    pass


@c_layout
class cudaKernelNodeParamsV2(_KernelFields, ctypes.Structure):
    ctx: Address  # zero padding until CUDA 13.1


class CopyParameters(cudaMemcpy3DParms):
    def work(self, context: int = 0) -> Work:
        home, (copy,) = structs.context_at(context), cudaMemcpy3D(self)
        given = CopyParameters.from_buffer_copy(self)
        return CopyWork(home, operation_of(home, lambda stream: copy.run(stream, asynchronous=True)), given)

    def describe(self, work: Work, node: Node) -> None:
        work = expect(work, CopyWork)
        if structs.restore(self, work.given):
            return
        destination, source, extent = work.box
        self.dstPtr, self.srcPtr = (
            cudaPitchedPtr(address, pitch, extent[0], slice_pitch // max(pitch, 1))
            for address, pitch, slice_pitch in (destination, source)
        )
        self.extent = cudaExtent(*extent)
        self.kind = CopyKind(2 * bool(work.places[0]) + bool(work.places[1]))


@c_layout
class cudaMemcpyNodeParams(ctypes.Structure):
    flags: Int
    reserved: Int
    ctx: Address
    copyParams: CopyParameters

    def work(self) -> Work:
        require(not self.flags and not self.reserved)
        return self.copyParams.work(self.ctx)

    def describe(self, work: Work, node: Node) -> None:
        self.copyParams.describe(work, node)


class cudaGraphNodeParams(nodes.CUgraphNodeParams):
    structs = nodes.STRUCTS | {NodeType.KERNEL: cudaKernelNodeParamsV2, NodeType.MEMCPY: cudaMemcpyNodeParams}


_EXPORTS = {
    cudaKernelNodeParams: """
        cudaGraphAddKernelNode cudaGraphKernelNodeGetParams cudaGraphKernelNodeSetParams
        cudaGraphExecKernelNodeSetParams
    """,
    CopyParameters: """
        cudaGraphAddMemcpyNode cudaGraphMemcpyNodeGetParams cudaGraphMemcpyNodeSetParams
        cudaGraphExecMemcpyNodeSetParams
    """,
    structs.CUDA_MEMSET_NODE_PARAMS_v1: """
        cudaGraphAddMemsetNode cudaGraphMemsetNodeGetParams cudaGraphMemsetNodeSetParams
        cudaGraphExecMemsetNodeSetParams
    """,
    control.CUDA_HOST_NODE_PARAMS: """
        cudaGraphAddHostNode cudaGraphHostNodeGetParams cudaGraphHostNodeSetParams
        cudaGraphExecHostNodeSetParams
    """,
    control.CUDA_MEM_ALLOC_NODE_PARAMS: "cudaGraphAddMemAllocNode cudaGraphMemAllocNodeGetParams",
    control.CUDA_MEM_FREE_NODE_PARAMS: "cudaGraphMemFreeNodeGetParams",
}
for _struct, _names in _EXPORTS.items():
    nodes.export_for(runtime, _struct, _names)

nodes.export_for(runtime, cudaGraphNodeParams, "cudaGraphNodeSetParams cudaGraphExecNodeSetParams", _SINCE_12)
nodes.export_for(runtime, cudaGraphNodeParams, "cudaGraphNodeGetParams", (CUDA_13,))
nodes.export_for(runtime, cudaGraphNodeParams, "cudaGraphAddNode", (CUDA_12,))
_add_node = variant(nodes.add_node, parameters=cudaGraphNodeParams)
runtime.export("cudaGraphAddNode_v2", only=CUDA_12)(_add_node)
runtime.export("cudaGraphAddNode", only=CUDA_13)(_add_node)

_TWINS: dict[str, Callable[..., None]] = {
    "cudaDeviceGetGraphMemAttribute": nodes.cuDeviceGetGraphMemAttribute,
    "cudaDeviceGraphMemTrim": nodes.cuDeviceGraphMemTrim,
    "cudaDeviceSetGraphMemAttribute": nodes.cuDeviceSetGraphMemAttribute,
    "cudaGraphAddChildGraphNode": nodes.cuGraphAddChildGraphNode,
    "cudaGraphAddEmptyNode": nodes.cuGraphAddEmptyNode,
    "cudaGraphAddEventRecordNode": nodes.cuGraphAddEventRecordNode,
    "cudaGraphAddEventWaitNode": nodes.cuGraphAddEventWaitNode,
    "cudaGraphAddMemFreeNode": nodes.cuGraphAddMemFreeNode,
    "cudaGraphChildGraphNodeGetGraph": nodes.cuGraphChildGraphNodeGetGraph,
    "cudaGraphEventRecordNodeGetEvent": nodes.cuGraphEventRecordNodeGetEvent,
    "cudaGraphEventRecordNodeSetEvent": nodes.cuGraphEventRecordNodeSetEvent,
    "cudaGraphEventWaitNodeGetEvent": nodes.cuGraphEventWaitNodeGetEvent,
    "cudaGraphEventWaitNodeSetEvent": nodes.cuGraphEventWaitNodeSetEvent,
    "cudaGraphExecChildGraphNodeSetParams": nodes.cuGraphExecChildGraphNodeSetParams,
    "cudaGraphExecEventRecordNodeSetEvent": nodes.cuGraphExecEventRecordNodeSetEvent,
    "cudaGraphExecEventWaitNodeSetEvent": nodes.cuGraphExecEventWaitNodeSetEvent,
    "cudaGraphKernelNodeCopyAttributes": nodes.cuGraphKernelNodeCopyAttributes,
    "cudaGraphKernelNodeGetAttribute": nodes.cuGraphKernelNodeGetAttribute,
    "cudaGraphKernelNodeSetAttribute": nodes.cuGraphKernelNodeSetAttribute,
}
for _name, _function in _TWINS.items():
    runtime.export(_name)(_function)

runtime.export("cudaGraphConditionalHandleCreate_v2", only=CUDA_13)(nodes.cuGraphConditionalHandleCreate)


@runtime.export(only=_SINCE_12)
def cudaGraphConditionalHandleCreate(handle: Out[UInt64], graph: Graph, default: UInt, flags: UInt) -> None:
    nodes.cuGraphConditionalHandleCreate(handle, graph, 0, default, flags)


@runtime.export(only=CUDA_13)
def cudaStreamBeginRecaptureToGraph(
    stream: AnyStream, mode: CaptureMode, graph: Graph, callback: In[Callback | None] | None
) -> None:
    """The last is a pointer to a struct of the function and its data."""
    approve = None
    if callback and (function := callback.get()):
        user_data = ctypes.c_size_t.from_address(callback.address + 8).value
        approve = approval_by(function, user_data, cudaGraphNodeParams)
    Recapture(stream, mode, graph, approve)


def _export_copies(copy: Callable[..., None], add_name: str, set_name: str, executable_name: str) -> None:
    """Their last parameters are those of an asynchronous copy, without its stream."""
    hints = {name: hint for name, hint in copy.__annotations__.items() if name not in ("stream", "return")}

    def work(arguments: tuple[Any, ...]) -> Work:
        home = context.current()
        return CopyWork(home, operation_of(home, lambda stream: copy(*arguments, stream)))

    def add(node: Out[Node], graph: Graph, after: Nodes, count: Size, *arguments: Any) -> None:
        nodes.add_work(node, graph, after, count, work(arguments))

    def set_in_graph(node: Node, *arguments: Any) -> None:
        node.set(work(arguments))

    def set_in_executable(executable: Executable, node: Node, *arguments: Any) -> None:
        executable.set(node, work(arguments))

    for name, function in ((add_name, add), (set_name, set_in_graph), (executable_name, set_in_executable)):
        del function.__annotations__["arguments"]
        function.__annotations__ |= hints
        runtime.export(name)(function)


_export_copies(
    memory.cudaMemcpyAsync,
    "cudaGraphAddMemcpyNode1D",
    "cudaGraphMemcpyNodeSetParams1D",
    "cudaGraphExecMemcpyNodeSetParams1D",
)
_export_copies(
    memory.cudaMemcpyToSymbolAsync,
    "cudaGraphAddMemcpyNodeToSymbol",
    "cudaGraphMemcpyNodeSetParamsToSymbol",
    "cudaGraphExecMemcpyNodeSetParamsToSymbol",
)
_export_copies(
    memory.cudaMemcpyFromSymbolAsync,
    "cudaGraphAddMemcpyNodeFromSymbol",
    "cudaGraphMemcpyNodeSetParamsFromSymbol",
    "cudaGraphExecMemcpyNodeSetParamsFromSymbol",
)
