"""The part of Stream Management that asks about capture. Libraries often do, so this imports no graphs."""

from enum import IntEnum

from zluda_py.core import capture_rules
from zluda_py.core.capture_rules import CaptureMode
from zluda_py.driver_api.graph_revisions import variant
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, InOut, Int, Out, Size, UInt64
from zluda_py.shim.shortcuts import same_answer
from zluda_py.status import Status


class CaptureStatus(IntEnum):
    NONE = 0
    ACTIVE = 1
    INVALIDATED = 2


@driver.export()
def cuThreadExchangeStreamCaptureMode(mode: InOut[CaptureMode]) -> None:
    mode.set(capture_rules.exchange_mode(mode.get()))


@driver.export("cuStreamGetCaptureInfo_v3")
def cuStreamGetCaptureInfo(
    stream: AnyStream,
    status: Out[Int],
    number: Out[UInt64] | None,
    graph: Out[Address] | None,
    nodes: Out[Address] | None,
    data: Out[Address] | None,
    count: Out[Size] | None,
) -> None:
    require(nodes or not data)
    if stream is stream.scope.legacy_stream and capture_rules.blocking_legacy_stream(stream.context):
        raise CudaError(Status.STREAM_CAPTURE_IMPLICIT)
    capture = stream.capture
    answers = [0] * 5
    if capture is None:
        status.set(CaptureStatus.NONE)
    elif capture.sequence.invalidated:
        status.set(CaptureStatus.INVALIDATED)
    else:
        if nodes and not data and any(capture.dependencies.values()):
            raise CudaError(Status.LOSSY_QUERY)
        status.set(CaptureStatus.ACTIVE)
        sequence, arrays = capture.sequence, capture.listed_dependencies()
        answers = [sequence.id, sequence.graph.handle, *arrays, len(capture.dependencies)]
    for result, answer in zip((number, graph, nodes, data, count), answers, strict=True):
        if result:
            result.set(answer)


get_info_without_data = variant(cuStreamGetCaptureInfo, data=None)
get_status_and_id = variant(cuStreamGetCaptureInfo, graph=None, nodes=None, data=None, count=None)
get_status = same_answer(
    variant(cuStreamGetCaptureInfo, number=None, graph=None, nodes=None, data=None, count=None)
)

driver.export("cuStreamGetCaptureInfo_v2")(get_info_without_data)
driver.export("cuStreamGetCaptureInfo")(get_status_and_id)
driver.export("cuStreamIsCapturing")(get_status)
