"""The part of Graph Management that instantiates, launches and updates."""

import ctypes
from typing import Any

from zluda_py.core.graphs.executable import Executable, InstantiateFlags
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.slots import InstantiateResult, InvalidGraph
from zluda_py.core.graphs.updates import UpdateFailure, UpdateResult
from zluda_py.driver_api.library import AnyStream, DefaultStream, driver
from zluda_py.errors import require
from zluda_py.shim import Address, Int, Out, Size, UInt, UInt64, c_layout, decoded, write_text
from zluda_py.shim.marshalling import codec_for
from zluda_py.shim.shortcuts import Form, shortcut

_stream_at: Any = codec_for(AnyStream).decode


@c_layout
class CUDA_GRAPH_INSTANTIATE_PARAMS(ctypes.Structure):
    flags: UInt64
    hUploadStream: Address
    hErrNode_out: Address
    result_out: Int


@c_layout
class CUgraphExecUpdateResultInfo(ctypes.Structure):
    result: Int
    errorNode: Address
    errorFromNode: Address


@driver.export()
def cuGraphInstantiateWithFlags(executable: Out[Executable], graph: Graph, flags: UInt64) -> None:
    require(not flags & InstantiateFlags.UPLOAD)  # there is no stream to upload to
    executable.set(Executable(graph, decoded(InstantiateFlags, flags)))


@driver.export("cuGraphInstantiate", "cuGraphInstantiate_v2")
def instantiate_with_log(
    executable: Out[Executable], graph: Graph, culprit: Out[Node | None] | None, log: Address, log_size: Size
) -> None:
    node, text = None, ""
    try:
        executable.set(Executable(graph, InstantiateFlags(0)))
    except InvalidGraph as error:
        node, text = error.node, error.result.name.lower().replace("_", " ")
        raise
    finally:
        write_text(log, log_size if log else 0, text)
        if culprit:
            culprit.set(node)


@driver.export()
def cuGraphInstantiateWithParams(
    default_stream: DefaultStream,
    executable: Out[Executable],
    graph: Address,
    parameters: CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> None:
    parameters.result_out, parameters.hErrNode_out = InstantiateResult.ERROR, 0
    flags = decoded(InstantiateFlags, parameters.flags)
    stream = None
    if InstantiateFlags.UPLOAD in flags:
        stream = _stream_at(parameters.hUploadStream) if parameters.hUploadStream else default_stream
        stream.refuse_capture()
    try:
        instance = Executable(Graph.from_handle(graph), flags)
    except InvalidGraph as error:
        parameters.result_out, parameters.hErrNode_out = error.result, _handle_of(error.node)
        raise
    if stream:
        instance.upload(stream)
    executable.set(instance)
    parameters.result_out = InstantiateResult.SUCCESS


@driver.export()
def cuGraphUpload(executable: Executable, stream: AnyStream) -> None:
    executable.upload(stream)


@driver.export()
@shortcut(Form.WORK, Executable.lesson)
def cuGraphLaunch(executable: Executable, stream: AnyStream) -> None:
    executable.launch(stream)


@driver.export()
def cuGraphExecDestroy(executable: Executable) -> None:
    executable.destroy()


@driver.export()
def cuGraphExecGetFlags(executable: Executable, flags: Out[UInt64]) -> None:
    flags.set(executable.flags)


@driver.export()
def cuGraphExecGetId(executable: Executable, number: Out[UInt]) -> None:
    number.set(executable.id)


@driver.export()
def cuGraphNodeSetEnabled(executable: Executable, node: Node, enabled: bool) -> None:
    executable.set_enabled(node, enabled)


@driver.export()
def cuGraphNodeGetEnabled(executable: Executable, node: Node, enabled: Out[UInt]) -> None:
    enabled.set(executable.is_enabled(node))


@driver.export("cuGraphExecUpdate_v2")
def cuGraphExecUpdate(executable: Address, graph: Address, info: CUgraphExecUpdateResultInfo) -> None:
    info.result, info.errorNode, info.errorFromNode = UpdateResult.ERROR, 0, 0
    try:
        Executable.from_handle(executable).update(Graph.from_handle(graph))
    except UpdateFailure as failure:
        info.result = failure.result
        info.errorNode, info.errorFromNode = _handle_of(failure.node), _handle_of(failure.parent)
        raise
    info.result = UpdateResult.SUCCESS


@driver.export("cuGraphExecUpdate")
def update_with_two_results(
    executable: Address, graph: Address, culprit: Out[Address] | None, result: Out[Int] | None
) -> None:
    info = CUgraphExecUpdateResultInfo()
    try:
        cuGraphExecUpdate(executable, graph, info)
    finally:
        if culprit:
            culprit.set(info.errorNode)
        if result:
            result.set(info.result)


def _handle_of(node: Node | None) -> int:
    return node.handle if node else 0
