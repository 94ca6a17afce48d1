"""Events that stand for all the work of a context, or hold it all back."""

import contextlib
from collections.abc import Iterator

from zluda_py.core import capture_rules
from zluda_py.core.context import Scope
from zluda_py.core.events import Event
from zluda_py.core.queues import HoldAll, JoinAll
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.errors import CudaError
from zluda_py.status import Status


def record(scope: Scope, event: Event) -> None:
    if event.context is not scope.context:
        raise CudaError(Status.INVALID_HANDLE)
    with _passing_stream(scope) as stream:
        stream.submit(JoinAll(scope.queues))
        event.record(stream)


def hold_back(scope: Scope, event: Event) -> None:
    if event.captured:
        capture_rules.refuse([event.captured.sequence])
    with _passing_stream(scope) as stream:
        event.hold_back(stream)
        stream.submit(HoldAll(scope.queues))


@contextlib.contextmanager
def _passing_stream(scope: Scope) -> Iterator[Stream]:
    scope.refuse_capture()
    stream = Stream(scope, StreamFlags.NON_BLOCKING)
    try:
        yield stream
    finally:
        stream.destroy()
