"""Chooses how a kernel treats f32 subnormals, and drops the flushes that the hardware then does.

A kernel runs in the flushing mode if no operation of it could tell. LLVM does not keep to that mode when it
works an operation out itself, or reduces it to one of its operands, so a flush stays wherever it might.
"""

from zluda_py.amdgpu_backend.literals import Literal, Literals, carried
from zluda_py.amdgpu_backend.magnitudes import is_large, is_subnormal_constant, unflushed
from zluda_py.kernel_ir.folding import is_never_subnormal
from zluda_py.kernel_ir.graph import substitute
from zluda_py.kernel_ir.nodes import PURE, Kernel, Node, Op, Space, Type
from zluda_py.lowering.passes.simplify import remove_dead_code

EITHER_MODE = "either mode"  # the detail of an operation that is good enough with or without flushes

_ALWAYS_FLUSHING = frozenset(f"llvm.amdgcn.{name}.f32" for name in ("exp2", "log", "rcp", "rsq", "sqrt"))
_KEEPING = frozenset(("llvm.exp2.f32", "llvm.log2.f32"))
_ONE_INSTRUCTION = frozenset((Op.FADD, Op.FMUL, Op.FMA))
_ROUNDING = _ONE_INSTRUCTION | {Op.FSUB, Op.FDIV, Op.FPTRUNC}
_FLUSHING_OPERANDS = _ONE_INSTRUCTION | {Op.FSUB, Op.FCMP, Op.FMIN, Op.FMAX, Op.FLOOR, Op.CEIL}
_SENSITIVE = _FLUSHING_OPERANDS | {Op.FDIV, Op.SQRT, Op.FPEXT}
_ROUNDING_TO_ZERO = frozenset((Op.FPTRUNC, Op.FPTOSI, Op.FPTOUI, Op.FTRUNC, Op.ROUNDEVEN))
_MOVING = frozenset((Op.PHI, Op.SELECT, Op.BITCAST, Op.FNEG, Op.FABS, Op.SHUFFLE, Op.FMIN, Op.FMAX))


def settle_subnormals(kernel: Kernel) -> None:
    flushes = [node for node in kernel.nodes() if node.op is Op.FLUSH and node.type is Type.F32]
    if not flushes:
        return
    facts = _Facts(kernel)
    kernel.flushes_subnormals = not any(map(facts.needs_subnormals, kernel.nodes()))
    needless = {
        flush: flush.operands[0]
        for flush in flushes
        if facts.is_normal(flush.operands[0])
        or (kernel.flushes_subnormals and facts.obeys_mode(flush.operands[0]))
    }
    for node in kernel.nodes():
        if _is_blind(node) or (kernel.flushes_subnormals and node.op in _FLUSHING_OPERANDS):
            node.operands = tuple([facts.bare(operand, node) for operand in node.operands])
    substitute(kernel, needless)
    remove_dead_code(kernel)
    if kernel.flushes_subnormals:
        for flush in flushes:  # LLVM drops this too, after an instruction that it has not reduced
            flush.op, flush.detail = Op.INTRINSIC, "llvm.canonicalize.f32"


def float_attributes(kernel: Kernel) -> dict[str, str]:
    # With the IEEE bit set, a signalling NaN wins a minimum, and each operand costs an instruction to quiet.
    return {
        "amdgpu-ieee": "false",
        "denormal-fp-math-f32": "preserve-sign,preserve-sign" if kernel.flushes_subnormals else "ieee,ieee",
    }


def _is_blind(node: Node) -> bool:
    """Whether a subnormal f32 operand gives what a zero would, in either mode."""
    if node.op is Op.INTRINSIC:
        return node.detail in _ALWAYS_FLUSHING or node.detail in ("llvm.sin.f32", "llvm.cos.f32")
    if node.op is Op.FCMP:
        return node.detail in ("ord", "uno") or any(map(is_large, node.operands))
    if node.op is Op.FADD:
        return any(map(is_large, node.operands))
    return node.op in _ROUNDING_TO_ZERO


class _Facts:
    def __init__(self, kernel: Kernel) -> None:
        literals = Literals(kernel)
        self._users, self._literal = literals.users, literals.of
        self._normal = {
            node
            for node in kernel.nodes()
            if node.type.bits == 32 and (node.op in _MOVING or self._makes_normal(node))
        }
        self._drop_movers_of_subnormals()

    def is_normal(self, node: Node) -> bool:
        """Or zero, infinite or NaN."""
        return not is_subnormal_constant(node) if node.op is Op.CONSTANT else node in self._normal

    def needs_subnormals(self, node: Node) -> bool:
        if node.op is Op.ATOMIC:  # PTX flushes in global memory
            return node.type is Type.F32 and node.detail.space is not Space.GLOBAL
        if node.op not in PURE or node.detail is EITHER_MODE:
            return False
        is_keeping = node.op is Op.INTRINSIC and node.detail in _KEEPING
        reads = (is_keeping or node.op in _SENSITIVE) and not _is_blind(node)
        if reads and any(each.type is Type.F32 and not self.is_normal(each) for each in node.operands):
            return True
        if (is_keeping or node.op in _ROUNDING) and node.type is Type.F32 and not self.is_normal(node):
            return not all(user.op is Op.FLUSH or _is_blind(user) for user in self._users[node])
        return False

    def obeys_mode(self, node: Node) -> bool:
        """Whether it surely reaches the hardware as an instruction that flushes its result."""
        return (
            node.op in _ONE_INSTRUCTION
            and not self._literal(node)
            and not any(self._literal(operand) & Literal.NEUTRAL for operand in node.operands)
        )

    def bare(self, operand: Node, user: Node) -> Node:
        """Without its flush, for a user whose instruction has no need of one."""
        value = unflushed(operand)
        if user.op in (Op.FMIN, Op.FMAX) and self._may_vanish(user):
            return operand
        is_folded = self._literal(user) and self._literal(value) & Literal.SUBNORMAL
        return operand if is_folded or value.type is not Type.F32 else value

    def _may_vanish(self, extreme: Node) -> bool:
        """Whether LLVM may reduce a minimum or a maximum, whose result has no flush, to an operand."""
        first, second = extreme.operands
        return first is second or bool((self._literal(first) | self._literal(second)) & Literal.NAN)

    def _makes_normal(self, node: Node) -> bool:
        if node.op is Op.INTRINSIC:
            return node.detail in _ALWAYS_FLUSHING and not self._literal(node)
        if node.op is Op.FADD:
            return _is_blind(node)
        return is_large(node) or (node.type is Type.F32 and is_never_subnormal(node))

    def _drop_movers_of_subnormals(self) -> None:
        pending = list(self._normal)
        while pending:
            node = pending.pop()
            if node.op in _MOVING and node in self._normal and not all(map(self.is_normal, carried(node))):
                self._normal.remove(node)
                pending += self._users[node]
