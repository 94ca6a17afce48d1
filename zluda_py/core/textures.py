"""Texture and surface objects and references: what they are bound to, and the descriptor that says so."""

import struct
from enum import IntEnum, IntFlag
from typing import NamedTuple, Self

from zluda_py import descriptors, log
from zluda_py.core import address_space
from zluda_py.core.arrays import Array, ArrayFlags, Backing, Format, MipmappedArray
from zluda_py.core.attributes import ALLOCATION_ALIGNMENT, ARRAY_LIMITS, TEXTURE_PITCH_ALIGNMENT
from zluda_py.core.context import Context, open_contexts
from zluda_py.core.modules import Module
from zluda_py.core.operations import Fill
from zluda_py.core.resources import Resource
from zluda_py.core.streams import Stream
from zluda_py.descriptors import AddressMode, Encoding, Header, Level, Tag
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.status import Status

# PTX's queries answer with OpenCL's numbers. These are for 8-bit channels; wider ones follow them.
_OPENCL_TYPES = {
    Encoding.SNORM: 0x10D0,
    Encoding.UNORM: 0x10D2,
    Encoding.SRGB: 0x10D2,
    Encoding.SIGNED: 0x10D7,
    Encoding.UNSIGNED: 0x10DA,
    Encoding.FLOAT: 0x10DC,
}
_OPENCL_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}
_PROMOTED = {Encoding.UNSIGNED: Encoding.UNORM, Encoding.SIGNED: Encoding.SNORM}


class FilterMode(IntEnum):
    POINT = 0
    LINEAR = 1


class SamplerFlags(IntFlag):
    READ_AS_INTEGER = 0x01
    NORMALIZED_COORDINATES = 0x02
    SRGB = 0x10
    DISABLE_TRILINEAR_OPTIMIZATION = 0x20  # we have no such optimisation
    SEAMLESS_CUBEMAP = 0x40


class Sampler(NamedTuple):
    address_modes: tuple[AddressMode, ...] = (AddressMode.CLAMP,) * 3
    filter_mode: FilterMode = FilterMode.POINT
    flags: SamplerFlags = SamplerFlags(0)
    max_anisotropy: int = 1
    mipmap_filter_mode: FilterMode = FilterMode.POINT
    level_bias: float = 0.0
    level_clamp: tuple[float, float] = (0.0, 0.0)
    border: bytes = bytes(16)  # four floats or integers

    def encoding_of(self, format: Format) -> Encoding:
        promotes = format.bits < 32 and SamplerFlags.READ_AS_INTEGER not in self.flags
        encoding = _PROMOTED.get(format.encoding, format.encoding) if promotes else format.encoding
        is_srgb = SamplerFlags.SRGB in self.flags and (encoding, format.bits) == (Encoding.UNORM, 8)
        return Encoding.SRGB if is_srgb else encoding


class BadFilter(CudaError):
    """The runtime has a code of its own for it."""

    def __init__(self) -> None:
        super().__init__(Status.INVALID_VALUE)


class Linear(NamedTuple):
    address: int
    format: Format
    size: int

    def level(self) -> Level:
        width = self.size // self.format.size
        require(self.address % ALLOCATION_ALIGNMENT == 0 and width <= ARRAY_LIMITS["TEXTURE1D_LINEAR"].width)
        require(self.size)
        address_space.require(self.address, self.size)
        return Level(width, 1, 1, 0, self.address)


class Pitched(NamedTuple):
    address: int
    format: Format
    width: int
    height: int
    pitch: int

    def level(self) -> Level:
        limit, row = ARRAY_LIMITS["TEXTURE2D_LINEAR"], self.width * self.format.size
        require(self.address % ALLOCATION_ALIGNMENT == 0 and self.pitch % TEXTURE_PITCH_ALIGNMENT == 0)
        require(0 < self.width <= limit.width and 0 < self.height <= limit.height)
        require(row <= self.pitch <= limit.pitch)
        address_space.require(self.address, (self.height - 1) * self.pitch + row)
        return Level(self.width, self.height, 1, self.pitch, self.address)


Source = Array | MipmappedArray | Linear | Pitched


class View(NamedTuple):
    """Part of an array, perhaps in another format of the same size."""

    format: Format | None
    extent: tuple[int, int, int]
    levels: range
    layers: range


