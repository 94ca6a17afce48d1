"""Execution Control: launches with attributes."""

import ctypes
from collections.abc import Callable
from typing import Annotated, NamedTuple

from zluda_py.artifacts import Dim3
from zluda_py.core import lessons
from zluda_py.core.events import Event, EventFlags
from zluda_py.core.functions import Function
from zluda_py.core.kernels import Launchable
from zluda_py.core.launch_attributes import (
    LaunchAttribute,
    LaunchAttributes,
    LaunchAttributeValue,
    LaunchEvent,
)
from zluda_py.core.streams import Stream
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Converted, Int, UInt, c_layout, decoded
from zluda_py.shim.marshalling import codec_for
from zluda_py.shim.shortcuts import Form, shortcut
from zluda_py.status import Status

_EVENTS = (LaunchAttribute.PROGRAMMATIC_EVENT, LaunchAttribute.LAUNCH_COMPLETION_EVENT)


@c_layout
class CUlaunchAttribute(ctypes.Structure):
    id: Int
    value: LaunchAttributeValue


@c_layout
class CUlaunchConfig(ctypes.Structure):
    gridDimX: UInt
    gridDimY: UInt
    gridDimZ: UInt
    blockDimX: UInt
    blockDimY: UInt
    blockDimZ: UInt
    sharedMemBytes: UInt
    hStream: Address
    attrs: Address
    numAttrs: UInt


class Configuration(NamedTuple):
    grid: Dim3
    block: Dim3
    dynamic_shared: int
    stream: Stream
    attributes: LaunchAttributes
    cluster: LaunchAttributeValue | None  # unchecked, because one query ignores it
    events: list[Event]  # they may fire before the kernel ends, and here they fire when it does

    def adopt_cluster(self) -> None:
        if self.cluster is not None:
            self.attributes.set(LaunchAttribute.CLUSTER_DIMENSION, self.cluster)

    def launch(self, function: Function, parameters: bytes) -> None:
        grid, block, dynamic_shared, stream, attributes, _, events = self
        self.adopt_cluster()
        function.launch(stream, grid, block, dynamic_shared, parameters, attributes.cooperative, attributes)
        for event in events:
            event.record(stream)

    def lesson(self, kernel: Launchable) -> bytes | None:
        """C asks only about a launch without attributes."""
        return lessons.launch(kernel.function(self.stream.context), self.stream, self.block)


def configuration_of(
    grid: Dim3, block: Dim3, dynamic_shared: int, stream: Stream, entries: int, count: int
) -> Configuration:
    """`entries` is the address of an array of CUlaunchAttribute."""
    require(entries or not count)
    attributes, cluster, events = LaunchAttributes(), None, []
    for entry in (CUlaunchAttribute * count).from_address(entries):
        attribute = decoded(LaunchAttribute, entry.id)
        if attribute in _EVENTS:
            events.append(_event(entry.value.launchCompletionEvent, stream))
        elif attribute is LaunchAttribute.CLUSTER_DIMENSION:
            cluster = entry.value
        else:
            attributes.set(attribute, entry.value)
    return Configuration(grid, block, dynamic_shared, stream, attributes, cluster, events)


def reading(layout: type, read: Callable[[int, Callable[[int], Stream]], Configuration]) -> Converted:
    """A configuration's stream is understood as a parameter's is, in both kinds of default stream."""

    def converter(per_thread: bool) -> Callable[[int], Configuration]:
        stream_of = codec_for(AnyStream, per_thread).decode
        assert stream_of

        def convert(address: int) -> Configuration:
            require(address)
            return read(address, stream_of)

        return convert

    return Converted(converter(per_thread=False), converter(per_thread=True), layout)


def _read(address: int, stream_of: Callable[[int], Stream]) -> Configuration:
    config = CUlaunchConfig.from_address(address)
    return configuration_of(
        (config.gridDimX, config.gridDimY, config.gridDimZ),
        (config.blockDimX, config.blockDimY, config.blockDimZ),
        config.sharedMemBytes,
        stream_of(config.hStream),
        config.attrs,
        config.numAttrs,
    )


DriverConfiguration = Annotated[Configuration, reading(CUlaunchConfig, _read)]


@driver.export()
@shortcut(Form.LAUNCH_EX, lambda configuration, kernel, *_: configuration.lesson(kernel))
def cuLaunchKernelEx(
    configuration: DriverConfiguration, kernel: Launchable, pointers: Address, extra: Address
) -> None:
    function = kernel.function(configuration.stream.context)
    configuration.launch(function, function.parameters.take(pointers, extra))


def _event(value: LaunchEvent, stream: Stream) -> Event:
    event = Event.from_handle(value.event)
    if event.context is not stream.context:
        raise CudaError(Status.INVALID_HANDLE)
    require(EventFlags.DISABLE_TIMING in event.flags and EventFlags.INTERPROCESS not in event.flags)
    require(not value.flags)
    return event
