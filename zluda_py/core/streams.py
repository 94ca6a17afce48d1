"""Streams, the two default ones among them."""

import threading
from enum import IntFlag
from typing import TYPE_CHECKING

from zluda_py.core.operations import Operation
from zluda_py.core.queues import Lane
from zluda_py.core.resources import Resource

if TYPE_CHECKING:
    from zluda_py.core.context import Context

LEAST_PRIORITY = 0
GREATEST_PRIORITY = -1


class StreamFlags(IntFlag):
    DEFAULT = 0
    NON_BLOCKING = 1


class Stream(Resource):
    def __init__(
        self,
        context: "Context",
        flags: StreamFlags = StreamFlags.DEFAULT,
        priority: int = LEAST_PRIORITY,
        lane: Lane | None = None,
    ) -> None:
        self.flags = flags
        self.priority = max(GREATEST_PRIORITY, min(priority, LEAST_PRIORITY))
        self._blocking = StreamFlags.NON_BLOCKING not in flags
        self._queues = context.queues
        self._lane = lane or self._queues.take(high_priority=self.priority < LEAST_PRIORITY)
        super().__init__(context)

    def submit(self, operation: Operation) -> None:
        self.context.require_usable()
        lane = self._lane
        if self._blocking:
            self._queues.order_before_work(lane)
            operation.enqueue(lane.queue)
            self._queues.note_work(lane)
        else:
            operation.enqueue(lane.queue)

    def synchronize(self) -> None:
        with self.context.synchronization_point():
            for queue in self._queues.awaited_with(self._lane):
                queue.synchronize()

    def finished(self) -> bool:
        with self.context.synchronization_point():
            return all(queue.idle() for queue in self._queues.awaited_with(self._lane))

    def _release(self) -> None:
        self._queues.give_back(self._lane)


class PerThreadStream(threading.local):
    """Each thread's default stream in one context. It is made on first use, and ends with the thread."""

    class _Owner:
        def __init__(self, stream: Stream) -> None:
            self.stream = stream

        def __del__(self) -> None:
            self.stream.destroy()

    _owner: _Owner | None = None

    def get(self, context: "Context") -> Stream:
        if self._owner is None:
            self._owner = self._Owner(Stream(context))
        return self._owner.stream
