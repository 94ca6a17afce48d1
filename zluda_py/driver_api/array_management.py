"""The part of Memory Management that makes and describes arrays."""

import ctypes

from zluda_py.core import arrays
from zluda_py.core.arrays import Array, ArrayFlags, Format, MipmappedArray, Shape
from zluda_py.driver_api.array_formats import CODES, format_of
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Int, Out, Size, UInt, c_layout, decoded
from zluda_py.status import Status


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


def _read(given: CUDA_ARRAY3D_DESCRIPTOR) -> tuple[Shape, Format]:
    shape = Shape(given.Width, given.Height, given.Depth, decoded(ArrayFlags, given.Flags))
    return shape, format_of(given.Format, given.NumChannels)


@driver.export("cuArrayCreate_v2")
def cuArrayCreate(context: CurrentContext, array: Out[Array], given: CUDA_ARRAY_DESCRIPTOR) -> None:
    shape = Shape(given.Width, given.Height, 0, ArrayFlags(0))
    array.set(Array(context, shape, format_of(given.Format, given.NumChannels)))


@driver.export("cuArray3DCreate_v2")
def cuArray3DCreate(context: CurrentContext, array: Out[Array], given: CUDA_ARRAY3D_DESCRIPTOR) -> None:
    array.set(Array(context, *_read(given)))


@driver.export("cuArrayGetDescriptor_v2")
def cuArrayGetDescriptor(answer: Out[CUDA_ARRAY_DESCRIPTOR], array: Array) -> None:
    require(not array.shape.depth)
    answer.set(CUDA_ARRAY_DESCRIPTOR(*array.shape[:2], CODES[array.format], array.format.channels))


@driver.export("cuArray3DGetDescriptor_v2")
def cuArray3DGetDescriptor(answer: Out[CUDA_ARRAY3D_DESCRIPTOR], array: Array) -> None:
    *extent, flags = array.shape
    answer.set(CUDA_ARRAY3D_DESCRIPTOR(*extent, CODES[array.format], array.format.channels, flags))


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


# The rest ask about planar, sparse and deferred arrays, which cannot be made here. For any other array the
# manual's answer is INVALID_VALUE.


@driver.export()
def cuArrayGetPlane(_answer: Address, _array: Array, _plane: UInt) -> None:
    raise CudaError(Status.INVALID_VALUE)


@driver.export("cuArrayGetSparseProperties", "cuMipmappedArrayGetSparseProperties")
def cuArrayGetSparseProperties(_answer: Address, _array: Address) -> None:
    raise CudaError(Status.INVALID_VALUE)


@driver.export("cuArrayGetMemoryRequirements", "cuMipmappedArrayGetMemoryRequirements")
def cuArrayGetMemoryRequirements(_answer: Address, _array: Address, _device: Int) -> None:
    raise CudaError(Status.INVALID_VALUE)
