"""The part of Memory Management that copies between contexts."""

from zluda_py.core import transfers
from zluda_py.core.arrays import Array
from zluda_py.core.context import Context
from zluda_py.core.peer_copies import serialized
from zluda_py.core.pointers import MemoryType
from zluda_py.driver_api.library import AnyStream, DefaultStream, driver
from zluda_py.driver_api.pitched_memory import CUDA_MEMCPY3D, cuMemcpy3D, cuMemcpy3DAsync
from zluda_py.shim import DevicePointer, Size


@driver.export()
def cuMemcpyPeer(
    stream: DefaultStream,
    destination: DevicePointer,
    destination_context: Context | None,
    source: DevicePointer,
    source_context: Context | None,
    size: Size,
) -> None:
    """A pool's memory has no context to name."""
    with serialized(stream, filter(None, (destination_context, source_context))):
        transfers.copy(stream, destination, source, size, transfers.DEVICE_TO_DEVICE, asynchronous=False)


@driver.export()
def cuMemcpyPeerAsync(
    destination: DevicePointer,
    destination_context: Context | None,
    source: DevicePointer,
    source_context: Context | None,
    size: Size,
    stream: AnyStream,
) -> None:
    transfers.copy(stream, destination, source, size, transfers.DEVICE_TO_DEVICE, asynchronous=True)


@driver.export()
def cuMemcpy3DPeer(stream: DefaultStream, copy: CUDA_MEMCPY3D) -> None:
    with serialized(stream, _contexts(copy)):
        cuMemcpy3D(stream, copy)


@driver.export()
def cuMemcpy3DPeerAsync(copy: CUDA_MEMCPY3D, stream: AnyStream) -> None:
    _contexts(copy)
    cuMemcpy3DAsync(copy, stream)


def _contexts(copy: CUDA_MEMCPY3D) -> list[Context]:
    """CUDA_MEMCPY3D_PEER is this struct, with contexts in its reserved fields."""
    ends = (
        (copy.srcMemoryType, copy.srcArray, copy.reserved0),
        (copy.dstMemoryType, copy.dstArray, copy.reserved1),
    )
    return [
        Array.from_handle(array).context if memory == MemoryType.ARRAY else Context.from_handle(context)
        for memory, array, context in ends
        if context or memory == MemoryType.ARRAY
    ]
