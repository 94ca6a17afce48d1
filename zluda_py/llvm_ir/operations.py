"""The arithmetic of the kernel IR as LLVM instructions, on scalars or on vectors."""

from collections.abc import Sequence

from zluda_py.kernel_ir.nodes import Node, Op, Type
from zluda_py.llvm_ir.builder import FunctionBuilder, Operand, literal, type_name


def _named(*ops: Op) -> dict[Op, str]:
    return {op: op.name.lower() for op in ops}


_BINARY = _named(
    *(Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM, Op.SREM),
    *(Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR, Op.ASHR),
    *(Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV),
)
_CASTS = _named(Op.ZEXT, Op.SEXT, Op.TRUNC, Op.BITCAST, Op.FPEXT, Op.FPTRUNC, Op.SITOFP, Op.UITOFP)
_INTRINSICS = _named(
    *(Op.UMIN, Op.UMAX, Op.SMIN, Op.SMAX, Op.CTPOP, Op.BITREVERSE),
    *(Op.FMA, Op.SQRT, Op.FABS, Op.FLOOR, Op.CEIL, Op.ROUNDEVEN),
) | {Op.FTRUNC: "trunc"}
_SMALLEST_NORMAL = {
    Type.F32: "0x3810000000000000",
    Type.F64: "0x0010000000000000",
}  # each spelled as a double


def overload(type: Type, lanes: int | None = None) -> str:
    """The suffix that selects an intrinsic for a type."""
    return f"{f'v{lanes}' if lanes else ''}{'f' if type.is_float else 'i'}{type.bits}"


def emit_pure(
    function: FunctionBuilder, node: Node, operands: Sequence[Operand], lanes: int | None = None
) -> Operand:
    """Covers ADD to FPTOUI, except FMIN and FMAX, for which LLVM has nothing that suits every target."""
    op, result = node.op, type_name(node.type, lanes)
    if op in _BINARY:
        return function.emit(result, f"{_BINARY[op]} {operands[0]}, {operands[1].text}")
    if op in _CASTS:
        return function.cast(_CASTS[op], operands[0], result)
    suffix = overload(node.type, lanes)
    if op in _INTRINSICS:
        return function.call(result, f"llvm.{_INTRINSICS[op]}.{suffix}", *operands)
    match op:
        case Op.ICMP | Op.FCMP:
            return function.emit(result, f"{op.name.lower()} {node.detail} {operands[0]}, {operands[1].text}")
        case Op.SELECT:
            return function.emit(result, "select " + ", ".join(map(str, operands)))
        case Op.FNEG:
            return function.emit(result, f"fneg {operands[0]}")
        case Op.FLUSH:
            smallest = _SMALLEST_NORMAL[node.type]
            magnitude = function.call(result, f"llvm.fabs.{suffix}", operands[0])
            limit = f"splat ({node.type.llvm} {smallest})" if lanes else smallest
            is_tiny = function.emit(type_name(Type.I1, lanes), f"fcmp olt {magnitude}, {limit}")
            zero = function.call(
                result, f"llvm.copysign.{suffix}", Operand(result, "zeroinitializer"), operands[0]
            )
            return function.emit(result, f"select {is_tiny}, {zero}, {operands[0]}")
        case Op.CTLZ:
            return function.call(result, f"llvm.ctlz.{suffix}", operands[0], literal(Type.I1, 0))
        case Op.FPTOSI | Op.FPTOUI:
            source = overload(node.operands[0].type, lanes)
            return function.call(result, f"llvm.{op.name.lower()}.sat.{suffix}.{source}", operands[0])
    raise AssertionError(f"{op.name} is not common to all targets")
