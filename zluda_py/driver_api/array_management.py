"""The part of Memory Management that makes and describes arrays."""

import ctypes
from typing import Annotated

from zluda_py.core import arrays, gpus
from zluda_py.core.arrays import Array, ArrayFlags, Format, MipmappedArray, Shape
from zluda_py.core.attributes import ALLOCATION_ALIGNMENT
from zluda_py.driver_api.array_formats import array_format_of, code_of
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import require
from zluda_py.shim import Int, Out, Size, UInt, c_layout, decoded


@c_layout
class CUDA_ARRAY_DESCRIPTOR(ctypes.Structure):
    Width: Size
    Height: Size
    Format: UInt
    NumChannels: UInt


@c_layout
class CUDA_ARRAY3D_DESCRIPTOR(ctypes.Structure):
    Width: Size
    Height: Size
    Depth: Size
    Format: UInt
    NumChannels: UInt
    Flags: UInt


@c_layout
class CUDA_ARRAY_MEMORY_REQUIREMENTS(ctypes.Structure):
    size: Size
    alignment: Size
    reserved: Annotated[bytes, ctypes.c_char * 16]


def _read(given: CUDA_ARRAY3D_DESCRIPTOR) -> tuple[Shape, Format]:
    shape = Shape(given.Width, given.Height, given.Depth, decoded(ArrayFlags, given.Flags))
    return shape, array_format_of(given.Format, given.NumChannels)


@driver.export("cuArrayCreate_v2")
def cuArrayCreate(context: CurrentContext, array: Out[Array], given: CUDA_ARRAY_DESCRIPTOR) -> None:
    shape = Shape(given.Width, given.Height, 0, ArrayFlags(0))
    array.set(Array(context, shape, array_format_of(given.Format, given.NumChannels)))


@driver.export("cuArray3DCreate_v2")
def cuArray3DCreate(context: CurrentContext, array: Out[Array], given: CUDA_ARRAY3D_DESCRIPTOR) -> None:
    array.set(Array(context, *_read(given)))


@driver.export("cuArrayGetDescriptor_v2")
def cuArrayGetDescriptor(answer: Out[CUDA_ARRAY_DESCRIPTOR], array: Array) -> None:
    require(not array.shape.depth)
    answer.set(CUDA_ARRAY_DESCRIPTOR(*array.shape[:2], code_of(array.format), array.format.channels))


@driver.export("cuArray3DGetDescriptor_v2")
def cuArray3DGetDescriptor(answer: Out[CUDA_ARRAY3D_DESCRIPTOR], array: Array) -> None:
    *extent, flags = array.shape
    answer.set(CUDA_ARRAY3D_DESCRIPTOR(*extent, code_of(array.format), array.format.channels, flags))


@driver.export()
def cuArrayDestroy(array: Array) -> None:
    arrays.free(array)


@driver.export()
def cuMipmappedArrayCreate(
    context: CurrentContext, array: Out[MipmappedArray], given: CUDA_ARRAY3D_DESCRIPTOR, levels: UInt
) -> None:
    array.set(MipmappedArray(context, *_read(given), levels))


@driver.export()
def cuMipmappedArrayGetLevel(answer: Out[Array], array: MipmappedArray, level: UInt) -> None:
    require(level < len(array.levels))
    answer.set(array.levels[level])


@driver.export()
def cuMipmappedArrayDestroy(array: MipmappedArray) -> None:
    arrays.free(array)


@driver.export()
def cuArrayGetPlane(answer: Out[Array], array: Array, plane: UInt) -> None:
    require(plane < len(array.planes))
    answer.set(array.planes[plane])


@driver.export()
def cuArrayGetMemoryRequirements(
    answer: Out[CUDA_ARRAY_MEMORY_REQUIREMENTS], array: Array, device: Int
) -> None:
    answer.set(_requirements(array, device))


@driver.export()
def cuMipmappedArrayGetMemoryRequirements(
    answer: Out[CUDA_ARRAY_MEMORY_REQUIREMENTS], array: MipmappedArray, device: Int
) -> None:
    answer.set(_requirements(array, device))


def _requirements(array: Array | MipmappedArray, device: int) -> CUDA_ARRAY_MEMORY_REQUIREMENTS:
    require(0 <= device < len(gpus.all_gpus()))
    return CUDA_ARRAY_MEMORY_REQUIREMENTS(arrays.deferred_backing(array).size, ALLOCATION_ALIGNMENT)
