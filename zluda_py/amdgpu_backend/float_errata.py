"""Keeps LLVM from shortcuts that lose the sign of a zero, or a subnormal that no instruction should flush."""

from itertools import permutations, product

from zluda_py.amdgpu_backend.literals import Literals
from zluda_py.amdgpu_backend.magnitudes import origin
from zluda_py.amdgpu_backend.native import intrinsic
from zluda_py.kernel_ir.nodes import Node, Op, Type
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import F16, PRED, TYPES
from zluda_py.semantics.value import Value


def value_of(m: Machine, node: Node) -> Value:
    return Value(m, node, TYPES[f"{'f' if node.type.is_float else 'b'}{node.type.bits}"])


def narrow_product(m: Machine, node: Node) -> Value | None:
    """A product and its FPTRUNC would be merged as fma(a, b, +0), which never gives -0."""
    return _product_as_half(m, node.operands[0]) if node.type is Type.F16 else None


def _product_as_half(m: Machine, single: Node) -> Value | None:
    if single.op in (Op.FNEG, Op.FABS):
        half = _product_as_half(m, single.operands[0])
        return None if half is None else half.apply(single.op)
    if not (single.op is Op.FMUL or (single.op is Op.FMA and single.operands[2].op is Op.CONSTANT)):
        return None
    a, b, *addend = (value_of(m, operand) for operand in single.operands)
    # The fence keeps it from becoming a product again. (One on a uniform variable can abort comgr.)
    return a.fma(b, intrinsic("arithmetic.fence.f32", addend[0] if addend else a.like(-0.0))).to(F16)


def subtract_from_zero(m: Machine, node: Node) -> Value | None:
    """0 - x would be folded into its user as a negation, which gives -0 for 0."""
    match node:
        case (
            Node(Op.FSUB, _, (Node(Op.CONSTANT, detail=0), x))
            | Node(Op.FADD, _, (Node(Op.CONSTANT, detail=0), Node(Op.FNEG, _, (x,))))
            | Node(Op.FADD, _, (Node(Op.FNEG, _, (x,)), Node(Op.CONSTANT, detail=0)))
        ):
            return value_of(m, x).eq(0).select(0, -value_of(m, x))
    return None


def choose_compared(literals: Literals, m: Machine, node: Node) -> Value | None:
    """x < c ? x : c would become a minimum, which orders the zeros and obeys the denormal mode."""
    condition, *choices = node.operands
    if condition.op is not Op.FCMP:
        return None
    compared = [value_of(m, operand) for operand in condition.operands]
    for side, (choice, other) in product((0, 1), permutations(choices)):
        x, limit = compared[side], compared[1 - side]
        is_chosen = choice.op is not Op.CONSTANT and origin(choice) is origin(x.node)
        if is_chosen and literals.of(limit.node) and literals.of(other):
            compared[side] = intrinsic(f"canonicalize.{x.type.name}", x)
            holds = compared[0].apply(Op.FCMP, compared[1], type=PRED, detail=condition.detail)
            return holds.select(*(value_of(m, each) for each in choices))
    return None
