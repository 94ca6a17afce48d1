"""Texture Object Management and Surface Object Management."""

import ctypes
from enum import IntEnum
from typing import Annotated

from zluda_py.core import gpus, textures
from zluda_py.core.arrays import Array, MipmappedArray
from zluda_py.core.attributes import ARRAY_LIMITS
from zluda_py.core.textures import (
    FilterMode,
    Linear,
    Pitched,
    Sampler,
    SamplerFlags,
    Source,
    Surface,
    Texture,
    View,
)
from zluda_py.descriptors import AddressMode
from zluda_py.driver_api.array_formats import CODES, VIEW_FORMATS, format_of, view_format_of
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Converted, Float, Int, Out, Size, UInt, UInt64, c_layout, decoded
from zluda_py.status import Status

TextureObject = Annotated[Texture, Converted(Texture.at)]
SurfaceObject = Annotated[Surface, Converted(Surface.at)]


class ResourceType(IntEnum):
    ARRAY = 0
    MIPMAPPED_ARRAY = 1
    LINEAR = 2
    PITCH2D = 3


RESOURCE_TYPES = dict(zip((Array, MipmappedArray, Linear, Pitched), ResourceType, strict=True))


@c_layout
class ResourceFields(ctypes.Structure):
    """The union's longest member. The others are its first fields."""

    devPtr: Address  # or an array
    format: UInt
    numChannels: UInt
    width: Size  # or linear memory's size
    height: Size
    pitchInBytes: Size
    rest: Annotated[bytes, ctypes.c_char * 88]


@c_layout
class CUDA_RESOURCE_DESC(ctypes.Structure):
    resType: UInt
    res: ResourceFields
    flags: UInt


@c_layout
class CUDA_TEXTURE_DESC(ctypes.Structure):
    addressMode: Annotated[tuple[int, ...], ctypes.c_uint * 3]
    filterMode: UInt
    flags: UInt
    maxAnisotropy: UInt
    mipmapFilterMode: UInt
    mipmapLevelBias: Float
    minMipmapLevelClamp: Float
    maxMipmapLevelClamp: Float
    borderColor: Annotated[tuple[int, ...], ctypes.c_ubyte * 16]
    reserved: Annotated[tuple[int, ...], ctypes.c_int * 12]


@c_layout
class ViewFields(ctypes.Structure):
    """What the resource views of the driver and of every runtime start with. Reserved words may follow."""

    format: UInt
    width: Size
    height: Size
    depth: Size
    firstMipmapLevel: UInt
    lastMipmapLevel: UInt
    firstLayer: UInt
    lastLayer: UInt


def read_array(type: ResourceType, handle: int) -> Array | MipmappedArray:
    return Array.from_handle(handle) if type is ResourceType.ARRAY else MipmappedArray.from_handle(handle)


def read_view(given: ViewFields | None) -> View | None:
    if given is None:
        return None
    return View(
        view_format_of(given.format),
        (given.width, given.height, given.depth),
        range(given.firstMipmapLevel, given.lastMipmapLevel + 1),
        range(given.firstLayer, given.lastLayer + 1),
    )


def read_sampler(given: ctypes.Structure, flags: SamplerFlags) -> Sampler:
    """Apart from the flags, both APIs' structs name their fields alike."""
    return Sampler(
        tuple(decoded(AddressMode, mode) for mode in given.addressMode),
        decoded(FilterMode, given.filterMode),
        flags,
        given.maxAnisotropy,
        decoded(FilterMode, given.mipmapFilterMode),
        given.mipmapLevelBias,
        (given.minMipmapLevelClamp, given.maxMipmapLevelClamp),
        bytes(given.borderColor),
    )


def sampler_fields(sampler: Sampler) -> dict[str, object]:
    return {
        "addressMode": sampler.address_modes,
        "filterMode": sampler.filter_mode,
        "maxAnisotropy": sampler.max_anisotropy,
        "mipmapFilterMode": sampler.mipmap_filter_mode,
        "mipmapLevelBias": sampler.level_bias,
        "minMipmapLevelClamp": sampler.level_clamp[0],
        "maxMipmapLevelClamp": sampler.level_clamp[1],
        "borderColor": tuple(sampler.border),
    }


def _read_source(given: CUDA_RESOURCE_DESC) -> Source:
    require(not given.flags)
    type, fields = decoded(ResourceType, given.resType), given.res
    if type in (ResourceType.ARRAY, ResourceType.MIPMAPPED_ARRAY):
        return read_array(type, fields.devPtr)
    format = format_of(fields.format, fields.numChannels)
    if type is ResourceType.LINEAR:
        return Linear(fields.devPtr, format, fields.width)
    return Pitched(fields.devPtr, format, fields.width, fields.height, fields.pitchInBytes)


def _describe_source(source: Source) -> CUDA_RESOURCE_DESC:
    if isinstance(source, Linear | Pitched):
        fields = ResourceFields(source.address, CODES[source.format], source.format.channels, *source[2:])
    else:
        fields = ResourceFields(source.handle)
    return CUDA_RESOURCE_DESC(RESOURCE_TYPES[type(source)], fields)


@driver.export()
def cuTexObjectCreate(
    context: CurrentContext,
    texture: Out[UInt64],
    resource: CUDA_RESOURCE_DESC,
    given: CUDA_TEXTURE_DESC,
    view: ViewFields | None,
) -> None:
    sampler = read_sampler(given, decoded(SamplerFlags, given.flags))
    texture.set(Texture(context, _read_source(resource), sampler, read_view(view)).address)


@driver.export()
def cuTexObjectDestroy(texture: TextureObject | None) -> None:
    if texture:
        textures.destroy(texture)


@driver.export()
def cuTexObjectGetResourceDesc(answer: Out[CUDA_RESOURCE_DESC], texture: TextureObject) -> None:
    answer.set(_describe_source(texture.source))


@driver.export()
def cuTexObjectGetTextureDesc(answer: Out[CUDA_TEXTURE_DESC], texture: TextureObject) -> None:
    answer.set(CUDA_TEXTURE_DESC(flags=texture.sampler.flags, **sampler_fields(texture.sampler)))


@driver.export()
def cuTexObjectGetResourceViewDesc(answer: Out[ViewFields], texture: TextureObject) -> None:
    if texture.view is None:
        raise CudaError(Status.INVALID_VALUE)
    format, extent, levels, layers = texture.view
    answer.set(ViewFields(VIEW_FORMATS.index(format), *extent, levels[0], levels[-1], layers[0], layers[-1]))


@driver.export()
def cuSurfObjectCreate(context: CurrentContext, surface: Out[UInt64], resource: CUDA_RESOURCE_DESC) -> None:
    surface.set(Surface(context, _read_source(resource)).address)


@driver.export()
def cuSurfObjectDestroy(surface: SurfaceObject | None) -> None:
    if surface:
        textures.destroy(surface)


@driver.export()
def cuSurfObjectGetResourceDesc(answer: Out[CUDA_RESOURCE_DESC], surface: SurfaceObject) -> None:
    answer.set(_describe_source(surface.source))


@driver.export()
def cuDeviceGetTexture1DLinearMaxWidth(width: Out[Size], format: UInt, channels: UInt, device: Int) -> None:
    gpus.gpu_at(device)
    format_of(format, channels)
    width.set(ARRAY_LIMITS["TEXTURE1D_LINEAR"].width)
