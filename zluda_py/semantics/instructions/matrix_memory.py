"""Loads, stores and transposes of matrices that are spread over a warp."""

from collections.abc import Callable

from zluda_py.errors import InvalidPtx
from zluda_py.kernel_ir.nodes import Space
from zluda_py.semantics.fragments import WMMA_F16_WORDS, WMMA_SHAPES, transpose
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.spelling import Meaning, instruction
from zluda_py.semantics.stored_fragments import StoredFragment
from zluda_py.semantics.value import Value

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
def move_transposed(a: Value) -> Value:
    return transpose(a)


@instruction("ldmatrix.sync.aligned.m8n8.count{.trans}{.ss}.b16 d, [a]", **_ROWS)
def load_rows(m: Machine, count: str, trans: bool, a: Pointer) -> list[Value]:
    return m.load_rows(a.within(Space.SHARED), int(count[1]), trans)


@instruction("stmatrix.sync.aligned.m8n8.count{.trans}{.ss}.b16 [a], b[]:b32", **_ROWS)
def store_rows(m: Machine, count: str, trans: bool, a: Pointer, b: list[Value]) -> None:
    if len(b) != int(count[1]):
        raise InvalidPtx(f"the operand 'b' must have {count[1]} elements")
    for place, word in zip(m.matrix_words(a.within(Space.SHARED), len(b)), b, strict=True):
        place.store(transpose(word) if trans else word)


def _spelled(text: str, matrices: str) -> Callable[[Meaning], Meaning]:
    """Applies `instruction` for each of the matrices, in each shape."""

    def register(meaning: Meaning) -> Meaning:
        for shapes, (factors, sums) in _FORMATS.items():
            formats = factors if matrices == "a b" else sums
            spelled = text.replace(":word", ":f64" if formats == "f64" else ":b32")
            instruction(spelled, matrix=matrices, shape=shapes, format=formats, **_FRAGMENTS)(meaning)
        return meaning

    return register


def _stored(
    m: Machine, matrix: str, order: str, shape: str, format: str, stride: Value | None
) -> tuple[StoredFragment, Value]:
    fragment = StoredFragment(matrix, order, shape, format)
    if fragment.piece_width < 8:
        raise InvalidPtx(f"the matrix {matrix.upper()} of .{format} cannot have the layout .{order}")
    return fragment, m.u32(1 << len(fragment.lines.column)) if stride is None else stride


_LOAD = "wmma.load.matrix.sync{.aligned}.order.shape{.ss}.format d, [a]{, stride:u32}"


@_spelled(_LOAD, "a b")
@_spelled(_LOAD, "c")
def load_fragment(
    m: Machine, matrix: str, order: str, shape: str, format: str, a: Pointer, stride: Value | None
) -> list[Value]:
    fragment, stride = _stored(m, matrix, order, shape, format, stride)
    registers = m.load_fragment(fragment, a, stride)
    return registers * (WMMA_F16_WORDS // len(registers)) if format == "f16" and matrix != "c" else registers


@_spelled("wmma.store.matrix.sync{.aligned}.order.shape{.ss}.format [a], b[]:word{, stride:u32}", "d")
def store_fragment(
    m: Machine, order: str, shape: str, format: str, a: Pointer, b: list[Value], stride: Value | None
) -> None:
    fragment, stride = _stored(m, "c", order, shape, format, stride)
    if len(b) != fragment.register_count:
        raise InvalidPtx(f"the operand 'b' must have {fragment.register_count} elements")
    m.store_fragment(fragment, a, stride, b)
