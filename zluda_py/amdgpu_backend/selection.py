"""Chooses AMD's instructions for the arithmetic and the shuffles of a kernel in SSA form."""

from functools import partial

from zluda_py.amdgpu_backend.arithmetic import HALVES
from zluda_py.amdgpu_backend.float_errata import choose_compared, narrow_product, subtract_from_zero, value_of
from zluda_py.amdgpu_backend.literals import Literals
from zluda_py.amdgpu_backend.machine import AmdMachine
from zluda_py.amdgpu_backend.native import Native, intrinsic
from zluda_py.amdgpu_backend.shuffles import Shuffler
from zluda_py.amdgpu_backend.subnormals import settle_subnormals
from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Type
from zluda_py.lowering.late import Rule, expand_late, rewrite
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import F16, F32, PRED, U16, U32
from zluda_py.semantics.value import Value

_TO_WHOLE = (Op.FTRUNC, Op.ROUNDEVEN, Op.FLOOR, Op.CEIL)


def select_instructions(kernel: Kernel, machine: AmdMachine) -> None:
    rewrite(kernel, machine, {Op.INTRINSIC: expand_late})
    settle_subnormals(kernel)
    literals = Literals(kernel)
    rules: dict[Op, Rule] = {
        Op.SHUFFLE: Shuffler(kernel, machine.processor).replace,
        Op.OR: _pair_of_halves,
        Op.FPTOSI: partial(_to_word, literals),
        Op.FPTOUI: partial(_to_word, literals),
        Op.FPTRUNC: narrow_product,
        Op.FADD: partial(_sum, literals),
        Op.FMUL: partial(_mixed, literals),
        Op.FSUB: subtract_from_zero,
        Op.SELECT: partial(choose_compared, literals),
    }
    rewrite(kernel, machine, rules)


def _to_word(literals: Literals, m: Machine, node: Node) -> Value | None:
    """The instructions saturate, and give 0 for NaN. To LLVM that is undefined, if it sees the number."""
    source = node.operands[0]
    while source.op in _TO_WHOLE:
        source = source.operands[0]
    # Of these it knows the range: it would take a half to be finite, and drop a clamp to 16 bits.
    if node.type is not Type.I32 or literals.of(node) or source.op in (Op.SITOFP, Op.UITOFP, Op.FPEXT):
        return None
    x = value_of(m, node.operands[0])
    (bare,) = Native(node.op.name.lower(), "i32", (x.type.ir.llvm,)).apply(m, Type.I32, x.node)
    is_seen = intrinsic(f"is.constant.{x.type.name}", x, type=PRED)
    return is_seen.select(x.apply(node.op, type=U32), Value(m, bare, U32))


def _sum(literals: Literals, m: Machine, node: Node) -> Value | None:
    guarded = subtract_from_zero(m, node)
    return _mixed(literals, m, node) if guarded is None else guarded


def _mixed(literals: Literals, m: Machine, node: Node) -> Value | None:
    """A sum or a product as an fma, which alone can widen a half on its way in."""
    if node.type is not Type.F32 or literals.of(node):
        return None
    a, b = (value_of(m, operand) for operand in node.operands)
    for half, other in ((a, b), (b, a)):
        if half.node.op is Op.FPEXT and len(literals.users[half.node]) == 1:
            # LLVM would undo this if it knew the constant, and it learns the size of LDS only at the end.
            zero = m.pure(Op.INTRINSIC, U32, detail="llvm.amdgcn.groupstaticsize") >> 24
            neutral = (zero | half.like(1.0 if node.op is Op.FADD else -0.0).bits).view(F32)
            return half.fma(neutral, other) if node.op is Op.FADD else half.fma(other, neutral)
    return None


def _pair_of_halves(m: Machine, node: Node) -> Value | None:
    """As a vector, whose packing LLVM can leave to the instructions that make or use it."""
    match node.operands:
        case (
            Node(Op.ZEXT, Type.I32, (low,)),
            Node(Op.SHL, _, (Node(Op.ZEXT, _, (high,)), Node(Op.CONSTANT, detail=16))),
        ) if low.type is high.type is Type.I16 and Op.BITCAST in (low.op, high.op):
            halves = (Value(m, half, U16).view(F16).node for half in (low, high))
            return Value(m, Native("pack", HALVES, (HALVES,)).apply(m, Type.I32, *halves)[0], U32)
    return None
