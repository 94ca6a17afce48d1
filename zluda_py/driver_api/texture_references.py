"""Texture Reference Management and Surface Reference Management, which CUDA has deprecated."""

from typing import Any

from zluda_py.core.arrays import Array, MipmappedArray
from zluda_py.core.attributes import ALLOCATION_ALIGNMENT
from zluda_py.core.modules import Module
from zluda_py.core.textures import (
    FilterMode,
    Linear,
    Pitched,
    SamplerFlags,
    SurfaceReference,
    TextureReference,
)
from zluda_py.descriptors import AddressMode
from zluda_py.driver_api.array_formats import CODES, format_of
from zluda_py.driver_api.array_management import CUDA_ARRAY_DESCRIPTOR
from zluda_py.driver_api.library import driver
from zluda_py.errors import require
from zluda_py.shim import DevicePointer, Float, In, Int, Out, Size, UChar, UInt

OVERRIDE_FORMAT = 1


def _change(reference: TextureReference, **settings: Any) -> None:
    reference.set_sampler(reference.sampler._replace(**settings))


def _bound(reference: TextureReference | SurfaceReference, *kinds: type) -> Any:
    require(isinstance(reference.source, kinds))
    return reference.source


@driver.export()
def cuModuleGetTexRef(reference: Out[TextureReference], module: Module, name: str) -> None:
    reference.set(TextureReference.of(module, name))


@driver.export()
def cuModuleGetSurfRef(reference: Out[SurfaceReference], module: Module, name: str) -> None:
    reference.set(SurfaceReference.of(module, name))


@driver.export()
def cuSurfRefSetArray(reference: SurfaceReference, array: Array, flags: UInt) -> None:
    require(not flags)
    reference.bind(array)


@driver.export()
def cuSurfRefGetArray(array: Out[Array], reference: SurfaceReference) -> None:
    array.set(_bound(reference, Array))


@driver.export()
def cuTexRefSetArray(reference: TextureReference, array: Array, flags: UInt) -> None:
    require(flags == OVERRIDE_FORMAT)
    reference.bind(array)


@driver.export()
def cuTexRefGetArray(array: Out[Array], reference: TextureReference) -> None:
    array.set(_bound(reference, Array))


@driver.export()
def cuTexRefSetMipmappedArray(reference: TextureReference, array: MipmappedArray, flags: UInt) -> None:
    require(flags == OVERRIDE_FORMAT)
    reference.bind(array)


@driver.export()
def cuTexRefGetMipmappedArray(array: Out[MipmappedArray], reference: TextureReference) -> None:
    array.set(_bound(reference, MipmappedArray))


@driver.export("cuTexRefSetAddress_v2")
def cuTexRefSetAddress(
    offset: Out[Size] | None, reference: TextureReference, address: DevicePointer, size: Size
) -> None:
    excess = address % ALLOCATION_ALIGNMENT
    require(offset or not excess)
    reference.bind(Linear(address - excess, reference.format, size + excess) if address else None)
    if offset:
        offset.set(excess)


@driver.export("cuTexRefSetAddress2D_v3")
def cuTexRefSetAddress2D(
    reference: TextureReference, given: CUDA_ARRAY_DESCRIPTOR, address: DevicePointer, pitch: Size
) -> None:
    reference.bind(
        Pitched(address, format_of(given.Format, given.NumChannels), given.Width, given.Height, pitch)
    )


@driver.export("cuTexRefGetAddress_v2")
def cuTexRefGetAddress(address: Out[DevicePointer], reference: TextureReference) -> None:
    address.set(_bound(reference, Linear, Pitched).address)


@driver.export()
def cuTexRefSetFormat(reference: TextureReference, format: UInt, channels: Int) -> None:
    reference.set_format(format_of(format, channels))


@driver.export()
def cuTexRefGetFormat(
    format: Out[UInt] | None, channels: Out[Int] | None, reference: TextureReference
) -> None:
    if format:
        format.set(CODES[reference.format])
    if channels:
        channels.set(reference.format.channels)


@driver.export()
def cuTexRefSetAddressMode(reference: TextureReference, axis: UInt, mode: AddressMode) -> None:
    modes = reference.sampler.address_modes
    require(axis < len(modes))
    _change(reference, address_modes=(*modes[:axis], mode, *modes[axis + 1 :]))


@driver.export()
def cuTexRefGetAddressMode(mode: Out[UInt], reference: TextureReference, axis: UInt) -> None:
    require(axis < len(reference.sampler.address_modes))
    mode.set(reference.sampler.address_modes[axis])


@driver.export()
def cuTexRefSetMipmapLevelClamp(reference: TextureReference, lowest: Float, highest: Float) -> None:
    _change(reference, level_clamp=(lowest, highest))


@driver.export()
def cuTexRefGetMipmapLevelClamp(lowest: Out[Float], highest: Out[Float], reference: TextureReference) -> None:
    lowest.set(reference.sampler.level_clamp[0])
    highest.set(reference.sampler.level_clamp[1])


@driver.export()
def cuTexRefSetBorderColor(reference: TextureReference, color: In[UChar]) -> None:
    _change(reference, border=bytes(color.get_all(len(reference.sampler.border))))


@driver.export()
def cuTexRefGetBorderColor(color: Out[UChar], reference: TextureReference) -> None:
    color.set_all(reference.sampler.border)


def _export_setting(name: str, field: str, c_type: Any) -> None:
    @driver.export(f"cuTexRefSet{name}")
    def change(reference: TextureReference, value: c_type) -> None:
        _change(reference, **{field: value})

    @driver.export(f"cuTexRefGet{name}")
    def tell(value: Out[c_type], reference: TextureReference) -> None:
        value.set(getattr(reference.sampler, field))


_export_setting("FilterMode", "filter_mode", FilterMode)
_export_setting("Flags", "flags", SamplerFlags)
_export_setting("MaxAnisotropy", "max_anisotropy", UInt)
_export_setting("MipmapFilterMode", "mipmap_filter_mode", FilterMode)
_export_setting("MipmapLevelBias", "level_bias", Float)
