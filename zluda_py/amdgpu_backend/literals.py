"""Finds the values that LLVM may work out itself, on some path. Its rules are not always the hardware's."""

from collections.abc import Iterable
from enum import IntFlag
from functools import reduce
from operator import or_

from zluda_py.amdgpu_backend.magnitudes import EXPONENT, MAGNITUDE, is_subnormal_constant
from zluda_py.kernel_ir.graph import users_of
from zluda_py.kernel_ir.nodes import PURE, Kernel, Node, Op

_NEUTRAL_BITS = frozenset((0x80000000, 0x3F800000, 0xBF800000))  # -0, 1 and -1


class Literal(IntFlag):
    """What a value may turn out to be, as an f32."""

    NO = 0
    SOME = 1
    NEUTRAL = 2  # it may leave nothing of a sum or a product but the other operand
    SUBNORMAL = 4
    NAN = 8
    ANY = 15


def carried(node: Node) -> Iterable[Node]:
    """The operands that are data, without a condition or a lane's number."""
    if node.op is Op.SHUFFLE:
        return node.operands[:1]
    return node.operands[1:] if node.op is Op.SELECT else node.operands


class Literals:
    def __init__(self, kernel: Kernel) -> None:
        self.users = users_of(kernel)
        self._found: dict[Node, Literal] = {}
        pending = [user for node, users in self.users.items() if node.op is Op.CONSTANT for user in users]
        while pending:
            node = pending.pop()
            if (found := self._derive(node)) != self.of(node):
                self._found[node] = found
                pending += self.users[node]

    def of(self, node: Node) -> Literal:
        if node.op is not Op.CONSTANT:
            return self._found.get(node, Literal.NO)
        if node.detail & MAGNITUDE > EXPONENT:
            return Literal.SOME | Literal.NAN
        if node.detail in _NEUTRAL_BITS:
            return Literal.SOME | Literal.NEUTRAL
        return Literal.SOME | Literal.SUBNORMAL if is_subnormal_constant(node) else Literal.SOME

    def _derive(self, node: Node) -> Literal:
        if node.op in (Op.PHI, Op.SELECT, Op.BITCAST):
            return reduce(or_, map(self.of, carried(node)))
        if node.op not in PURE or not all(map(self.of, node.operands)):
            return Literal.NO
        return Literal.ANY & ~Literal.SUBNORMAL if node.op is Op.FLUSH else Literal.ANY
