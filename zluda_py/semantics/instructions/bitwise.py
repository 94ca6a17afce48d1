"""Logic, shifts and bit fields."""

import operator

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import U32, PtxType
from zluda_py.semantics.value import Value

BITS = "b16 b32 b64"
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}

# For each value of c[1:0], the control word of the generic form that does the same.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@instruction("and|or|xor.type d, a, b", type=f"pred {BITS}")
def logic(opcode: str, a: Value, b: Value) -> Value:
    result: Value = LOGIC[opcode](a, b)
    return result


@instruction("not.type d, a", type=f"pred {BITS}")
def complement(a: Value) -> Value:
    return ~a


@instruction("cnot.type d, a", type=BITS)
def is_zero(a: Value) -> Value:
    return a.eq(0).to(a.type)


def _by_truth_table(table: int, inputs: list[Value], zero: Value) -> Value:
    """The first input picks the upper or the lower half of the table."""
    if not inputs:
        return zero.like(-table)
    half = 1 << (len(inputs) - 1)
    full = (1 << half) - 1
    low, high = table & full, table >> half
    picks, (if_clear, if_set) = inputs[0], (_by_truth_table(part, inputs[1:], zero) for part in (low, high))
    if low == high:
        return if_clear
    if low ^ high == full:
        return picks ^ if_clear
    if low | high in (low, high):
        return (picks & if_set) | if_clear if low < high else (~picks & if_clear) | if_set
    return (picks & if_set) | (~picks & if_clear)


@instruction("lop3.type d, a, b, c, table:imm", type="b32")
def logic_3(a: Value, b: Value, c: Value, table: int) -> Value:
    return _by_truth_table(table & 0xFF, [a, b, c], a.like(0))


@instruction("lop3.op.type d{|p}, a, b, c, table:imm, q:pred", op="or and", type="b32")
def logic_3_with_test(op: str, a: Value, b: Value, c: Value, table: int, q: Value) -> tuple[Value, Value]:
    result = logic_3(a, b, c, table)
    return result, logic(op, result.ne(0), q)


@instruction("shl.type d, a, b:u32", type=BITS)
def shift_left(a: Value, b: Value) -> Value:
    return (b < a.type.bits).select(a << b, 0)


@instruction("shr.type d, a, b:u32", type=f"{BITS} u16 u32 u64 s16 s32 s64")
def shift_right(a: Value, b: Value) -> Value:
    return a >> b.min(a.type.bits - 1) if a.type.signed else (b < a.type.bits).select(a >> b, 0)


@instruction("shf.direction.mode.type d, a, b, c:u32", direction="l r", mode="clamp wrap", type="b32")
def funnel_shift(m: Machine, direction: str, mode: str, a: Value, b: Value, c: Value) -> Value:
    shifted = m.funnel(a, b, c, leftward=direction == "l")
    return (c < 32).select(shifted, a if direction == "l" else b) if mode == "clamp" else shifted


@instruction("popc.type d, a", type="b32 b64")
def count_ones(a: Value) -> Value:
    return a.apply(Op.CTPOP).to(U32)


@instruction("clz.type d, a", type="b32 b64")
def leading_zeros(a: Value) -> Value:
    return a.apply(Op.CTLZ).to(U32)


@instruction("brev.type d, a", type="b32 b64")
def reverse(a: Value) -> Value:
    return a.apply(Op.BITREVERSE)


def lowest_one(a: Value) -> Value:
    """The position of the lowest set bit."""
    return count_ones(~a & (a - 1))


@instruction("bfind{.shiftamt}.type d, a", type="u32 u64 s32 s64")
def find_highest(shiftamt: bool, a: Value) -> Value:
    top = a.type.bits - 1
    if a.type.signed:
        a ^= a >> top
    return a.eq(0).select(-1, leading_zeros(a)) if shiftamt else top - leading_zeros(a)


@instruction("fns.type d, mask, base, offset:s32", type="b32")
def find_nth(m: Machine, mask: Value, base: Value, offset: Value) -> Value:
    downward = offset < 0
    start = downward.select(31 - base, base)
    rest = downward.select(reverse(mask), mask) & (m.u32(-1) << start)
    wanted, position = abs(offset).bits, m.u32(0)
    exists = wanted <= count_ones(rest)
    for width in (16, 8, 4, 2, 1):
        ones = count_ones((rest >> position) & ((1 << width) - 1))
        further = ones < wanted
        wanted, position = further.select(wanted - ones, wanted), further.select(position + width, position)
    found = exists.select(downward.select(31 - position, position), -1)
    return offset.eq(0).select(mask.bit(base).select(base, -1), found)


def _low_ones(length: Value, type: PtxType) -> Value:
    return ~shift_left(length.machine.constant(type, -1), length)


def _field_operands(type: PtxType, start: Value, length: Value) -> tuple[Value, Value]:
    """The manual takes 8 bits of each, but in the 64-bit forms NVIDIA's hardware takes all 32."""
    return (start & 0xFF, length & 0xFF) if type.bits == 32 else (start, length)


def _extend_field(a: Value, length: Value) -> Value:
    field = a & _low_ones(length, a.type)
    if not a.type.signed:
        return field
    sign = shift_left(a.like(1), length - 1)
    return (field ^ sign) - sign


@instruction("bfe.type d, a, b:u32, c:u32", type="u32 u64 s32 s64")
def extract_field(type: PtxType, a: Value, b: Value, c: Value) -> Value:
    start, length = _field_operands(type, b, c)
    return _extend_field(shift_right(a, start), length)


@instruction("bfi.type d, a, b, start:u32, length:u32", type="b32 b64")
def insert_field(type: PtxType, a: Value, b: Value, start: Value, length: Value) -> Value:
    start, length = _field_operands(type, start, length)
    mask = shift_left(_low_ones(length, type), start)
    return ((a << start) & mask) | (b & ~mask)


@instruction("szext.mode.type d, a, b:u32", mode="clamp wrap", type="u32 s32")
def extend(mode: str, a: Value, b: Value) -> Value:
    return _extend_field(a, b if mode == "clamp" else b & 31)


@instruction("bmsk.mode.type d, a, b", mode="clamp wrap", type="b32")
def make_mask(mode: str, a: Value, b: Value) -> Value:
    start, length = (a, b) if mode == "clamp" else (a & 31, b & 31)
    return shift_left(_low_ones(length, U32), start)


@instruction("prmt.type{.mode} d, a, b, c", type="b32", mode=" ".join(_PERMUTATIONS))
def permute(m: Machine, mode: str | None, a: Value, b: Value, c: Value) -> Value:
    if mode:
        first, second, third, fourth = map(c.like, _PERMUTATIONS[mode])
        c = c.bit(1).select(c.bit(0).select(fourth, third), c.bit(0).select(second, first))
    return m.permute(a, b, c & 0x7777 if mode else c)
