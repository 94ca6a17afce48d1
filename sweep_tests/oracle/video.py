"""The video instructions."""

import re
from collections.abc import Callable

import numpy as np

from sweep_tests.formats import Column, extend, is_signed, join, limits, ones, split
from sweep_tests.forms import Form
from sweep_tests.oracle.bitwise import limited_count
from sweep_tests.oracle.comparison import compare
from sweep_tests.oracle.rules import rule

_PART_BITS = {"b": 8, "h": 16, "w": 32}
_OPERATIONS: dict[str, Callable[[Column, Column], Column]] = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "absdiff": lambda x, y: abs(x - y),
    "avrg": lambda x, y: (x + y + (x + y >= 0)) >> 1,
}


def _selector(form: Form, name: str, default: str = "w0") -> tuple[int, list[int]]:
    """The width of the parts that an operand selects, and their numbers, that of the lowest lane first."""
    selector = next(iter(re.findall(rf"\b{name}\.(\w+)", form.operands)), default)
    return _PART_BITS[selector[0]], [int(digit) for digit in reversed(selector[1:])]


def _selected(form: Form, name: str, word: Column, default: str = "w0") -> list[Column]:
    bits, parts = _selector(form, name, default)
    signed = is_signed(form.types[-2 if name == "a" else -1])
    return [extend(word >> bits * part, bits, signed) for part in parts]


def _operate(form: Form, x: Column, y: Column, bits: int) -> Column:
    operation = form.opcode[1:].rstrip("24")
    if operation == "set":
        return compare(form, x, y).astype(np.int64)
    if operation == "shl":
        result = extend(x << limited_count(form, y), 34, signed=True)  # the width of the intermediate result
    elif operation == "shr":
        result = x >> limited_count(form, y)
    else:
        result = _OPERATIONS[operation](x, y)
    return result.clip(*limits(f"{form.types[0][0]}{bits}")) if "sat" in form else result


def _merge(c: Column, value: Column, bits: int, part: int) -> Column:
    parts = split(c, bits, 32 // bits)
    parts[part] = value
    return join(parts, bits)


@rule("vadd vsub vabsdiff vmin vmax vshl vshr vset")
def scalar(form: Form, a: Column, b: Column, c: Column | None = None) -> Column:
    bits, (part,) = _selector(form, "d")
    result = _operate(form, _selected(form, "a", a)[0], _selected(form, "b", b)[0], bits)
    if c is None:
        return result
    if second := form.choice("add min max"):
        third = extend(c, 32, form.opcode != "vset" and is_signed(form.types[0]))
        return _OPERATIONS[second](result, third)
    return _merge(c, result, bits, part)


@rule("vmad")
def multiply_add(form: Form, a: Column, b: Column, c: Column) -> Column:
    negates_product = ("-a" in form.operands) != ("-b" in form.operands)
    negates_c = "-c" in form.operands
    signed = "s32" in form.types[1:] or negates_product or negates_c
    product = _selected(form, "a", a)[0].astype(object) * _selected(form, "b", b)[0]
    addend = extend(c, 32, signed)
    total = (-product if negates_product else product) + (-addend if negates_c else addend) + ("po" in form)
    total >>= int(form.choice("shr7 shr15", "shr0")[3:])
    return total.clip(*limits("s32" if signed else "u32")) if "sat" in form else total


@rule(" ".join(f"v{operation}{count}" for operation in (*_OPERATIONS, "set") for count in (2, 4)))
def lanewise(form: Form, a: Column, b: Column, c: Column) -> Column:
    from_a, from_b = ("h10", "h32") if form.opcode.endswith("2") else ("b3210", "b7654")
    both = join([a, b], 32)
    left, right = _selected(form, "a", both, from_a), _selected(form, "b", both, from_b)
    bits, written = _selector(form, "d", from_a)
    for lane in written:
        result = _operate(form, left[lane], right[lane], bits)
        c = (c.astype(np.int64) + result) & ones(32) if "add" in form else _merge(c, result, bits, lane)
    return c
