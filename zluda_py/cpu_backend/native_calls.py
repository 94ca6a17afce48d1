"""The `NativeQueue` protocol on the CPU device. Only a wait can block, since queues have no limit."""

import errno
from typing import TYPE_CHECKING, cast

from zluda_py.artifacts import Dim3
from zluda_py.cpu_backend import runtime
from zluda_py.cpu_backend.runtime import address_of
from zluda_py.device import Bundle, Kernel, Marker, NativeCall

if TYPE_CHECKING:
    from zluda_py.cpu_backend.device import CpuBundle, CpuKernel, CpuMarker

_ANY_GRID = (0xFFFF_FFFF,) * 3


class CpuNativeQueue:
    def __init__(self, queue: int) -> None:
        self._queue = queue

    def launch(self, kernel: Kernel, block: Dim3) -> tuple[NativeCall, Dim3]:
        fields = address_of(cast("CpuKernel", kernel).launch_fields)
        return NativeCall(address_of(runtime.launch_as_hip), (fields, self._queue)), _ANY_GRID

    def replay(self, bundle: Bundle) -> NativeCall:
        return NativeCall(address_of(runtime.queue_replay), (self._queue, cast("CpuBundle", bundle).address))

    def copy(self, destination: int, source: int, size: int) -> NativeCall:
        return NativeCall(address_of(runtime.queue_copy), (self._queue, destination, source, size))

    def fill(self, destination: int, value: int, element_size: int, count: int) -> NativeCall:
        return NativeCall(
            address_of(runtime.queue_fill), (self._queue, destination, value, element_size, count)
        )

    def record(self, marker: Marker) -> NativeCall:
        return NativeCall(address_of(runtime.queue_record), (self._queue, cast("CpuMarker", marker).address))

    def wait(self, marker: Marker) -> NativeCall:
        return NativeCall(address_of(runtime.queue_wait), (self._queue, cast("CpuMarker", marker).address))

    def check(self, blocking: bool) -> NativeCall:
        return checking(runtime.queue_finish, self._queue, blocking)


def checking(function: object, subject: int, blocking: bool) -> NativeCall:
    """A wait that runs out of patience is left to Python, which handles signals."""
    if blocking:
        return NativeCall(address_of(function), (subject, runtime.PATIENCE_MILLISECONDS), may_block=True)
    return NativeCall(address_of(function), (subject, 0), busy=errno.ETIMEDOUT)
