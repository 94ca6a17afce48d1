"""Loads, stores and transposes of matrices that are spread over a warp."""

from collections.abc import Callable

from zluda_py.errors import InvalidPtx
from zluda_py.kernel_ir.nodes import Space
from zluda_py.semantics.fragments import (
    WIDTHS,
    WMMA_F16_WORDS,
    WMMA_SHAPES,
    WORD,
    arrangement_of,
    dimensions,
    number,
)
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.spelling import Meaning, instruction
from zluda_py.semantics.types import U16, U64, PtxType, integer
from zluda_py.semantics.value import Value, join

_ROWS = {"count": "x1 x2 x4", "ss": "shared shared::cta"}
_FRAGMENTS = {"order": "row col", "ss": "global shared shared::cta"}
# The shapes of wmma, with the formats of A and B and those of C and D.
_FORMATS = {
    WMMA_SHAPES: ("f16 bf16 u8 s8", "f16 f32 s32"),
    "m16n16k8": ("tf32", "f32"),
    "m8n8k4": ("f64", "f64"),
    "m8n8k32": ("u4 s4", "s32 f32"),
    "m8n8k128": ("b1", "s32 f32"),
}


@instruction("movmatrix.sync.aligned.m8n8.trans.b16 d, a:b32")
def transpose(m: Machine, a: Value) -> Value:
    first = (m.lane & 3) << 3 | m.lane >> 3
    shift = (m.lane & 4) << 2
    return (m.shuffle(a, first).bits >> shift) & U16.highest | (m.shuffle(a, first | 4).bits >> shift) << 16


@instruction("ldmatrix.sync.aligned.m8n8.count{.trans}{.ss}.b16 d, [a]", **_ROWS)
def load_rows(m: Machine, count: str, trans: bool, a: Pointer) -> list[Value]:
    words = m.load_matrices(a.within(Space.SHARED), int(count[1]))
    return [transpose(m, word) for word in words] if trans else words


@instruction("stmatrix.sync.aligned.m8n8.count{.trans}{.ss}.b16 [a], b[]:b32", **_ROWS)
def store_rows(m: Machine, count: str, trans: bool, a: Pointer, b: list[Value]) -> None:
    if len(b) != int(count[1]):
        raise InvalidPtx(f"the operand 'b' must have {count[1]} elements")
    for place, word in zip(m.matrix_words(a.within(Space.SHARED), len(b)), b, strict=True):
        place.store(transpose(m, word) if trans else word)


def _spelled(text: str, matrices: str) -> Callable[[Meaning], Meaning]:
    """Applies `instruction` for each of the matrices, in each shape."""

    def register(meaning: Meaning) -> Meaning:
        for shapes, (factors, sums) in _FORMATS.items():
            formats = factors if matrices == "a b" else sums
            spelled = text.replace(":word", ":f64" if formats == "f64" else ":b32")
            instruction(spelled, matrix=matrices, shape=shapes, format=formats, **_FRAGMENTS)(meaning)
        return meaning

    return register


def _pieces(
    m: Machine, matrix: str, order: str, shape: str, format: str, start: Pointer, stride: Value | None
) -> tuple[list[Pointer], PtxType]:
    """Where a lane's elements are, and the type to access them by. Those that share a word go together."""
    width = WIDTHS[format]
    arrangement = arrangement_of(matrix, *dimensions(shape), format)
    if order == "col":
        arrangement = arrangement.transposed
    piece = max(width, WORD) if arrangement.column[0] == "e0" else width
    if piece < 8:
        raise InvalidPtx(f"the matrix {matrix.upper()} of .{format} cannot have the layout .{order}")
    if stride is None:
        stride = m.u32(1 << len(arrangement.column))
    places = []
    for element in range(0, arrangement.elements, piece // width):
        row, column = (number(bits, m.u32(0)).to(U64) for bits in arrangement.position(m.lane, element))
        places.append(start + ((row * stride.to(U64) + column) * width >> 3))
    return places, integer(piece)


_LOAD = "wmma.load.matrix.sync{.aligned}.order.shape{.ss}.format d, [a]{, stride:u32}"


@_spelled(_LOAD, "a b")
@_spelled(_LOAD, "c")
def load_fragment(
    m: Machine, matrix: str, order: str, shape: str, format: str, a: Pointer, stride: Value | None
) -> list[Value]:
    places, type = _pieces(m, matrix, order, shape, format, a, stride)
    pieces, step = [place.load(type) for place in places], max(WORD // type.bits, 1)
    registers = [join(pieces[i : i + step]) for i in range(0, len(pieces), step)]
    return registers * (WMMA_F16_WORDS // len(registers)) if format == "f16" and matrix != "c" else registers


@_spelled("wmma.store.matrix.sync{.aligned}.order.shape{.ss}.format [a], b[]:word{, stride:u32}", "d")
def store_fragment(
    m: Machine, order: str, shape: str, format: str, a: Pointer, b: list[Value], stride: Value | None
) -> None:
    places, type = _pieces(m, "c", order, shape, format, a, stride)
    pieces = [piece for register in b for piece in register.split(type)]
    if len(pieces) != len(places):
        raise InvalidPtx(f"the operand 'b' must have {len(places) * type.bits // b[0].type.bits} elements")
    for place, piece in zip(places, pieces, strict=True):
        place.store(piece)
