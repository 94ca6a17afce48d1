"""Addresses with no known pattern, kept as `base + scale * index`.

A vector of indices is half as long as one of addresses, and often stays the same while the base moves on.
The addresses are written too, and LLVM drops them if only accesses wanted them.
"""

from collections.abc import Sequence

from zluda_py.cpu_backend.shapes import Shape
from zluda_py.cpu_backend.vectors import ALL_LANES, Indexed, Lanes, VectorBuilder, i32, varying
from zluda_py.kernel_ir.nodes import WARP_SIZE, Node, Op, Type
from zluda_py.llvm_ir import Operand

_ZERO = Operand("i64", "0")
_LARGEST_SCALE = 1 << 30


def indexed(code: VectorBuilder, address: Lanes) -> Indexed:
    return code.indexed.get(address.parts[0]) or Indexed(_ZERO, 1, address, "sext")


def note_index(code: VectorBuilder, node: Node, operands: Sequence[Lanes], result: Operand) -> None:
    """`result` is a vector of I64."""
    first, last = operands[0], operands[-1]
    if node.op is Op.ADD and first.shape.is_uniform:
        first, last = last, first
    if not first.shape.varies:
        return
    if node.op in (Op.SEXT, Op.ZEXT) and first.type is Type.I32:
        code.indexed[result] = Indexed(_ZERO, 1, first, node.op.name.lower())
    elif node.op is Op.ADD and last.shape.is_uniform:
        known = indexed(code, first)
        code.indexed[result] = known._replace(base=code.binary("add", known.base, last.parts[0]))
    elif node.op in (Op.MUL, Op.SHL) and (amount := node.operands[1]).op is Op.CONSTANT:
        known, factor = indexed(code, first), amount.detail if node.op is Op.MUL else 1 << amount.detail
        if 0 < known.scale * factor <= _LARGEST_SCALE:
            base = code.binary("mul", known.base, factor)
            code.indexed[result] = known._replace(base=base, scale=known.scale * factor)


def scaled(code: VectorBuilder, address: Indexed, index: Operand) -> Operand:
    """One lane's distance from the base."""
    wide = code.cast(address.extension, index, "i64") if index.type == "i32" else index
    return code.binary("mul", wide, address.scale)


def guess_consecutive(code: VectorBuilder, address: Lanes, stride: int) -> tuple[Lanes, Operand] | None:
    """They often have this stride after all. Gives them as if they had, and the lanes that differ."""
    known = indexed(code, address)
    index, (step, misfit) = known.indices, divmod(stride, known.scale)
    if misfit:
        return None

    def compare() -> tuple[Operand, Operand]:
        first = code.extract(index.parts[0], i32(0))
        expected = code.vector(Lanes(index.type, Shape(WARP_SIZE, step), (first,)))
        differing = code.lanes_where(varying(Type.I1, code.compare("ne", index.parts[0], expected)))
        if index.type is not address.type:
            room = code.binary("xor", first, (1 << 32 - (known.extension == "sext")) - 1)
            differing = code.select(code.compare("uge", room, step * (WARP_SIZE - 1)), differing, ALL_LANES)
        return first, differing

    first, differing = code.once((guess_consecutive, index, step, known.extension, address.type), compare)
    if address.type is Type.I64:
        first = code.binary("add", known.base, scaled(code, known, first))
    return Lanes(address.type, Shape(WARP_SIZE, stride), (first,)), differing
