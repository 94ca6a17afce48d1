"""CUDA arrays. They are device memory in rows, which kernels reach only through textures and surfaces."""

from enum import IntFlag
from typing import NamedTuple

from zluda_py.core import address_space, capture_rules
from zluda_py.core.attributes import ARRAY_LIMITS, TEXTURE_PITCH_ALIGNMENT, VOLUME_ALTERNATE_LIMIT, ArrayLimit
from zluda_py.core.context import Context
from zluda_py.core.resources import Resource
from zluda_py.descriptors import Encoding, Level
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.status import Status

CUBE_FACES = 6


class Format(NamedTuple):
    encoding: Encoding
    bits: int  # of one channel
    channels: int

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


_UNSUPPORTED = ArrayFlags.SPARSE | ArrayFlags.DEFERRED_MAPPING | ArrayFlags.VIDEO_ENCODE_DECODE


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


class Array(Resource):
    def __init__(self, context: Context, shape: Shape, format: Format, is_level: bool = False) -> None:
        capture_rules.refuse_unsafe_call()
        shape.check(mipmapped=is_level)
        self.shape = shape
        self.format = format
        self.is_level = is_level
        row = shape.width * format.size
        height, depth, pitch = shape.height or 1, shape.depth or 1, row + -row % TEXTURE_PITCH_ALIGNMENT
        self._allocation = address_space.allocate(context, pitch * height * depth, MemoryKind.DEVICE, self)
        self.level = Level(shape.width, height, depth, pitch, self._allocation.address)
        super().__init__(context)

    def _release(self) -> None:
        address_space.free(self._allocation)


class MipmappedArray(Resource):
    def __init__(self, context: Context, shape: Shape, format: Format, levels: int) -> None:
        self.levels: list[Array] = []
        try:
            for level in range(max(min(levels, shape.most_levels), 1)):
                self.levels.append(Array(context, shape.at_level(level), format, is_level=True))
        except CudaError:
            self._release()
            raise
        super().__init__(context)

    def _release(self) -> None:
        for level in self.levels:
            level.destroy()


def free(array: Array | MipmappedArray) -> None:
    """Waits for the work that might use it. A level goes only with its mipmapped array."""
    require(not (isinstance(array, Array) and array.is_level))
    capture_rules.refuse_unsafe_call()
    array.context.synchronize()
    array.destroy()
