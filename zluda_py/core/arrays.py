"""CUDA arrays. They are device memory in rows, which kernels reach only through textures and surfaces."""

from enum import IntFlag
from itertools import accumulate
from typing import NamedTuple

from zluda_py.core import address_space, capture_rules
from zluda_py.core.attributes import (
    ALLOCATION_ALIGNMENT,
    ARRAY_LIMITS,
    TEXTURE_PITCH_ALIGNMENT,
    VOLUME_ALTERNATE_LIMIT,
    ArrayLimit,
)
from zluda_py.core.context import Context
from zluda_py.core.resources import Resource
from zluda_py.descriptors import Encoding, Level
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.status import Status

CUBE_FACES = 6


class Planes(NamedTuple):
    """How a video format lays out its colour, which follows a plane of brightness."""

    code: int  # the driver's, because several of its formats have one layout
    colour_planes: int  # two of one channel, or one of two
    subsampling: tuple[int, int]


class Format(NamedTuple):
    encoding: Encoding
    bits: int  # of one channel
    channels: int
    planes: Planes | None = None

    @property
    def size(self) -> int:
        return self.bits // 8 * self.channels


class ArrayFlags(IntFlag):
    LAYERED = 0x01
    SURFACE_LDST = 0x02
    CUBEMAP = 0x04
    TEXTURE_GATHER = 0x08
    DEPTH_TEXTURE = 0x10
    COLOR_ATTACHMENT = 0x20
    SPARSE = 0x40
    DEFERRED_MAPPING = 0x80
    VIDEO_ENCODE_DECODE = 0x100


_UNSUPPORTED = ArrayFlags.SPARSE | ArrayFlags.VIDEO_ENCODE_DECODE


