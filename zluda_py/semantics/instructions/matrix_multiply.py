"""mma and wmma.mma: D = A * B + C, with each matrix spread over a warp."""

from collections.abc import Callable

from zluda_py.errors import InvalidPtx
from zluda_py.semantics.formats import LARGEST, limit_magnitude
from zluda_py.semantics.fragments import WMMA_F16_WORDS, WMMA_SHAPES, WORD
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.products import Product
from zluda_py.semantics.spelling import Meaning, instruction
from zluda_py.semantics.types import F16, F32, F64, S32, S64, U32
from zluda_py.semantics.value import Value, join

_LARGEST_F32 = float.fromhex("0x1.fffffep127")
_ORDERS = {"aorder": "row col", "border": "row col"}
_FORMATS = "dformat.aformat.bformat.cformat"
_WORDS = "d, a[]:b32, b[]:b32, c[]:b32"
_DOUBLES = "d, a[]:f64, b[]:f64, c[]:f64"
_SYNTAX = {
    "dense": "mma.sync.aligned.shape.aorder.border",
    "sparse": "mma.sp.sync.aligned.shape.aorder.border",
    "wmma": "wmma.mma.sync{.aligned}.aorder.border.shape",
}
# The formats of A and B, those of C and D, and the shapes of the dense, the sparse and the wmma form.
_FORMS = (
    ("f16", "f16 f32", "m8n8k4 m16n8k8 m16n8k16", "m16n8k16 m16n8k32", ""),
    ("bf16", "f32", "m16n8k8 m16n8k16", "m16n8k16 m16n8k32", WMMA_SHAPES),
    ("tf32", "f32", "m16n8k4 m16n8k8", "m16n8k8 m16n8k16", "m16n16k8"),
    ("e4m3 e5m2", "f16 f32", "m16n8k16 m16n8k32", "m16n8k64", ""),
    ("u8 s8", "s32", "m8n8k16 m16n8k16 m16n8k32", "m16n8k32 m16n8k64", WMMA_SHAPES),
    ("u4 s4", "s32", "m8n8k32 m16n8k32 m16n8k64", "m16n8k64 m16n8k128", "m8n8k32"),
    ("b1", "s32", "m8n8k128 m16n8k128 m16n8k256", "", "m8n8k128"),
    ("f64", "f64", "m8n8k4 m16n8k4 m16n8k8 m16n8k16", "", "m8n8k4"),
)
_MORE_MODIFIERS = {
    "u8 s8": ("{.satfinite}", {}),
    "u4 s4": ("{.satfinite}", {}),
    "b1": (".mode.popc", {"mode": "xor and"}),
    "f64": ("{.mode}", {"mode": "rn rz rm rp"}),
}


def _spelled(kind: str) -> Callable[[Meaning], Meaning]:
    """Applies `instruction` for each row of the table that has shapes for this kind of product."""

    def register(meaning: Meaning) -> Meaning:
        for factors, sums, *shapes_by_kind in _FORMS:
            modifiers, choices = _MORE_MODIFIERS.get(factors, ("", {}))
            formats = {"dformat": sums, "aformat": factors, "bformat": factors, "cformat": sums}
            operands = _DOUBLES if factors == "f64" else _WORDS
            if kind == "sparse":
                operands, choices = f"{operands}, e:b32, f:imm", {"sp": "sp sp::ordered_metadata"}
            if shapes := dict(zip(_SYNTAX, shapes_by_kind, strict=True))[kind]:
                text = f"{_SYNTAX[kind]}.{_FORMATS}{modifiers} {operands}"
                instruction(text, shape=shapes, **_ORDERS, **formats, **choices)(meaning)
        return meaning

    return register


@_spelled("dense")
@_spelled("sparse")
def multiply(
    m: Machine,
    shape: str,
    aorder: str,
    border: str,
    dformat: str,
    aformat: str,
    bformat: str,
    cformat: str,
    a: list[Value],
    b: list[Value],
    c: list[Value],
    mode: str | None = None,
    satfinite: bool = False,
    e: Value | None = None,
    f: int = 0,
) -> list[Value]:
    product = Product(shape, dformat, aformat, bformat, cformat, mode or "")
    if (shape, aformat) == ("m8n8k4", "f16"):
        product = product._replace(orders=f"{aorder}.{border}")
    elif (aorder, border) != ("row", "col"):
        raise InvalidPtx(f"the layouts of 'mma.{shape}' must be .row.col")
    if e is None:
        return _multiply(m, product, a, b, c, satfinite)
    product = product._replace(sparsity="sp")
    lanes = product.index_lanes
    if not 0 <= f < 4 // lanes:
        raise InvalidPtx(f"the sparsity selector must be below {4 // lanes}")
    indices = m.shuffle(e, m.lane & ~(4 - lanes) | f * lanes)
    return _multiply(m, product, a, b, c, satfinite, indices)


@_spelled("wmma")
def multiply_fragments(
    m: Machine,
    shape: str,
    dformat: str,
    aformat: str,
    bformat: str,
    cformat: str,
    a: list[Value],
    b: list[Value],
    c: list[Value],
    mode: str | None = None,
    satfinite: bool = False,
) -> list[Value]:
    """A fragment is the same whichever order it was loaded from."""
    return _multiply(m, Product(shape, dformat, aformat, bformat, cformat, mode or ""), a, b, c, satfinite)


@instruction(
    f"{_SYNTAX['wmma']}.dformat.cformat{{.satfinite}} "
    f"d, a[{WMMA_F16_WORDS}]:b32, b[{WMMA_F16_WORDS}]:b32, c[]:b32",
    shape=WMMA_SHAPES,
    dformat="f16 f32",
    cformat="f16 f32",
    **_ORDERS,
)
def multiply_half_fragments(
    m: Machine,
    shape: str,
    dformat: str,
    cformat: str,
    satfinite: bool,
    a: list[Value],
    b: list[Value],
    c: list[Value],
) -> list[Value]:
    product = Product(shape, dformat, "f16", "f16", cformat)
    d = _multiply(m, product, a[: product.word_count("a")], b[: product.word_count("b")], c)
    if not satfinite:
        return d
    type, largest = (F16, LARGEST["f16"]) if dformat == "f16" else (F32, _LARGEST_F32)
    return [join([x.is_nan.select(0, limit_magnitude(x, largest)) for x in word.split(type)]) for word in d]


def _multiply(
    m: Machine,
    product: Product,
    a: list[Value],
    b: list[Value],
    c: list[Value],
    saturates: bool = False,
    *indices: Value,
) -> list[Value]:
    words = []
    # The product of integers cannot overflow by itself, so only adding C has to saturate.
    for name, registers in zip("abc", (a, b, [m.u32(0)] * len(c) if saturates else c), strict=True):
        expected = product.word_count(name) * WORD // registers[0].type.bits
        if len(registers) != expected:
            raise InvalidPtx(f"the operand '{name}' must have {expected} elements")
        words += [word for register in registers for word in register.split(U32)]
    d = m.matrix_product(product, [*words, *indices])
    if saturates:
        sums = (x.view(S32).to(S64) + y.view(S32).to(S64) for x, y in zip(d, c, strict=True))
        return [total.clamp(S32.lowest, S32.highest).to(S32) for total in sums]
    return [join(d[i : i + 2]).view(F64) for i in range(0, len(d), 2)] if product.d == "f64" else d
