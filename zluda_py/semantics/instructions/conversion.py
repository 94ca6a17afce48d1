"""`cvt`"""

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics import formats
from zluda_py.semantics.formats import (
    LARGEST,
    MINIFLOATS,
    limit_magnitude,
    rectify,
    saturate,
    to_float,
    unpack,
)
from zluda_py.semantics.instructions.floating import ROUNDINGS
from zluda_py.semantics.rounding import Mode, flush
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import F16, F32, F64, U8, U16, U32, PtxType, element_of, integer
from zluda_py.semantics.value import Value, join

_INTEGERS = "u8 u16 u32 u64 s8 s16 s32 s64"
_TO_WHOLE = {"rni": Op.ROUNDEVEN, "rzi": Op.FTRUNC, "rmi": Op.FLOOR, "rpi": Op.CEIL}
_WHOLE = " ".join(_TO_WHOLE)
_MINIFLOATS = " ".join(MINIFLOATS)


def _source(a: Value, ftz: bool) -> Value:
    """As f32 or f64. `.ftz` concerns only f32."""
    x = unpack(flush(a, ftz and a.type is F32))[0]
    return x.to(F32) if x.type is F16 else x


@instruction("cvt{.sat}.dtype.type d, a", dtype=_INTEGERS, type=_INTEGERS)
def integer_to_integer(sat: bool, dtype: PtxType, type: PtxType, a: Value) -> Value:
    if sat:
        a = a.clamp(max(dtype.lowest, type.lowest), min(dtype.highest, type.highest))
    return a.to(dtype)


@instruction("cvt.rnd{.ftz}{.sat}.dtype.type d, a", rnd=_WHOLE, dtype=_INTEGERS, type="f32")
@instruction("cvt.rnd{.sat}.dtype.type d, a", rnd=_WHOLE, dtype=_INTEGERS, type="f16 bf16 f64")
def float_to_integer(rnd: str, dtype: PtxType, a: Value, ftz: bool = False) -> Value:
    x = _source(a, ftz)
    whole = (x if rnd == "rzi" else x.apply(_TO_WHOLE[rnd])).to(integer(max(dtype.bits, 32), dtype.signed))
    if dtype.bits < 32:
        whole = whole.clamp(dtype.lowest, dtype.highest).to(dtype)
    return x.is_nan.select(1 << (dtype.bits - 1), whole) if x.type is F64 or dtype.bits == 64 else whole


@instruction("cvt.rnd{.ftz}{.sat}.dtype.type d, a", rnd=ROUNDINGS, dtype="f32", type=_INTEGERS)
@instruction("cvt.rnd{.sat}.dtype.type d, a", rnd=ROUNDINGS, dtype="f16 f64", type=_INTEGERS)
@instruction("cvt.rnd.dtype.type d, a", rnd=ROUNDINGS, dtype="bf16", type=_INTEGERS)
def integer_to_float(rnd: Mode, dtype: PtxType, a: Value, sat: bool = False) -> Value:
    return saturate(to_float(a, dtype, rnd), sat)


@instruction("cvt{.rnd}{.ftz}{.sat}.dtype.type d, a", rnd=_WHOLE, dtype="f32", type="f32")
@instruction("cvt{.rnd}{.sat}.dtype.type d, a", rnd=_WHOLE, dtype="f16", type="f16")
@instruction("cvt{.rnd}{.sat}.dtype.type d, a", rnd=_WHOLE, dtype="f64", type="f64")
@instruction("cvt{.rnd}.dtype.type d, a", rnd=_WHOLE, dtype="bf16", type="bf16")
@instruction("cvt.rnd{.ftz}{.sat}.dtype.type d, a", rnd=ROUNDINGS, dtype="f32", type="f64")
@instruction("cvt.rnd{.ftz}{.sat}.dtype.type d, a", rnd=ROUNDINGS, dtype="f16", type="f32")
@instruction("cvt.rnd{.ftz}.dtype.type d, a", rnd=ROUNDINGS, dtype="bf16", type="f32")
@instruction("cvt.rnd{.sat}.dtype.type d, a", rnd=ROUNDINGS, dtype="f16", type="f64")
@instruction("cvt.rnd.dtype.type d, a", rnd=ROUNDINGS, dtype="bf16", type="f64")
@instruction("cvt{.rnd}.dtype.type d, a", rnd=ROUNDINGS, dtype="bf16", type="f16")
@instruction("cvt{.rnd}.dtype.type d, a", rnd=ROUNDINGS, dtype="f16 f64", type="bf16")
@instruction("cvt{.rnd}{.ftz}.dtype.type d, a", rnd=ROUNDINGS, dtype="f32", type="bf16")
@instruction("cvt{.ftz}{.sat}.dtype.type d, a", dtype="f32", type="f16")
@instruction("cvt{.ftz}{.sat}.dtype.type d, a", dtype="f64", type="f32")
@instruction("cvt{.sat}.dtype.type d, a", dtype="f64", type="f16")
def float_to_float(dtype: PtxType, a: Value, rnd: Mode = None, ftz: bool = False, sat: bool = False) -> Value:
    x = _source(a, ftz)
    if rnd in _TO_WHOLE:
        x, rnd = x.apply(_TO_WHOLE[rnd]), None
    return saturate(flush(to_float(x, dtype, rnd), ftz and dtype is F32 and a.type is not F32), sat)


