"""The part of Stream Management that begins, steers and ends a capture."""

from enum import IntEnum

from zluda_py.core.capture_rules import CaptureMode
from zluda_py.core.graphs.capture import Capture, CapturingStream
from zluda_py.core.graphs.graph import Graph
from zluda_py.core.streams import Stream
from zluda_py.driver_api.graph_management import EdgeData, Nodes, dependencies_of
from zluda_py.driver_api.graph_revisions import variant
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError
from zluda_py.shim import Out, Size
from zluda_py.status import Status


class DependencyUpdate(IntEnum):
    ADD = 0
    SET = 1


@driver.export("cuStreamBeginCapture_v2")
def cuStreamBeginCapture(stream: AnyStream, mode: CaptureMode) -> None:
    Capture(stream, mode, None, {})


@driver.export("cuStreamBeginCapture")
def begin_without_mode(stream: AnyStream) -> None:
    cuStreamBeginCapture(stream, CaptureMode.GLOBAL)


@driver.export()
def cuStreamBeginCaptureToGraph(
    stream: AnyStream, graph: Graph, after: Nodes, data: EdgeData, count: Size, mode: CaptureMode
) -> None:
    Capture(stream, mode, graph, dependencies_of(after, data, count))


@driver.export()
def cuStreamEndCapture(stream: AnyStream, result: Out[Graph | None] | None) -> None:
    if result:
        result.set(None)
    graph = _capturing(stream).sequence.end(stream)
    if result:
        result.set(graph)


@driver.export("cuStreamUpdateCaptureDependencies_v2")
def cuStreamUpdateCaptureDependencies(
    stream: AnyStream, nodes: Nodes, data: EdgeData, count: Size, update: DependencyUpdate
) -> None:
    _capturing(stream).depend_on(dependencies_of(nodes, data, count), replace=update is DependencyUpdate.SET)


update_without_data = variant(cuStreamUpdateCaptureDependencies, data=None)
driver.export("cuStreamUpdateCaptureDependencies")(update_without_data)


def _capturing(stream: Stream) -> CapturingStream:
    if stream.capture is None:
        raise CudaError(Status.ILLEGAL_STATE)
    return stream.capture
