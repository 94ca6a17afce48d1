"""Integer arithmetic, with and without the carry flag."""

from zluda_py.semantics.formats import elementwise
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import PRED, S32, S64, U32, U64, PtxType
from zluda_py.semantics.value import Value

SIGNED = "s16 s32 s64"
INTEGERS = f"u16 u32 u64 {SIGNED}"
WORDS = "u32 s32"
CARRYING = f"{WORDS} u64 s64"


def _saturating_sum(a: Value, b: Value) -> Value:
    return (a.to(S64) + b.to(S64)).clamp(S32.lowest, S32.highest).to(S32)


@instruction("add.type d, a, b", type=f"{INTEGERS} u16x2 s16x2")
def add(a: Value, b: Value) -> Value:
    return elementwise(Value.__add__, a, b)


@instruction("sub.type d, a, b", type=INTEGERS)
def subtract(a: Value, b: Value) -> Value:
    return a - b


@instruction("add|sub.sat.type d, a, b", type="s32")
def add_saturating(opcode: str, a: Value, b: Value) -> Value:
    return _saturating_sum(a, b if opcode == "add" else -b.to(S64))


def _high_product(a: Value, b: Value) -> Value:
    if a.type.bits < 64:
        return (a.to(a.type.wide) * b.to(a.type.wide)).field(a.type.bits, a.type)
    (a_low, a_high), (b_low, b_high) = ([half.to(U64) for half in x.split(U32)] for x in (a, b))
    middle = a_high * b_low + ((a_low * b_low) >> 32)
    high = a_high * b_high + (middle >> 32) + ((a_low * b_high + (middle & U32.highest)) >> 32)
    return high - ((a >> 63) & b) - ((b >> 63) & a) if a.type.signed else high


@instruction("mul.mode.type d, a, b", mode="lo hi", type=INTEGERS)
@instruction("mul.mode.type d, a, b", mode="wide", type=f"u16 s16 {WORDS}")
def multiply(mode: str, a: Value, b: Value) -> Value:
    if mode == "wide":
        return a.to(a.type.wide) * b.to(a.type.wide)
    return a * b if mode == "lo" else _high_product(a, b)


@instruction("mul24.mode.type d, a, b", mode="lo hi", type=WORDS)
def multiply_24(mode: str, a: Value, b: Value) -> Value:
    a, b = ((x << 8) >> 8 for x in (a, b))
    return a * b if mode == "lo" else multiply("wide", a, b).field(16, a.type)


@instruction("mad.mode.type d, a, b, c", mode="lo hi", type=INTEGERS)
@instruction("mad.mode.type d, a, b, c:wide", mode="wide", type=f"u16 s16 {WORDS}")
@instruction("mad24.mode.type d, a, b, c", mode="lo hi", type=WORDS)
@instruction("mad|mad24.mode.sat.type d, a, b, c", mode="hi", type="s32")
def multiply_add(opcode: str, mode: str, a: Value, b: Value, c: Value, sat: bool = False) -> Value:
    product = multiply(mode, a, b) if opcode == "mad" else multiply_24(mode, a, b)
    return _saturating_sum(product, c) if sat else product + c


@instruction("sad.type d, a, b, c", type=INTEGERS)
def add_absolute_difference(a: Value, b: Value, c: Value) -> Value:
    return a.max(b) - a.min(b) + c


@instruction("div.type d, a, b", type=INTEGERS)
def divide(a: Value, b: Value) -> Value:
    return a // b


@instruction("rem.type d, a, b", type=INTEGERS)
def remainder(a: Value, b: Value) -> Value:
    return a % b


@instruction("abs|neg.type d, a", type=SIGNED)
def change_sign(opcode: str, a: Value) -> Value:
    return abs(a) if opcode == "abs" else -a


@instruction("min|max.type d, a, b", type="u16 u32 u64 s16 s64 u16x2")
@instruction("min|max{.relu}.type d, a, b", type="s32 s16x2")
def extreme(opcode: str, a: Value, b: Value, relu: bool = False) -> Value:
    def choose(a: Value, b: Value) -> Value:
        chosen = a.min(b) if opcode == "min" else a.max(b)
        return chosen.max(0) if relu else chosen

    return elementwise(choose, a, b)


@instruction("dp4a.atype.btype d, a:b32, b:b32, c:u32", atype=WORDS, btype=WORDS)
def dot_4(m: Machine, atype: PtxType, btype: PtxType, a: Value, b: Value, c: Value) -> Value:
    return m.byte_product(a.view(atype), b.view(btype), c)


@instruction("dp2a.mode.atype.btype d, a:b32, b:b32, c:u32", mode="lo hi", atype=WORDS, btype=WORDS)
def dot_2(m: Machine, mode: str, atype: PtxType, btype: PtxType, a: Value, b: Value, c: Value) -> Value:
    return m.short_product(a.view(atype), b.view(btype), 0 if mode == "lo" else 2, c)


def _add_with_carry(m: Machine, a: Value, b: Value, carry: Value, keep_carry: bool, sat: bool) -> Value:
    if sat:
        return _saturating_sum(a, b.to(S64) + carry.to(S64))
    partial = a.bits + b
    total = partial + carry.to(partial.type)
    if keep_carry:
        m.carry.set((partial < a) | (total < partial))
    return total


@instruction("add|sub.cc.type d, a, b", type=CARRYING)
@instruction("addc|subc{.cc}.type d, a, b", type=CARRYING)
@instruction("addc|subc.type d, a, b", type="u16 s16")
@instruction("addc|subc.sat.type d, a, b", type="s32")
def add_in_chain(m: Machine, opcode: str, a: Value, b: Value, cc: bool = False, sat: bool = False) -> Value:
    """NVIDIA's hardware subtracts by adding the complement, so after a borrow the flag is clear."""
    subtracts = opcode.startswith("sub")
    carry = m.carry.get() if opcode.endswith("c") else m.constant(PRED, subtracts)
    return _add_with_carry(m, a, ~b if subtracts else b, carry, cc, sat)


@instruction("mad.mode.cc.type d, a, b, c", mode="lo hi", type=CARRYING)
@instruction("madc.mode{.cc}.type d, a, b, c", mode="lo hi", type=CARRYING)
@instruction("madc.mode.type d, a, b, c", mode="lo hi", type="u16 s16")
@instruction("madc.mode.sat.type d, a, b, c", mode="hi", type="s32")
def multiply_add_in_chain(
    m: Machine, opcode: str, mode: str, a: Value, b: Value, c: Value, cc: bool = False, sat: bool = False
) -> Value:
    carry = m.carry.get() if opcode == "madc" else m.constant(PRED, 0)
    return _add_with_carry(m, multiply(mode, a, b), c, carry, cc, sat)
