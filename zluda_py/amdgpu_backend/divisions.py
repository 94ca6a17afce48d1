"""Divides signed integers through their magnitudes, as LLVM would, but with a cheaper guard.

The portable guard against the lowest number divided by -1 makes the divisor depend on the dividend. Its
reciprocal could then be neither shared by the lanes nor moved out of a loop.
"""

from zluda_py.kernel_ir.nodes import Kernel, Node, Op
from zluda_py.lowering.late import rewrite
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import integer
from zluda_py.semantics.value import Value


def divide_magnitudes(kernel: Kernel, machine: Machine) -> None:
    rewrite(kernel, machine, dict.fromkeys((Op.SDIV, Op.SREM), _through_magnitudes))


def _through_magnitudes(m: Machine, node: Node) -> Value | None:
    dividend, guarded = node.operands
    if guarded.op is not Op.SELECT or not _is_guard(guarded, dividend):
        return None
    a, b = (Value(m, each, integer(node.type.bits, signed=True)) for each in (dividend, guarded.operands[2]))
    a_sign, b_sign = (each >> (node.type.bits - 1) for each in (a, b))
    a_size, b_size = abs(a).bits, abs(b).bits
    size, sign = (a_size // b_size, a_sign ^ b_sign) if node.op is Op.SDIV else (a_size % b_size, a_sign)
    return (size ^ sign) - sign


def _is_guard(select: Node, dividend: Node) -> bool:
    """Whether it is what `Value._safe_divisor` makes."""
    traps, one, divisor = select.operands
    if traps.op is not Op.OR or traps.operands[1].op is not Op.AND or not _is_constant(one, 1):
        return False
    tests = (traps.operands[0], *traps.operands[1].operands)
    expected = (divisor, 0), (divisor, -1), (dividend, 1 << (select.type.bits - 1))
    return all(
        test.op is Op.ICMP
        and test.detail == "eq"
        and test.operands[0] is value
        and _is_constant(test.operands[1], number)
        for test, (value, number) in zip(tests, expected, strict=True)
    )


def _is_constant(node: Node, number: int) -> bool:
    return node.op is Op.CONSTANT and node.detail == number % (1 << node.type.bits)
