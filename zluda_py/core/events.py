"""Events."""

from enum import IntFlag

from zluda_py.core.context import Context
from zluda_py.core.operations import Record, Wait
from zluda_py.core.resources import Resource
from zluda_py.core.streams import Stream
from zluda_py.errors import CudaError
from zluda_py.status import Status


class EventFlags(IntFlag):
    DEFAULT = 0
    BLOCKING_SYNC = 1
    DISABLE_TIMING = 2
    INTERPROCESS = 4


class RecordFlags(IntFlag):
    DEFAULT = 0
    EXTERNAL = 1  # means something only to a stream that is being captured


class WaitFlags(IntFlag):
    DEFAULT = 0
    EXTERNAL = 1


class Event(Resource):
    def __init__(self, context: Context, flags: EventFlags = EventFlags.DEFAULT) -> None:
        self._timed = EventFlags.DISABLE_TIMING not in flags
        if self._timed and EventFlags.INTERPROCESS in flags:
            raise CudaError(Status.INVALID_VALUE)
        self._marker = context.device.create_marker()
        self._recorded = False
        super().__init__(context)

    def record(self, stream: Stream, flags: RecordFlags = RecordFlags.DEFAULT) -> None:
        if stream.context is not self.context:
            raise CudaError(Status.INVALID_HANDLE)
        if flags:
            raise CudaError(Status.ILLEGAL_STATE)
        stream.submit(Record(self._marker))
        self._recorded = True

    def hold_back(self, stream: Stream, flags: WaitFlags = WaitFlags.DEFAULT) -> None:
        """Makes the stream's later work wait for the event's latest record."""
        if flags:
            raise CudaError(Status.ILLEGAL_STATE)
        stream.submit(Wait(self._marker))

    def synchronize(self) -> None:
        with self.context.synchronization_point():
            self._marker.synchronize()

    def finished(self) -> bool:
        with self.context.synchronization_point():
            return self._marker.reached()

    def milliseconds_since(self, start: "Event") -> float:
        if not all(event._timed and event._recorded for event in (start, self)):
            raise CudaError(Status.INVALID_HANDLE)
        if start.context is not self.context:
            raise CudaError(Status.INVALID_HANDLE)
        if not (start.finished() and self.finished()):
            raise CudaError(Status.NOT_READY)
        return self._marker.milliseconds_since(start._marker)

    def _release(self) -> None:
        self._marker.destroy()