class _Image(NamedTuple):
    format: Format
    levels: list[Level]
    layers: int = 0
    is_cubemap: bool = False


def _image_of(source: Source, view: View | None = None) -> _Image:
    if isinstance(source, Linear | Pitched):
        require(view is None)
        return _Image(source.format, [source.level()])
    arrays = [source] if isinstance(source, Array) else source.levels
    shape, format = arrays[0].shape, arrays[0].format
    image = _Image(format, [array.level for array in arrays], shape.layers, ArrayFlags.CUBEMAP in shape.flags)
    if view is None:
        return image
    require(view.extent == shape[:3] and (view.format or format).size == format.size)
    require(view.levels and view.levels.stop <= len(arrays))
    require(view.layers and view.layers.stop <= max(shape.layers, 1))
    image = image._replace(format=view.format or format, levels=[image.levels[n] for n in view.levels])
    if not shape.layers:
        return image
    first, depth = view.layers.start * shape.slices_per_layer, len(view.layers) * shape.slices_per_layer
    levels = [
        level._replace(depth=depth, address=level.address + first * level.height * level.pitch)
        for level in image.levels
    ]
    return image._replace(levels=levels, layers=len(view.layers))


def _describe(tag: Tag, source: Source, image: _Image, sampler: Sampler) -> bytes:
    """Settings that cannot apply to this source are dropped here, so that kernels need not check them."""
    format, is_mipmapped = image.format, isinstance(source, MipmappedArray)
    encoding = sampler.encoding_of(format)
    if isinstance(source, Linear):
        sampler = Sampler(address_modes=(AddressMode.BORDER,) * 3)
    normalized = is_mipmapped or SamplerFlags.NORMALIZED_COORDINATES in sampler.flags
    seamless = image.is_cubemap and SamplerFlags.SEAMLESS_CUBEMAP in sampler.flags
    modes = [
        mode if not seamless and (normalized or mode is AddressMode.BORDER) else AddressMode.CLAMP
        for mode in sampler.address_modes
    ]
    can_filter = encoding >= Encoding.FLOAT
    if is_mipmapped and sampler.max_anisotropy > 1:
        log.say_once("anisotropic filtering is not implemented; textures are filtered isotropically")
    is_unmapped = isinstance(source, Array | MipmappedArray) and not source.backing.address
    header = Header(
        0 if is_unmapped else tag,  # a kernel faults on it, as on an unbound reference
        encoding,
        format.bits,
        format.channels,
        image.layers,
        len(image.levels) if is_mipmapped else 0,
        _OPENCL_TYPES[encoding] + format.bits // 16,
        _OPENCL_ORDERS[format.channels],
        normalized,
        can_filter and sampler.filter_mode,
        can_filter and sampler.mipmap_filter_mode,
        seamless,
        modes[0],
        modes[1],
        modes[2],
        sampler.level_bias,
        min(max(0.0, sampler.level_clamp[0]), len(image.levels) - 1),
        min(max(0.0, sampler.level_clamp[1]), len(image.levels) - 1),
        *struct.unpack("<4I", sampler.border),
    )
    return descriptors.pack(header, image.levels)


def _describe_surface(source: Source) -> bytes:
    require(isinstance(source, Array) and ArrayFlags.SURFACE_LDST in source.shape.flags)
    return _describe(Tag.SURFACE, source, _image_of(source), Sampler(flags=SamplerFlags.READ_AS_INTEGER))


class _DescriptorOwner(Resource):
    source: Source | None = None

    def __init__(self, context: Context, descriptor: bytes) -> None:
        self._allocation = address_space.allocate(context, descriptors.SIZE, MemoryKind.DEVICE, self)
        self.address = self._allocation.address
        self._descriptor = descriptor
        super().__init__(context)
        context.queues.write(self.address, descriptor)

    def follow(self, source: Source, stream: Stream) -> None:
        """Changes the descriptor in the stream's order. A copy from the host would make the caller wait."""
        old, self._descriptor = self._descriptor, self._descriptor_for(source)
        words = zip(memoryview(old).cast("I"), memoryview(self._descriptor).cast("I"), strict=True)
        for index, (before, after) in enumerate(words):
            if before != after:
                stream.submit(Fill(self.address + 4 * index, after, 4, 1))

    def _descriptor_for(self, source: Source) -> bytes:
        raise NotImplementedError

    @classmethod
    def at(cls, address: int) -> Self:
        owner = address_space.require(address).owner
        if not isinstance(owner, cls) or owner.address != address:
            raise CudaError(Status.INVALID_VALUE)
        return owner

    def _release(self) -> None:
        address_space.free(self._allocation)


