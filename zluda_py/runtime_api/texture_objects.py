"""Texture Object Management and Surface Object Management."""

import ctypes
from typing import Annotated

from zluda_py.core.textures import (
    Linear,
    Pitched,
    SamplerFlags,
    Source,
    Surface,
    Texture,
)
from zluda_py.driver_api import texture_objects as twins
from zluda_py.driver_api.array_formats import CODES
from zluda_py.driver_api.library import CurrentContext
from zluda_py.driver_api.texture_objects import ResourceType, SurfaceObject, TextureObject, ViewFields
from zluda_py.errors import require
from zluda_py.runtime_api.array_management import cudaChannelFormatDesc, describe_format, read_format
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime
from zluda_py.shim import Address, Float, In, Int, Out, Size, UChar, UInt, UInt64, c_layout, decoded

READ_ELEMENT_TYPE, READ_NORMALIZED_FLOAT = 0, 1
_FLAG_FIELDS = {
    "sRGB": SamplerFlags.SRGB,
    "normalizedCoords": SamplerFlags.NORMALIZED_COORDINATES,
    "disableTrilinearOptimization": SamplerFlags.DISABLE_TRILINEAR_OPTIMIZATION,
    "seamlessCubemap": SamplerFlags.SEAMLESS_CUBEMAP,
}


@c_layout
class ResourceFields(ctypes.Structure):
    """cudaResourceDesc with its union's longest member. CUDA 13 adds reserved words."""

    resType: UInt
    devPtr: Address  # or an array
    desc: cudaChannelFormatDesc
    width: Size  # or linear memory's size
    height: Size
    pitchInBytes: Size


@c_layout
class cudaTextureDesc(ctypes.Structure):
    addressMode: Annotated[tuple[int, ...], ctypes.c_uint * 3]
    filterMode: UInt
    readMode: UInt
    sRGB: Int
    borderColor: Annotated[tuple[int, ...], ctypes.c_ubyte * 16]
    normalizedCoords: Int
    maxAnisotropy: UInt
    mipmapFilterMode: UInt
    mipmapLevelBias: Float
    minMipmapLevelClamp: Float
    maxMipmapLevelClamp: Float
    disableTrilinearOptimization: Int
    seamlessCubemap: Int


TEXTURE_DESC_SIZE_11 = cudaTextureDesc.__dict__["seamlessCubemap"].offset  # CUDA 11's struct ends before it


def _read_source(given: ResourceFields) -> Source:
    type = decoded(ResourceType, given.resType)
    if type is ResourceType.LINEAR:
        return Linear(given.devPtr, read_format(given.desc), given.width)
    if type is ResourceType.PITCH2D:
        return Pitched(given.devPtr, read_format(given.desc), given.width, given.height, given.pitchInBytes)
    return twins.read_array(type, given.devPtr)


def _describe_source(source: Source) -> ResourceFields:
    resource_type = twins.RESOURCE_TYPES[type(source)]
    if isinstance(source, Linear | Pitched):
        return ResourceFields(resource_type, source.address, describe_format(source.format), *source[2:])
    return ResourceFields(resource_type, source.handle)


@runtime.export("cudaCreateTextureObject_v2", only=CUDA_11)
@runtime.export(only=(CUDA_12, CUDA_13))
def cudaCreateTextureObject(
    context: CurrentContext,
    texture: Out[UInt64],
    resource: ResourceFields,
    given: cudaTextureDesc,
    view: ViewFields | None,
) -> None:
    require(given.readMode in (READ_ELEMENT_TYPE, READ_NORMALIZED_FLOAT))
    flags = SamplerFlags(sum(flag for name, flag in _FLAG_FIELDS.items() if getattr(given, name)))
    sampler = twins.read_sampler(
        given, flags | SamplerFlags.READ_AS_INTEGER if given.readMode == READ_ELEMENT_TYPE else flags
    )
    texture.set(Texture(context, _read_source(resource), sampler, twins.read_view(view)).address)


@runtime.export()
def cudaGetTextureObjectResourceDesc(answer: Out[ResourceFields], texture: TextureObject) -> None:
    answer.set(_describe_source(texture.source))


def _describe_sampler(texture: Texture) -> cudaTextureDesc:
    flags = texture.sampler.flags
    return cudaTextureDesc(
        readMode=READ_ELEMENT_TYPE if SamplerFlags.READ_AS_INTEGER in flags else READ_NORMALIZED_FLOAT,
        **{name: flag in flags for name, flag in _FLAG_FIELDS.items()},
        **twins.sampler_fields(texture.sampler),
    )


@runtime.export("cudaGetTextureObjectTextureDesc_v2", only=CUDA_11)
@runtime.export(only=(CUDA_12, CUDA_13))
def cudaGetTextureObjectTextureDesc(answer: Out[cudaTextureDesc], texture: TextureObject) -> None:
    answer.set(_describe_sampler(texture))


@runtime.export("cudaCreateTextureObject", only=CUDA_11)
def create_texture_11(
    context: CurrentContext,
    texture: Out[UInt64],
    resource: ResourceFields,
    given: In[UChar],
    view: ViewFields | None,
) -> None:
    padded = bytes(given.get_all(TEXTURE_DESC_SIZE_11)).ljust(ctypes.sizeof(cudaTextureDesc), b"\0")
    cudaCreateTextureObject(context, texture, resource, cudaTextureDesc.from_buffer_copy(padded), view)


@runtime.export("cudaGetTextureObjectTextureDesc", only=CUDA_11)
def describe_texture_11(answer: Out[UChar], texture: TextureObject) -> None:
    answer.set_all(bytes(_describe_sampler(texture))[:TEXTURE_DESC_SIZE_11])


@runtime.export()
def cudaCreateSurfaceObject(context: CurrentContext, surface: Out[UInt64], resource: ResourceFields) -> None:
    surface.set(Surface(context, _read_source(resource)).address)


@runtime.export()
def cudaGetSurfaceObjectResourceDesc(answer: Out[ResourceFields], surface: SurfaceObject) -> None:
    answer.set(_describe_source(surface.source))


@runtime.export()
def cudaDeviceGetTexture1DLinearMaxWidth(width: Out[Size], given: cudaChannelFormatDesc, device: Int) -> None:
    format = read_format(given)
    twins.cuDeviceGetTexture1DLinearMaxWidth(width, CODES[format], format.channels, device)


runtime.export("cudaDestroyTextureObject")(twins.cuTexObjectDestroy)
runtime.export("cudaDestroySurfaceObject")(twins.cuSurfObjectDestroy)
runtime.export("cudaGetTextureObjectResourceViewDesc")(twins.cuTexObjectGetResourceViewDesc)