class Shape(NamedTuple):
    """As programs give it: 0 for a dimension that the array lacks. Layers and faces count as depth."""

    width: int
    height: int
    depth: int
    flags: ArrayFlags

    @property
    def geometry(self) -> str:
        layered = "_LAYERED" if ArrayFlags.LAYERED in self.flags else ""
        if ArrayFlags.CUBEMAP in self.flags:
            return "CUBEMAP" + layered
        return "3D" if self.depth and not layered else ("2D" if self.height else "1D") + layered

    @property
    def is_deferred(self) -> bool:
        return ArrayFlags.DEFERRED_MAPPING in self.flags

    @property
    def slices_per_layer(self) -> int:
        return CUBE_FACES if ArrayFlags.CUBEMAP in self.flags else 1

    @property
    def layers(self) -> int:
        return self.depth // self.slices_per_layer if ArrayFlags.LAYERED in self.flags else 0

    @property
    def most_levels(self) -> int:
        return max(self.width, self.height, self.depth if self.geometry == "3D" else 0).bit_length()

    def at_level(self, level: int) -> "Shape":
        width, height, depth = (size and max(size >> level, 1) for size in self[:3])
        return Shape(width, height, depth if self.geometry == "3D" else self.depth, self.flags)

    def subsampled(self, across: int, down: int) -> "Shape":
        return self._replace(width=-(-self.width // across), height=-(-self.height // down))

    def check(self, mipmapped: bool) -> None:
        if unsupported := self.flags & _UNSUPPORTED:
            raise CudaError(
                Status.NOT_SUPPORTED, f"arrays with the flag {unsupported.name} are not supported"
            )
        geometry = self.geometry
        require(self.width and (self.height or geometry != "3D"))
        require(self.depth or ArrayFlags.LAYERED not in self.flags)
        if ArrayFlags.CUBEMAP in self.flags:
            require(self.width == self.height and self.depth == CUBE_FACES * max(self.layers, 1))
        name = f"TEXTURE{geometry}_MIPMAPPED" if mipmapped and not self.depth else f"TEXTURE{geometry}"
        require(self._fits(ARRAY_LIMITS[name]) or (geometry == "3D" and self._fits(VOLUME_ALTERNATE_LIMIT)))
        if ArrayFlags.SURFACE_LDST in self.flags:
            require(self._fits(ARRAY_LIMITS[f"SURFACE{geometry}"]))
        if ArrayFlags.TEXTURE_GATHER in self.flags:
            require(geometry == "2D" and self._fits(ARRAY_LIMITS["TEXTURE2D_GATHER"]))

    def _fits(self, limit: ArrayLimit) -> bool:
        bounds = (limit.width, limit.height, limit.depth or limit.layers)
        return all(size <= bound for size, bound in zip(self[:3], bounds, strict=True) if bound)


class Backing(Resource):
    """The memory of a whole array, in which its levels or planes lie one after another."""

    def __init__(self, context: Context, layouts: list[Level], is_deferred: bool) -> None:
        capture_rules.refuse_unsafe_call()
        sizes = (each.pitch * each.height * each.depth for each in layouts)
        *self.offsets, self.size = accumulate((n + -n % ALLOCATION_ALIGNMENT for n in sizes), initial=0)
        self.is_deferred = is_deferred
        self.address = 0  # a deferred one's is that of the latest call that mapped or unmapped it
        self.lease: Resource | None = None  # on the tile pool that it is mapped onto
        if not is_deferred:
            self._allocation = address_space.allocate(context, self.size, MemoryKind.DEVICE, self)
            self.address = self._allocation.address
        super().__init__(context)

    def require_mapped(self) -> int:
        if not self.address:
            raise CudaError(Status.INVALID_VALUE, "the array has not been mapped onto memory")
        return self.address

    def _release(self) -> None:
        if self.lease:
            self.lease.destroy()
        if not self.is_deferred:
            address_space.free(self._allocation)
        self.address = 0


class Array(Resource):
    def __init__(
        self, context: Context, shape: Shape, format: Format, part_of: tuple[Backing, int] | None = None
    ) -> None:
        """A level or a plane is given its whole's memory, and its offset there."""
        self.shape = shape
        self.format = format
        self.is_part = part_of is not None
        self.planes: list[Array] = []
        if not part_of:
            shape.check(mipmapped=False)
        if format.planes:
            self.backing, self.planes = _make_parts(context, _planes_of(shape, format, format.planes))
        else:
            self._layout = _layout_of(shape, format)
            self.backing, self._offset = part_of or (Backing(context, [self._layout], shape.is_deferred), 0)
        super().__init__(context)

    @property
    def level(self) -> Level:
        if self.planes:
            raise CudaError(Status.INVALID_VALUE, "a planar array is used through its planes")
        return self._layout._replace(address=self.backing.address + self._offset)

    def _release(self) -> None:
        for plane in self.planes:
            plane.destroy()
        if not self.is_part:
            self.backing.destroy()


class MipmappedArray(Resource):
    is_part = False

    def __init__(self, context: Context, shape: Shape, format: Format, levels: int) -> None:
        shape.check(mipmapped=True)
        if format.planes:
            raise CudaError(Status.NOT_SUPPORTED, "planar arrays cannot be mipmapped")
        self.shape = shape
        numbers = range(max(min(levels, shape.most_levels), 1))
        self.backing, self.levels = _make_parts(context, [(shape.at_level(n), format) for n in numbers])
        super().__init__(context)

    def _release(self) -> None:
        for level in self.levels:
            level.destroy()
        self.backing.destroy()


def _layout_of(shape: Shape, format: Format) -> Level:
    row = shape.width * format.size
    return Level(shape.width, shape.height or 1, shape.depth or 1, row + -row % TEXTURE_PITCH_ALIGNMENT, 0)


def _planes_of(shape: Shape, format: Format, planes: Planes) -> list[tuple[Shape, Format]]:
    require(shape.height)
    if shape.geometry != "2D":
        raise CudaError(Status.NOT_SUPPORTED, "planar arrays must have two dimensions and no layers")
    brightness = Format(format.encoding, format.bits, 1)
    colour = shape.subsampled(*planes.subsampling), brightness._replace(channels=2 // planes.colour_planes)
    return [(shape, brightness), *[colour] * planes.colour_planes]


def _make_parts(context: Context, parts: list[tuple[Shape, Format]]) -> tuple[Backing, list[Array]]:
    backing = Backing(context, [_layout_of(*part) for part in parts], parts[0][0].is_deferred)
    placed = zip(parts, backing.offsets, strict=True)
    return backing, [Array(context, *part, (backing, offset)) for part, offset in placed]


def deferred_backing(array: Array | MipmappedArray) -> Backing:
    require(array.backing.is_deferred and not array.is_part)
    return array.backing


def free(array: Array | MipmappedArray) -> None:
    """Waits for the work that might use it. A level or a plane goes only with its whole."""
    require(not array.is_part)
    capture_rules.refuse_unsafe_call()
    array.context.synchronize()
    array.destroy()
