"""How a kernel reads a descriptor, and finds, decodes and encodes the texels that it describes."""

from collections.abc import Sequence
from typing import NamedTuple

from zluda_py import descriptors
from zluda_py.descriptors import Encoding, Header, Tag
from zluda_py.errors import UnsupportedPtx
from zluda_py.kernel_ir.nodes import Op, Space
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import F16, F32, S32, U8, U16, U32, U64
from zluda_py.semantics.value import Value
from zluda_py.status import Status

_AXES = {"1d": 1, "2d": 2, "3d": 3, "cube": 3}
_SIZES = ("width", "height", "depth")


def split_coordinates(geometry: str, coordinates: list[Value]) -> tuple[Value | None, list[Value]]:
    """The layer, if the geometry has layers, and the coordinates within it."""
    if geometry.startswith("a"):
        return coordinates[0].view(U32), leading(coordinates[1:], _AXES[geometry[1:]])
    return None, leading(coordinates, _AXES[geometry])


def leading(vector: list[Value], count: int) -> list[Value]:
    """Vectors may be padded. ptxas also lets some short ones pass, which the manual gives no meaning."""
    if len(vector) < count:
        raise UnsupportedPtx("a vector with too few elements for the geometry is not supported")
    return vector[:count]


class Level(NamedTuple):
    sizes: list[Value]  # width, height and depth, as s32
    pitch: Value
    start: Pointer

    def row(self, y: Value, z: Value) -> Pointer:
        number = z.bits * self.sizes[1].bits + y.bits
        return self.start + number.to(U64) * self.pitch.bits.to(U64)


class Descriptor:
    """Making one fails the launch unless the handle is an object of the right kind."""

    def __init__(self, handle: Value, tag: Tag) -> None:
        self.machine = handle.machine
        self._start = Pointer(Space.GLOBAL, handle)
        with self.machine.when(~has_tag(handle, tag)):
            self.machine.fault(Status.ILLEGAL_ADDRESS)

    def __getitem__(self, field: str) -> Value:
        type = F32 if Header.__annotations__[field] is float else U32
        return (self._start + 4 * Header._fields.index(field)).load(type, invariant=True)

    def level(self, number: Value | int = 0) -> Level:
        start = self._start + descriptors.LEVELS_OFFSET + number * descriptors.LEVEL_SIZE
        *sizes, pitch = ((start + 4 * index).load(S32, invariant=True) for index in range(4))
        return Level(sizes, pitch, Pointer(Space.GLOBAL, (start + 16).load(U64, invariant=True)))

    def nearest_level(self, number: Value) -> Level:
        return self.level(number.view(S32).min(self["num_mipmap_levels"] - 1).max(0))

    def query(self, name: str, level: Level) -> Value:
        """What `txq` and `suq` have in common."""
        if name == "memory_layout":
            return self.machine.u32(1)  # row by row
        if name not in _SIZES:
            return self[name]
        size = level.sizes[_SIZES.index(name)]
        return self["array_size"].ne(0).select(1, size) if name == "depth" else size

    @property
    def texel_size(self) -> Value:
        return (self["bits"] >> 3) * self["channels"]

    @property
    def is_signed(self) -> Value:
        encoding = self["encoding"]
        return encoding.eq(Encoding.SIGNED) | encoding.eq(Encoding.SNORM)

    @property
    def _largest(self) -> Value:
        """The highest integer that a channel holds."""
        return self.machine.u32(-1) >> (32 - self["bits"] + self.is_signed.to(U32))

    def read(self, texel: Pointer, channel: int) -> Value:
        """The bits of a 32-bit integer or float. A channel that the format lacks is 0, or 1 for alpha."""
        m, bits, encoding, channels = self.machine, self["bits"], self["encoding"], self["channels"]
        # The aligned word around the channel serves every width with one load.
        address = (texel + (channels - 1).min(channel) * (bits >> 3)).address
        result = m.cell(Pointer(Space.GLOBAL, address & -4).load(U32, invariant=True))
        with m.when(bits < 32):
            at_top = result.get() << (32 - bits - (address.to(U32) & 3) * 8)
            whole = self.is_signed.select(at_top.view(S32) >> (32 - bits), at_top >> (32 - bits))
            result.set(encoding.eq(Encoding.FLOAT).select(whole.field(0, F16).to(F32).bits, whole))
            with m.when(encoding >= Encoding.UNORM):
                result.set((whole.to(F32) / self._largest.to(F32)).max(-1.0))
            if channel < 3:
                with m.when(encoding.eq(Encoding.SRGB)):
                    result.set((self._start + descriptors.SRGB_OFFSET + whole * 4).load(U32, invariant=True))
        one = (encoding >= Encoding.FLOAT).select(m.constant(F32, 1.0).bits, 1)
        return (channels > channel).select(result.get(), one if channel == 3 else 0)

    def write(self, texel: Pointer, values: Sequence[Value]) -> None:
        """Takes the bits of 32-bit integers or floats, and saturates those that do not fit."""
        m, bits = self.machine, self["bits"]
        for channel, value in enumerate(values):
            with m.when(self["channels"] > channel):
                with m.when(bits.eq(32)):
                    (texel + 4 * channel).store(value)
                with m.when(bits < 32):
                    narrow = self._narrowed(value)
                    for type in (U8, U16):
                        with m.when(bits.eq(type.bits)):
                            (texel + type.size * channel).store(narrow.to(type))

    def _narrowed(self, value: Value) -> Value:
        encoding, largest, real = self["encoding"], self._largest.view(S32), value.view(F32)
        scaled = (real.clamp(-1.0, 1.0) * largest.to(F32)).apply(Op.ROUNDEVEN).to(S32)
        whole = (encoding >= Encoding.UNORM).select(real.is_nan.select(0, scaled), value.view(S32))
        whole = whole.min(largest).max(self.is_signed.select(~largest, 0))
        whole = encoding.eq(Encoding.UNSIGNED).select(value.bits.min(largest), whole)
        return encoding.eq(Encoding.FLOAT).select(real.to(F16).bits.to(U32), whole)


def has_tag(handle: Value, tag: Tag) -> Value:
    m = handle.machine
    found = m.cell(m.u32(0))
    with m.when(handle.ne(0)):
        found.set(Pointer(Space.GLOBAL, handle).load(U32, invariant=True))
    return found.get().eq(tag)
