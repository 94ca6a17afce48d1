"""Loads, stores and reductions on surfaces."""

from collections.abc import Iterator
from contextlib import contextmanager

from zluda_py.descriptors import Tag
from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.texels import Descriptor, split_coordinates
from zluda_py.semantics.types import PRED, S32, Kind, PtxType
from zluda_py.semantics.value import Value
from zluda_py.status import Status

_PLACE = {"geom": "1d 2d 3d a1d a2d", "clamp": "trap clamp zero"}
_DATA = {"vec": "v2 v4", "type": "b8 b16 b32 b64"}


@contextmanager
def _accessing(
    surface: Descriptor, geometry: str, clamp: str, coordinates: list[Value], size: Value, in_bytes: bool
) -> Iterator[Pointer]:
    """Runs its body on `size` bytes, unless they are out of bounds and not to be clamped."""
    m, level, size = surface.machine, surface.level(), size.view(S32)
    layer, place = split_coordinates(geometry, coordinates)
    x, y, z = [*place, size.like(0), size.like(0)][:3]
    if layer is not None:
        z = layer.min(S32.highest).view(S32)
    if in_bytes:
        x //= size  # the manual lets a misaligned access lose its low bits
        x = (place[0] < 0).select(-1, x)
    width, height, depth = level.sizes
    sizes = [width * surface.texel_size // size, height, depth]
    indexes = [x, y, z]
    if clamp == "clamp":
        indexes = [index.min(limit - 1).max(0) for index, limit in zip(indexes, sizes, strict=True)]
    inside = m.constant(PRED, 1)
    for index, limit in zip(indexes, sizes, strict=True):
        inside &= index.bits < limit
    if clamp == "trap":
        with m.when(~inside):
            m.fault(Status.ILLEGAL_ADDRESS)
    with m.when(inside):
        yield level.row(*indexes[1:]) + (indexes[0] * size).bits


def _count(vec: str | None) -> int:
    return int(vec[1]) if vec else 1


@instruction("suld.b.geom{.cop}{.vec}.type.clamp d, [a, at]:s32", cop="ca cg cs cv", **_PLACE, **_DATA)
def load(
    m: Machine,
    geom: str,
    cop: str | None,
    vec: str | None,
    type: PtxType,
    clamp: str,
    a: Value,
    at: list[Value],
) -> list[Value]:
    results = [m.cell(m.constant(type, 0)) for _ in range(_count(vec))]
    size = m.u32(type.size * len(results))
    with _accessing(Descriptor(a, Tag.SURFACE), geom, clamp, at, size, in_bytes=True) as place:
        values = place.load_vector(type, len(results), ordering="monotonic" if cop == "cv" else None)
        for result, value in zip(results, values, strict=True):
            result.set(value)
    return [result.get() for result in results]


@instruction(
    "sust.mode.geom{.cop}{.vec}.type.clamp [a, at]:s32, c[]", mode="b p", cop="wb cg cs wt", **_PLACE, **_DATA
)
def store(
    m: Machine,
    mode: str,
    geom: str,
    vec: str | None,
    type: PtxType,
    clamp: str,
    a: Value,
    at: list[Value],
    c: list[Value],
) -> None:
    if len(c) != _count(vec):
        raise InvalidPtx(f"expected {_count(vec)} values to store, but found {len(c)}")
    surface = Descriptor(a, Tag.SURFACE)
    if mode == "b":
        with _accessing(surface, geom, clamp, at, m.u32(type.size * len(c)), in_bytes=True) as place:
            place.store_vector(c)
    elif type.bits == 32:
        with _accessing(surface, geom, clamp, at, surface.texel_size, in_bytes=False) as place:
            surface.write(place, c)
    else:
        raise UnsupportedPtx(f"'sust.p' of .{type.name} is not supported (the manual gives it no meaning)")


@instruction(
    "sured.mode.op.geom.type.clamp [a, at]:s32, c",
    mode="b p",
    op="add min max and or",
    type="u32 s32 b32 u64 s64 b64",
    **_PLACE,
)
def reduce(
    m: Machine, mode: str, op: str, geom: str, type: PtxType, clamp: str, a: Value, at: list[Value], c: Value
) -> None:
    surface = Descriptor(a, Tag.SURFACE)
    with _accessing(surface, geom, clamp, at, m.u32(type.size), in_bytes=mode == "b") as place:
        if op not in ("min", "max"):
            place.atomic(op, c)
            return
        signed = surface.is_signed if type.kind is Kind.BITS else m.constant(PRED, type.signed)
        with m.when(signed):
            place.atomic(op, c)
        with m.when(~signed):
            place.atomic("u" + op, c)


@instruction(
    "suq.query.b32 d, [a]:handle",
    query="width height depth channel_data_type channel_order array_size memory_layout",
)
def query_surface(query: str, a: Value) -> Value:
    surface = Descriptor(a, Tag.SURFACE)
    return surface.query(query, surface.level())
