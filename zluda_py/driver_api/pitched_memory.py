"""The part of Memory Management that allocates, copies and fills rows, in arrays too."""

import ctypes

from zluda_py.core import boxes
from zluda_py.core.arrays import Array
from zluda_py.core.boxes import Grid
from zluda_py.core.memory import allocate
from zluda_py.core.pointers import MemoryType as MemoryType
from zluda_py.core.streams import Stream
from zluda_py.core.transfers import Side
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import AnyStream, CurrentContext, DefaultStream, driver
from zluda_py.errors import require
from zluda_py.shim import Address, DevicePointer, Out, Size, UInt, c_layout, decoded


@c_layout
class CUDA_MEMCPY2D(ctypes.Structure):
    srcXInBytes: Size
    srcY: Size
    srcMemoryType: UInt
    srcHost: Address
    srcDevice: DevicePointer
    srcArray: Address
    srcPitch: Size
    dstXInBytes: Size
    dstY: Size
    dstMemoryType: UInt
    dstHost: Address
    dstDevice: DevicePointer
    dstArray: Address
    dstPitch: Size
    WidthInBytes: Size
    Height: Size


@c_layout
class CUDA_MEMCPY3D(ctypes.Structure):
    srcXInBytes: Size
    srcY: Size
    srcZ: Size
    srcLOD: Size
    srcMemoryType: UInt
    srcHost: Address
    srcDevice: DevicePointer
    srcArray: Address
    reserved0: Address
    srcPitch: Size
    srcHeight: Size
    dstXInBytes: Size
    dstY: Size
    dstZ: Size
    dstLOD: Size
    dstMemoryType: UInt
    dstHost: Address
    dstDevice: DevicePointer
    dstArray: Address
    reserved1: Address
    dstPitch: Size
    dstHeight: Size
    WidthInBytes: Size
    Height: Size
    Depth: Size


def _copy(stream: Stream, copy: CUDA_MEMCPY2D | CUDA_MEMCPY3D, *, asynchronous: bool) -> None:
    extent = (copy.WidthInBytes, copy.Height, getattr(copy, "Depth", 1))
    boxes.copy(stream, _end(copy, "dst"), _end(copy, "src"), extent, asynchronous=asynchronous)


def _end(copy: CUDA_MEMCPY2D | CUDA_MEMCPY3D, prefix: str) -> Grid:
    def field(name: str) -> int:
        return getattr(copy, prefix + name, 0)

    require(not field("LOD"))
    position, memory = (field("XInBytes"), field("Y"), field("Z")), decoded(MemoryType, field("MemoryType"))
    if memory is MemoryType.ARRAY:
        return Grid.of(Array.from_handle(field("Array")), position)
    return Grid(
        field("Host" if memory is MemoryType.HOST else "Device"),
        field("Pitch") or field("XInBytes") + copy.WidthInBytes,
        field("Height") or field("Y") + copy.Height,
        position,
        Side.DEVICE if memory is MemoryType.DEVICE else Side.ANY,
    )


@driver.export("cuMemAllocPitch_v2")
def cuMemAllocPitch(
    context: CurrentContext,
    pointer: Out[DevicePointer],
    pitch: Out[Size],
    width: Size,
    height: Size,
    element_size: UInt,
) -> None:
    require(element_size in (4, 8, 16) and width and height)
    pointer.set(allocate(context, boxes.pitch_for(width) * height, MemoryKind.DEVICE))
    pitch.set(boxes.pitch_for(width))


@driver.export("cuMemcpy2D_v2", "cuMemcpy2DUnaligned_v2")
def cuMemcpy2D(stream: DefaultStream, copy: CUDA_MEMCPY2D) -> None:
    _copy(stream, copy, asynchronous=False)


@driver.export("cuMemcpy2DAsync_v2")
def cuMemcpy2DAsync(copy: CUDA_MEMCPY2D, stream: AnyStream) -> None:
    _copy(stream, copy, asynchronous=True)


@driver.export("cuMemcpy3D_v2")
def cuMemcpy3D(stream: DefaultStream, copy: CUDA_MEMCPY3D) -> None:
    _copy(stream, copy, asynchronous=False)


@driver.export("cuMemcpy3DAsync_v2")
def cuMemcpy3DAsync(copy: CUDA_MEMCPY3D, stream: AnyStream) -> None:
    _copy(stream, copy, asynchronous=True)


def _in_row(array: Array, offset: int) -> Grid:
    return Grid.of(array, (offset, 0, 0))


@driver.export("cuMemcpyAtoA_v2")
def cuMemcpyAtoA(
    stream: DefaultStream, destination: Array, offset: Size, source: Array, source_offset: Size, size: Size
) -> None:
    ends = _in_row(destination, offset), _in_row(source, source_offset)
    boxes.copy(stream, *ends, (size, 1, 1), asynchronous=False)


@driver.export("cuMemcpyHtoAAsync_v2")
def cuMemcpyHtoAAsync(array: Array, offset: Size, source: Address, size: Size, stream: AnyStream) -> None:
    boxes.copy(
        stream, _in_row(array, offset), Grid(source, size, side=Side.ANY), (size, 1, 1), asynchronous=True
    )


@driver.export("cuMemcpyAtoHAsync_v2")
def cuMemcpyAtoHAsync(target: Address, array: Array, offset: Size, size: Size, stream: AnyStream) -> None:
    boxes.copy(
        stream, Grid(target, size, side=Side.ANY), _in_row(array, offset), (size, 1, 1), asynchronous=True
    )


def _export_row_copies(to_name: str, from_name: str, side: Side) -> None:
    @driver.export(to_name)
    def to_array(stream: DefaultStream, array: Array, offset: Size, source: Address, size: Size) -> None:
        boxes.copy(
            stream, _in_row(array, offset), Grid(source, size, side=side), (size, 1, 1), asynchronous=False
        )

    @driver.export(from_name)
    def from_array(stream: DefaultStream, target: Address, array: Array, offset: Size, size: Size) -> None:
        boxes.copy(
            stream, Grid(target, size, side=side), _in_row(array, offset), (size, 1, 1), asynchronous=False
        )


def _export_fills(name: str, async_name: str, element_size: int) -> None:
    @driver.export(name)
    def fill(
        stream: DefaultStream, address: DevicePointer, pitch: Size, value: UInt, width: Size, height: Size
    ) -> None:
        extent = (width * element_size, height, 1)
        boxes.fill(stream, Grid(address, pitch), value, element_size, extent, asynchronous=False)

    @driver.export(async_name)
    def fill_async(
        address: DevicePointer, pitch: Size, value: UInt, width: Size, height: Size, stream: AnyStream
    ) -> None:
        extent = (width * element_size, height, 1)
        boxes.fill(stream, Grid(address, pitch), value, element_size, extent, asynchronous=True)


_export_row_copies("cuMemcpyHtoA_v2", "cuMemcpyAtoH_v2", Side.ANY)
_export_row_copies("cuMemcpyDtoA_v2", "cuMemcpyAtoD_v2", Side.DEVICE)
_export_fills("cuMemsetD2D8_v2", "cuMemsetD2D8Async", element_size=1)
_export_fills("cuMemsetD2D16_v2", "cuMemsetD2D16Async", element_size=2)
_export_fills("cuMemsetD2D32_v2", "cuMemsetD2D32Async", element_size=4)