class Texture(_DescriptorOwner):
    source: Source

    def __init__(self, context: Context, source: Source, sampler: Sampler, view: View | None) -> None:
        self.source, self.sampler, self.view = source, sampler, view
        image = _image_of(source, view)
        encoding, is_mipmapped = sampler.encoding_of(image.format), isinstance(source, MipmappedArray)
        filters = sampler.filter_mode or (is_mipmapped and sampler.mipmap_filter_mode)
        if filters and encoding < Encoding.FLOAT and not isinstance(source, Linear):
            raise BadFilter
        require(image.is_cubemap or SamplerFlags.SEAMLESS_CUBEMAP not in sampler.flags)
        super().__init__(context, self._descriptor_for(source))

    def _descriptor_for(self, source: Source) -> bytes:
        return _describe(Tag.TEXTURE, source, _image_of(source, self.view), self.sampler)


class Surface(_DescriptorOwner):
    source: Source

    def __init__(self, context: Context, source: Source) -> None:
        self.source = source
        super().__init__(context, _describe_surface(source))

    def _descriptor_for(self, source: Source) -> bytes:
        return _describe_surface(source)


def follow_mappings(stream: Stream, moved: set[Backing]) -> None:
    """Points all that is bound to these arrays at their new memory."""
    for owner in [each for context in open_contexts() for each in tuple(context.resources)]:
        if isinstance(owner, _DescriptorOwner):
            source = owner.source
            if isinstance(source, Array | MipmappedArray) and source.backing in moved:
                owner.follow(source, stream)


def destroy(owner: Texture | Surface) -> None:
    """Waits for the work that might use it."""
    owner.context.synchronize()
    owner.destroy()


class _Reference(_DescriptorOwner):
    """A module's variable, which points at a descriptor that changes as the program binds it."""

    variable_type: str

    def __init__(self, module: Module, name: str) -> None:
        variable = module.variable(name)
        super().__init__(module.context, bytes(4))
        self.context.queues.write(variable.address, self.address.to_bytes(8, "little"))

    @classmethod
    def of(cls, module: Module, name: str) -> Self:
        library = module.library
        if name not in library.variable_names or library.program.variable(name).type != cls.variable_type:
            raise CudaError(Status.NOT_FOUND)
        with library.lock:
            reference = module.references.get(name)
            if not isinstance(reference, cls):
                reference = module.references[name] = cls(module, name)
            return reference

    def _rewrite(self, descriptor: bytes) -> None:
        self.context.refuse_capture()
        self.context.synchronize()  # kernels that were launched earlier see the earlier binding
        self.context.queues.write(self.address, descriptor)
        self._descriptor = descriptor


class TextureReference(_Reference):
    variable_type = "texref"
    sampler = Sampler()
    format = Format(Encoding.FLOAT, 32, 1)

    def bind(self, source: Source | None, sampler: Sampler | None = None) -> None:
        sampler = sampler or self.sampler
        if source is None or (isinstance(source, Resource) and source.retired):
            self._rewrite(bytes(4))
        else:
            image = _image_of(source)
            self._rewrite(_describe(Tag.TEXTURE, source, image, sampler))
            self.format = image.format
        self.source, self.sampler = source, sampler

    def _descriptor_for(self, source: Source) -> bytes:
        return _describe(Tag.TEXTURE, source, _image_of(source), self.sampler)

    def set_sampler(self, sampler: Sampler) -> None:
        """Programs set things in any order, so the memory of the last binding may be gone by now."""
        source = self.source
        is_freed = isinstance(source, Linear | Pitched) and not address_space.find(source.address)
        self.bind(None if is_freed else source, sampler)

    def set_format(self, format: Format) -> None:
        """Only linear memory has no format of its own."""
        self.format = format
        if isinstance(self.source, Linear):
            self.source = self.source._replace(format=format)
            self.set_sampler(self.sampler)


class SurfaceReference(_Reference):
    variable_type = "surfref"

    def bind(self, array: Array) -> None:
        self._rewrite(_describe_surface(array))
        self.source = array

    def _descriptor_for(self, source: Source) -> bytes:
        return _describe_surface(source)
