"""Arithmetic on a part of a warp at a time. A whole warp's value takes so many registers that few fit."""

from collections.abc import Callable, Sequence

from zluda_py.cpu_backend import arithmetic
from zluda_py.cpu_backend.shapes import Shape
from zluda_py.cpu_backend.vectors import Lanes, VectorBuilder
from zluda_py.kernel_ir.nodes import WARP_SIZE, Node, Op
from zluda_py.llvm_ir import Operand


class Slice:
    """Holds each value as a scalar if it is uniform, and otherwise as a vector of the slice's lanes."""

    def __init__(self, code: VectorBuilder, lanes: range, outer: Callable[[Node], Lanes]) -> None:
        self._code = code
        self.lanes = lanes
        self._outer = outer
        self.values: dict[Node, Operand] = {}

    def value(self, node: Node) -> Operand:
        if node not in self.values:
            whole = self._outer(node)
            self.values[node] = (
                whole.parts[0] if whole.shape.is_uniform else self.part(self._code.vector(whole))
            )
        return self.values[node]

    def part(self, vector: Operand) -> Operand:
        return self._code.pick(vector, self.lanes)

    def vector(self, node: Node) -> Operand:
        value = self.value(node)
        return value if value.type[0] == "<" else self._code.splat(value, len(self.lanes))

    def compute(self, node: Node) -> None:
        scalars = [self.value(operand) for operand in node.operands]
        if node.op is not Op.INTRINSIC and all(each.type[0] != "<" for each in scalars):
            self.values[node] = arithmetic.operate(self._code, node, scalars, None)
        elif node.op is Op.SELECT:
            self.values[node] = self._code.select(scalars[0], *map(self.vector, node.operands[1:]))
        else:
            vectors = [self.vector(operand) for operand in node.operands]
            self.values[node] = arithmetic.on_vectors(self._code, node, vectors)


def repeat_slice(code: VectorBuilder, value: Lanes, lanes: range) -> Lanes:
    """A strided value whose every slice is like that one."""
    width = min(value.shape.width, len(lanes))
    bases = code.bases(value, width)[lanes.start // width : lanes.stop // width]
    return Lanes(value.type, Shape(width, value.shape.stride), tuple(bases * (WARP_SIZE // len(lanes))))


def slices(code: VectorBuilder, outer: Callable[[Node], Lanes], registers: int = 2) -> Sequence[Slice]:
    """A 32-bit value takes that many registers. Two chains hide much of each other's latency."""
    width = min(registers * code.isa.lanes, WARP_SIZE)
    return [Slice(code, range(first, first + width), outer) for first in range(0, WARP_SIZE, width)]
