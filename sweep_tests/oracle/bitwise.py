"""Logic, shifts and bit fields, mostly one bit at a time."""

import re
from collections.abc import Callable

import numpy as np

from sweep_tests.formats import Column, is_signed, join, split, width
from sweep_tests.forms import Form
from sweep_tests.oracle.integer import numbers
from sweep_tests.oracle.rules import rule

LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}

# Which of the eight bytes goes to a place, given the selector.
_PERMUTATIONS: dict[str, Callable[[Column, int], Column]] = {
    "f4e": lambda selector, place: selector + place,
    "b4e": lambda selector, place: (selector - place) % 8,
    "rc8": lambda selector, place: selector,
    "ecl": np.maximum,
    "ecr": np.minimum,
    "rc16": lambda selector, place: selector % 2 * 2 + place % 2,
}


@rule("and or xor")
def logic(form: Form, a: Column, b: Column) -> Column:
    return LOGIC[form.opcode](a, b)


@rule("not cnot")
def negate(form: Form, a: Column) -> Column:
    return ~a if form.opcode == "not" else np.equal(a, 0)


@rule("lop3")
def look_up(form: Form, a: Column, b: Column, c: Column, r: Column | None = None) -> Column | list[Column]:
    table = int(re.findall(r"\d+", form.operands)[0])
    rows = zip(*(split(x, 1, 32) for x in (a, b, c)), strict=True)
    result = join([table >> (4 * x + 2 * y + z) for x, y, z in rows], 1)
    return result if r is None else [result, LOGIC[form.modifiers[0]](result != 0, r)]


@rule("shl shr")
def shift(form: Form, a: Column, b: Column) -> Column:
    x, count = numbers(a, form.types[0]), np.minimum(b, width(form.types[0])).astype(object)
    return x << count if form.opcode == "shl" else x >> count


def limited_count(form: Form, count: Column) -> Column:
    return np.minimum(count, 32) if "clamp" in form else count % 32


@rule("shf")
def funnel_shift(form: Form, a: Column, b: Column, c: Column) -> Column:
    count = limited_count(form, c)
    return join([a, b], 32) >> (32 - count if "l" in form else count)


@rule("popc")
def count_ones(form: Form, a: Column) -> Column:
    return np.sum(split(a, 1, width(form.types[0])), axis=0)


@rule("brev")
def reverse(form: Form, a: Column) -> Column:
    return join(split(a, 1, width(form.types[0]))[::-1], 1)


@rule("clz bfind")
def find_highest(form: Form, a: Column) -> Column:
    length = np.array([max(x, ~x).bit_length() for x in numbers(a, form.types[0])])
    above = width(form.types[0]) - length
    if form.opcode == "clz":
        return above
    return np.where(length == 0, -1, above if "shiftamt" in form else length - 1)


@rule("fns")
def find_nth(form: Form, masks: Column, bases: Column, offsets: Column) -> Column:
    def find(mask: int, base: int, offset: int) -> int:
        searched = range(base, 32) if offset > 0 else range(base, -1, -1) if offset < 0 else [base]
        found = [position for position in searched if mask >> position & 1]
        return next(iter(found[max(abs(offset) - 1, 0) :]), -1)

    return np.array(list(map(find, masks.tolist(), (bases % 32).tolist(), numbers(offsets, "s32"))))


def _field_limits(form: Form, *operands: Column) -> list[Column]:
    """In the 64-bit forms NVIDIA's hardware is reported to take more than the manual's 8 bits."""
    return [x % 256 if width(form.types[0]) == 32 else x for x in operands]


def _extract(type: str, a: Column, start: Column | int, length: Column) -> Column:
    top = width(type) - 1
    fill = a >> np.minimum(start + length - 1, top) & (length != 0) & is_signed(type)
    return join(
        [np.where((i < length) & (start + i <= top), a >> (start + i), fill) for i in range(top + 1)], 1
    )


@rule("bfe")
def extract_field(form: Form, a: Column, b: Column, c: Column) -> Column:
    return _extract(form.types[0], a, *_field_limits(form, b, c))


@rule("szext")
def extend_field(form: Form, a: Column, b: Column) -> Column:
    return _extract(form.types[0], a, 0, limited_count(form, b))


def _mask(bits: int, start: Column, length: Column) -> Column:
    return join([(start <= i) & (i < start + length) for i in range(bits)], 1)


@rule("bfi")
def insert_field(form: Form, a: Column, b: Column, c: Column, e: Column) -> Column:
    start, length = _field_limits(form, c, e)
    mask = _mask(width(form.types[0]), start, length)
    return a << start & mask | b & ~mask


@rule("bmsk")
def make_mask(form: Form, a: Column, b: Column) -> Column:
    return _mask(32, limited_count(form, a), limited_count(form, b))


@rule("prmt")
def permute(form: Form, a: Column, b: Column, c: Column) -> Column:
    mode = _PERMUTATIONS.get(form.modifiers[-1])
    controls = [mode(c % 4, place) for place in range(4)] if mode else split(c, 4, 4)
    picked = [(join([a, b], 32) >> control % 8 * 8 & 0xFF, control >= 8) for control in controls]
    return join([np.where(sign_only, (byte >> 7) * 0xFF, byte) for byte, sign_only in picked], 8)


@rule("mov")
def move(form: Form, *parts: Column) -> list[Column]:
    bits, count = width(form.types[0]), len(form.destinations)
    return split(join(parts, bits // len(parts)), bits // count, count)
