"""The helpers for atomics. Each lane's operands are in the buffer, and its result replaces them.

Only global memory is contended: all the threads that can reach a block's other memory run on one core.
"""

from zluda_py.cpu_backend.helpers import ADDRESSES, VALUES, each_lane, lane_slot
from zluda_py.cpu_backend.rows import PointerOf
from zluda_py.cpu_backend.vectors import VectorBuilder, i32
from zluda_py.kernel_ir.nodes import WARP_SIZE, Access, Type
from zluda_py.llvm_ir import Operand

_KEEPS_OLD = {"min": "slt", "max": "sgt", "umin": "ult", "umax": "ugt"}


def update(
    code: VectorBuilder, access: Access, type: Type, contended: bool, pointer: Operand, lane: Operand
) -> None:
    operands = _operands(code, access, type, lane)
    if not contended:
        old = _update_plainly(code, access, pointer, operands)
    elif access.operation == "cmpxchg":
        old = _compare_and_swap(code, access, pointer, *operands)
    else:
        old = code.emit(type.llvm, f"atomicrmw {access.operation} {pointer}, {operands[0]} {access.ordering}")
    code.store(old, lane_slot(code, VALUES, type, lane))


def tally(code: VectorBuilder, access: Access, type: Type, pointer_of: PointerOf, is_alike: bool) -> None:
    """A whole warp's updates of its block's memory, where nobody wants the old values."""
    first = _operands(code, access, type, i32(0))
    for lane in range(WARP_SIZE):
        operands = first if is_alike else _operands(code, access, type, i32(lane))
        _update_plainly(code, access, pointer_of(lane), operands)


def update_one_address(
    code: VectorBuilder, access: Access, type: Type, contended: bool, pointer: Operand, mask: Operand
) -> None:
    """The lanes take turns on a private copy, which then replaces the original in one step."""
    integer = f"i{type.bits}"
    copy = code.emit("ptr", f"alloca {integer}")
    code.jump("attempt")
    code.start_block("attempt")
    original = code.emit(integer, f"load atomic {integer}, {pointer} monotonic, align {type.bits // 8}")
    code.store(original, copy)
    with each_lane(code, mask) as lane:
        old = _update_plainly(code, access, copy, _operands(code, access, type, lane))
        # Another attempt would need the operands, so the results wait in the spare buffer.
        code.store(old, lane_slot(code, ADDRESSES, type, lane))
    updated = code.load(integer, copy)
    if contended:
        found = _compare_and_swap(code, access, pointer, original, updated)
        code.branch(code.compare("eq", found, original), "done", "attempt")
        code.start_block("done")
    else:
        code.store(updated, pointer)
    with each_lane(code, mask) as lane:
        result = code.load(integer, lane_slot(code, ADDRESSES, type, lane))
        code.store(result, lane_slot(code, VALUES, type, lane))


def _operands(code: VectorBuilder, access: Access, type: Type, lane: Operand) -> list[Operand]:
    count = 2 if access.operation == "cmpxchg" else 1
    return [code.load(type.llvm, lane_slot(code, VALUES, type, lane, index)) for index in range(count)]


def _compare_and_swap(
    code: VectorBuilder, access: Access, pointer: Operand, expected: Operand, new: Operand
) -> Operand:
    on_failure = {"release": "monotonic", "acq_rel": "acquire"}.get(str(access.ordering), access.ordering)
    pair = code.emit(
        f"{{{new.type}, i1}}", f"cmpxchg {pointer}, {expected}, {new} {access.ordering} {on_failure}"
    )
    return code.emit(new.type, f"extractvalue {pair}, 0")


def _update_plainly(
    code: VectorBuilder, access: Access, pointer: Operand, operands: list[Operand]
) -> Operand:
    old = code.load(operands[0].type, pointer)
    code.store(_combined(code, str(access.operation), old, *operands), pointer)
    return old


def _combined(code: VectorBuilder, operation: str, old: Operand, value: Operand, *rest: Operand) -> Operand:
    match operation:
        case "xchg":
            return value
        case "cmpxchg":
            return code.select(code.compare("eq", old, value), rest[0], old)
        case "uinc_wrap":
            return code.select(
                code.compare("uge", old, value), Operand(old.type, "0"), code.binary("add", old, 1)
            )
        case "udec_wrap":
            lower = code.binary("sub", old, 1)
            return code.select(code.compare("uge", lower, value), value, lower)
    if operation in _KEEPS_OLD:
        return code.select(code.compare(_KEEPS_OLD[operation], old, value), old, value)
    return code.binary(operation, old, value)
