"""Chooses AMD's instructions for the arithmetic and the shuffles of a kernel in SSA form."""

from functools import partial

from zluda_py.amdgpu_backend.arithmetic import HALVES
from zluda_py.amdgpu_backend.late import Rule, expand_late, rewrite
from zluda_py.amdgpu_backend.literals import Literals
from zluda_py.amdgpu_backend.machine import AmdMachine
from zluda_py.amdgpu_backend.native import Native, intrinsic
from zluda_py.amdgpu_backend.shuffles import Shuffler
from zluda_py.amdgpu_backend.subnormals import settle_subnormals
from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Type
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import F16, PRED, TYPES, U16, U32
from zluda_py.semantics.value import Value

_TO_INTEGER = (Op.FPTOSI, Op.FPTOUI)


def select_instructions(kernel: Kernel, machine: AmdMachine) -> None:
    rewrite(kernel, machine, {Op.INTRINSIC: expand_late})
    settle_subnormals(kernel)
    shuffler = Shuffler(kernel, machine.processor)
    rules: dict[Op, Rule] = {Op.SHUFFLE: shuffler.replace, Op.OR: _pair_of_halves, Op.FPTRUNC: _to_half}
    if any(node.op in _TO_INTEGER for node in kernel.nodes()):
        rules |= dict.fromkeys(_TO_INTEGER, partial(_to_word, Literals(kernel)))
    rewrite(kernel, machine, rules)


def _float(m: Machine, node: Node) -> Value:
    return Value(m, node, TYPES[f"f{node.type.bits}"])


def _fenced(x: Value) -> Value:
    """LLVM does not merge what comes before it with what comes after, but constants pass."""
    return intrinsic(f"arithmetic.fence.{x.type.name}", x)


def _to_word(literals: Literals, m: Machine, node: Node) -> Value | None:
    """The instructions saturate, and give 0 for NaN. To LLVM that is undefined, if it sees the number."""
    if node.type is not Type.I32 or literals.of(node):
        return None
    x = _float(m, node.operands[0])
    (bare,) = Native(node.op.name.lower(), "i32", (x.type.ir.llvm,)).apply(m, Type.I32, _fenced(x).node)
    is_seen = intrinsic(f"is.constant.{x.type.name}", x, type=PRED)
    return is_seen.select(x.apply(node.op, type=U32), Value(m, bare, U32))


def _to_half(m: Machine, node: Node) -> Value | None:
    """LLVM would merge it with a product as fma(a, b, +0), which never gives -0."""
    source = node.operands[0]
    while source.op in (Op.FNEG, Op.FABS):
        source = source.operands[0]
    is_product = source.op in (Op.FMUL, Op.FDIV) or (
        source.op is Op.FMA and source.operands[2].op is Op.CONSTANT
    )
    is_at_risk = node.type is Type.F16 and is_product
    return _fenced(_float(m, node.operands[0])).to(F16) if is_at_risk else None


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
