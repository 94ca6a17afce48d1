"""Texture lookups and queries. No array is sparse, so the predicate `p` always says that data is resident."""

from zluda_py.descriptors import AddressMode, Tag
from zluda_py.errors import InvalidPtx
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.sampling import Lookup
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.texels import Descriptor, has_tag
from zluda_py.semantics.types import F16, F32, PRED, PtxType
from zluda_py.semantics.value import Value, join

_GEOMETRIES = "1d 2d 3d a1d a2d cube acube"
_LOOKUP = {"geom": _GEOMETRIES, "vec": "v2 v4", "dtype": "u32 s32 f32 f16 f16x2", "ctype": "s32 f32"}
_FORM = "geom.vec.dtype.ctype d{|p}, [a, c]:b32"
_OPTIONS = "{, e[]:s32}{, f:f32}"
_ADDRESS_MODE_NUMBERS = {AddressMode.MIRROR: 1, AddressMode.CLAMP: 3, AddressMode.BORDER: 4}  # WRAP is 0


@instruction(f"tex{{.base}}.{_FORM}{_OPTIONS}", **_LOOKUP)
@instruction(f"tex.level.{_FORM}, lod:ctype{_OPTIONS}", **_LOOKUP)
@instruction(f"tex.grad.{_FORM}, dx[]:f32, dy[]:f32{_OPTIONS}", **_LOOKUP)
def look_up(
    m: Machine,
    geom: str,
    dtype: PtxType,
    ctype: PtxType,
    a: Value,
    c: list[Value],
    e: list[Value] | None,
    f: Value | None,
    lod: Value | None = None,
    dx: list[Value] | None = None,
    dy: list[Value] | None = None,
) -> tuple[list[Value], Value]:
    if not ctype.is_float and (f is not None or geom.endswith("cube")):
        raise InvalidPtx("cubemaps and depth comparison need .f32 coordinates")
    lookup = Lookup(a, geom, c, e, f)
    if dx and dy:
        lod = lookup.lod_of(dx, dy)
    results = lookup.sample(lod) if ctype.is_float else lookup.fetch(lod)
    if dtype.name.startswith("f16"):
        results = [result.view(F32).to(F16) for result in results]
    if dtype.name == "f16x2":
        results = [join(results[:2]), join(results[2:])]
    return results, m.constant(PRED, 1)


@instruction(
    f"tld4.comp.geom.v4.dtype.ctype d{{|p}}, [a, c]:b32{_OPTIONS}",
    comp="r g b a",
    geom="2d a2d cube acube",
    dtype="u32 s32 f32",
    ctype="f32",
)
def gather(
    m: Machine, comp: str, geom: str, a: Value, c: list[Value], e: list[Value] | None, f: Value | None
) -> tuple[list[Value], Value]:
    return Lookup(a, geom, c, e, f).gather("rgba".index(comp)), m.constant(PRED, 1)


@instruction(
    "txq.query.b32 d, [a]:handle",
    query="width height depth channel_data_type channel_order normalized_coords array_size num_mipmap_levels "
    "num_samples memory_layout filter_mode addr_mode_0 addr_mode_1 addr_mode_2",
)
@instruction("txq.level.query.b32 d, [a]:handle, lod:s32", query="width height depth")
def query_texture(m: Machine, query: str, a: Value, lod: Value | None = None) -> Value:
    texture, answer = Descriptor(a, Tag.TEXTURE), m.u32(0)
    if query.startswith("addr_"):
        for mode, number in _ADDRESS_MODE_NUMBERS.items():
            answer = texture[query.removeprefix("addr_")].eq(mode).select(number, answer)
    elif query != "num_samples":
        answer = texture.query(query, texture.level() if lod is None else texture.nearest_level(lod))
    return answer


@instruction("istypep.kind p, a:u64", kind="texref samplerref surfref")
def is_object(m: Machine, kind: str, a: Value) -> Value:
    if kind == "samplerref":  # CUDA has no way to make one
        return m.constant(PRED, 0)
    return has_tag(a, Tag.TEXTURE if kind == "texref" else Tag.SURFACE)
