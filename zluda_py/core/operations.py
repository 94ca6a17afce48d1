"""The work that a stream takes. An operation has been checked already, and can run any number of times."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from zluda_py.artifacts import Dim3
from zluda_py.core.channel import Channel
from zluda_py.device import Kernel, Marker, Queue


class Operation(Protocol):
    def enqueue(self, queue: Queue) -> None: ...


class Launch(NamedTuple):
    kernel: Kernel
    grid: Dim3
    block: Dim3
    dynamic_shared: int
    arguments: bytes
    channel: Channel | None  # if the kernel can write to it

    def enqueue(self, queue: Queue) -> None:
        kernel, grid, block, dynamic_shared, arguments, channel = self
        if channel is None:
            queue.launch(kernel, grid, block, dynamic_shared, arguments)
            return
        with channel.lock:
            queue.launch(kernel, grid, block, dynamic_shared, arguments)
            channel.writers.add(queue)


class Copy(NamedTuple):
    destination: int
    source: int
    size: int

    def enqueue(self, queue: Queue) -> None:
        queue.copy(*self)


class Fill(NamedTuple):
    destination: int
    value: int
    element_size: int
    elements: int

    def enqueue(self, queue: Queue) -> None:
        queue.fill(*self)


class HostCall(NamedTuple):
    function: Callable[[], None]

    def enqueue(self, queue: Queue) -> None:
        queue.call(self.function)


class Record(NamedTuple):
    marker: Marker

    def enqueue(self, queue: Queue) -> None:
        queue.record(self.marker)


class Wait(NamedTuple):
    marker: Marker

    def enqueue(self, queue: Queue) -> None:
        queue.wait(self.marker)