def _limited(x: Value, format: str, relu: bool, satfinite: bool) -> Value:
    return rectify(limit_magnitude(x, LARGEST[format]) if satfinite else x, relu)


@instruction("cvt.rnd{.relu}{.satfinite}.dtype.type d, a", rnd="rn rz", dtype="f16 bf16", type="f32")
@instruction("cvt.rnd{.relu}{.satfinite}.dtype.type d, a, b", rnd="rn rz", dtype="f16x2 bf16x2", type="f32")
def to_halves(
    rnd: Mode, relu: bool, satfinite: bool, dtype: PtxType, a: Value, b: Value | None = None
) -> Value:
    element = element_of(dtype)
    given = [a] if b is None else [b, a]
    halves = [to_float(_limited(x, element.name, relu, satfinite), element, rnd) for x in given]
    if relu and element is F16:  # narrowing need not keep a NaN's bits
        halves = list(map(rectify, halves))
    return join(halves)


@instruction("cvt.rnd{.satfinite}.dtype.type d, a", rnd="rna", dtype="tf32", type="f32")
@instruction("cvt.rnd{.satfinite}{.relu}.dtype.type d, a", rnd="rn rz", dtype="tf32", type="f32")
def to_tensor_float(rnd: Mode, satfinite: bool, a: Value, relu: bool = False) -> Value:
    return formats.shorten(_limited(a, "tf32", relu, satfinite), 13, rnd)


@instruction("cvt.rn.satfinite{.relu}.dtype.type d, a, b", dtype=_MINIFLOATS, type="f32")
@instruction("cvt.rn.satfinite{.relu}.dtype.type d, a", dtype=_MINIFLOATS, type="f16x2 bf16x2")
def to_minifloats(relu: bool, dtype: PtxType, a: Value, b: Value | None = None) -> Value:
    encode = MINIFLOATS[dtype.name].encode
    low, high = (encode(rectify(x.to(F32), relu)).to(dtype) for x in (unpack(a) if b is None else (b, a)))
    return low | (high << (dtype.bits // 2))


@instruction("cvt.rn{.relu}.dtype.type d, a", dtype="f16x2", type=_MINIFLOATS)
def from_minifloats(relu: bool, type: PtxType, a: Value) -> Value:
    decode = MINIFLOATS[type.name].decode
    return join([rectify(decode(code), relu) for code in (a, a >> (type.bits // 2))])


@instruction("cvt.rnd{.satfinite}.dtype.type d, a, b", rnd="rz rp", dtype="ue8m0x2", type="f32")
@instruction("cvt.rnd{.satfinite}.dtype.type d, a", rnd="rz rp", dtype="ue8m0x2", type="bf16x2")
def to_scales(rnd: str, satfinite: bool, a: Value, b: Value | None = None) -> Value:
    """A scale is 2^(code - 127), or NaN for 255."""

    def encode(x: Value) -> Value:
        bits = abs(x).bits
        code = ((bits + 0x7FFFFF) >> 23) if rnd == "rp" else bits >> 23
        code = (bits <= 0x400000).select(0, code)
        return x.is_nan.select(0xFF, code.min(0xFE if satfinite else 0xFF)).to(U8)

    return join([encode(x) for x in (unpack(a) if b is None else (b, a))])


@instruction("cvt.rn.dtype.type d, a", dtype="bf16x2", type="ue8m0x2")
def from_scales(a: Value) -> Value:
    codes = (code.to(U16) for code in a.split(U8))
    return join([code.eq(0xFF).select(0x7FFF, (code << 7).max(0x40)) for code in codes])


@instruction("cvt.pack.sat.format.type d, a, b", format="u16 s16", type="s32")
@instruction("cvt.pack.sat.format.type.b32 d, a, b, c", format="u2 s2 u4 s4 u8 s8", type="s32")
def pack(format: str, a: Value, b: Value, c: Value | None = None) -> Value:
    width = int(format[1:])
    lowest = -(1 << (width - 1)) if format.startswith("s") else 0
    mask = (1 << width) - 1
    high, low = (x.clamp(lowest, lowest + mask).to(U32) & mask for x in (a, b))
    return low | (high << width) | (0 if c is None else c << (2 * width))
