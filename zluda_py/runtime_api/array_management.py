"""The part of Memory Management that makes and describes arrays, and channel descriptors."""

import ctypes
from enum import IntEnum

from zluda_py.core import arrays
from zluda_py.core.arrays import Array, ArrayFlags, Format, MipmappedArray, Shape
from zluda_py.descriptors import Encoding
from zluda_py.driver_api.array_formats import (
    CODES,
    NORMALIZED_FORMATS,
    PLANAR_FORMATS,
    PLANAR_LAYOUTS,
    ArrayFormat,
    refuse_packed_format,
)
from zluda_py.driver_api.array_management import (
    cuArrayGetMemoryRequirements,
    cuArrayGetPlane,
    cuMipmappedArrayGetLevel,
    cuMipmappedArrayGetMemoryRequirements,
)
from zluda_py.driver_api.library import CurrentContext
from zluda_py.runtime_api.error_codes import RuntimeFailure, RuntimeStatus
from zluda_py.runtime_api.library import runtime
from zluda_py.shim import ByValue, Int, Out, Size, UInt, c_layout


class ChannelKind(IntEnum):
    SIGNED = 0
    UNSIGNED = 1
    FLOAT = 2
    NONE = 3
    UNSIGNED_NORMALIZED8_X1 = 5  # the first of NORMALIZED_FORMATS


NV12_KIND = 4
_FIRST_LAYOUT_KIND = 34


@c_layout
class cudaChannelFormatDesc(ctypes.Structure):
    x: Int
    y: Int
    z: Int
    w: Int
    f: Int


@c_layout
class cudaExtent(ctypes.Structure):
    width: Size
    height: Size
    depth: Size


def _channel_fields(format: Format) -> tuple[int, ...]:
    if format == PLANAR_FORMATS[ArrayFormat.NV12]:
        kind: int = NV12_KIND
    elif planes := format.planes:
        layout = (format.bits, planes.colour_planes, planes.subsampling)
        kind = _FIRST_LAYOUT_KIND + PLANAR_LAYOUTS.index(layout)
    elif format.encoding <= Encoding.FLOAT:
        kind = ChannelKind[format.encoding.name]
    else:
        kind = ChannelKind.UNSIGNED_NORMALIZED8_X1 + NORMALIZED_FORMATS.index(format)
    return *(format.bits if channel < format.channels else 0 for channel in range(4)), kind


_FORMATS = {_channel_fields(format): format for format in CODES}
# Of the formats that have one layout, the first is that layout's own.
_PLANAR_FORMATS = {_channel_fields(format): format for format in reversed(PLANAR_FORMATS.values())}
_PACKED_KINDS = range(17, _FIRST_LAYOUT_KIND)


def read_format(given: cudaChannelFormatDesc) -> Format:
    if format := _FORMATS.get((given.x, given.y, given.z, given.w, given.f)):
        return format
    if given.f in _PACKED_KINDS:
        raise refuse_packed_format()
    raise RuntimeFailure(RuntimeStatus.INVALID_CHANNEL_DESCRIPTOR)


def _read_array_format(given: cudaChannelFormatDesc) -> Format:
    return _PLANAR_FORMATS.get((given.x, given.y, given.z, given.w, given.f)) or read_format(given)


def describe_format(format: Format) -> cudaChannelFormatDesc:
    return cudaChannelFormatDesc(*_channel_fields(format))


@runtime.export(guarded=False)
def cudaCreateChannelDesc(x: Int, y: Int, z: Int, w: Int, kind: Int) -> ByValue[cudaChannelFormatDesc]:
    return cudaChannelFormatDesc(x, y, z, w, kind)


@runtime.export()
def cudaGetChannelDesc(format: Out[cudaChannelFormatDesc], array: Array) -> None:
    format.set(describe_format(array.format))


@runtime.export()
def cudaMallocArray(
    context: CurrentContext,
    array: Out[Array],
    format: cudaChannelFormatDesc,
    width: Size,
    height: Size,
    flags: ArrayFlags,
) -> None:
    cudaMalloc3DArray(context, array, format, cudaExtent(width, height, 0), flags)


@runtime.export()
def cudaMalloc3DArray(
    context: CurrentContext,
    array: Out[Array],
    format: cudaChannelFormatDesc,
    extent: ByValue[cudaExtent],
    flags: ArrayFlags,
) -> None:
    shape = Shape(extent.width, extent.height, extent.depth, flags)
    array.set(Array(context, shape, _read_array_format(format)))


@runtime.export()
def cudaMallocMipmappedArray(
    context: CurrentContext,
    array: Out[MipmappedArray],
    format: cudaChannelFormatDesc,
    extent: ByValue[cudaExtent],
    levels: UInt,
    flags: ArrayFlags,
) -> None:
    shape = Shape(extent.width, extent.height, extent.depth, flags)
    array.set(MipmappedArray(context, shape, _read_array_format(format), levels))


@runtime.export()
def cudaArrayGetInfo(
    format: Out[cudaChannelFormatDesc] | None,
    extent: Out[cudaExtent] | None,
    flags: Out[UInt] | None,
    array: Array,
) -> None:
    if format:
        cudaGetChannelDesc(format, array)
    if extent:
        extent.set(cudaExtent(*array.shape[:3]))
    if flags:
        flags.set(array.shape.flags)


@runtime.export()
def cudaFreeArray(array: Array | None) -> None:
    if array:
        arrays.free(array)


@runtime.export()
def cudaFreeMipmappedArray(array: MipmappedArray | None) -> None:
    if array:
        arrays.free(array)


runtime.export("cudaGetMipmappedArrayLevel")(cuMipmappedArrayGetLevel)
runtime.export("cudaArrayGetPlane")(cuArrayGetPlane)
runtime.export("cudaArrayGetMemoryRequirements")(cuArrayGetMemoryRequirements)
runtime.export("cudaMipmappedArrayGetMemoryRequirements")(cuMipmappedArrayGetMemoryRequirements)
