"""Integer arithmetic, in integers that cannot overflow.

The carry flag is as `add.cc` sets it and `addc` reads it. On NVIDIA's hardware a borrow is then a clear flag.
"""

import numpy as np

from sweep_tests.formats import Column, element, extend, is_signed, join, lanes, limits, ones, split, width
from sweep_tests.forms import Form
from sweep_tests.oracle.rules import rule


def numbers(column: Column, type: str) -> Column:
    return extend(column, width(type), is_signed(type)).astype(object)


def _finish(form: Form, total: Column, carry_in: Column | None) -> Column | list[Column]:
    result = total.clip(*limits("s32")) if "sat" in form else total
    if carry_in is None:
        return result
    carries = total >= 0 if form.opcode.startswith("sub") else total >> width(form.types[0]) != 0
    return [result, carries if "cc" in form else carry_in]


def _addend(form: Form, column: Column) -> Column:
    """Only saturation needs a sign. The carry is that of unsigned numbers."""
    return numbers(column, "s32") if "sat" in form else column.astype(object)


@rule("add sub addc subc")
def add(form: Form, a: Column, b: Column, carry: Column | None = None) -> Column | list[Column]:
    if form.types[0].endswith("x2"):
        return join([x + y for x, y in zip(split(a, 16, 2), split(b, 16, 2), strict=True)], 16)
    x, y = _addend(form, a), _addend(form, b)
    total = x + y if form.opcode.startswith("add") else x - y
    if form.opcode.endswith("c"):
        total = total + carry - (form.opcode == "subc")
    return _finish(form, total, carry)


def _product(form: Form, a: Column, b: Column) -> Column:
    narrow = form.opcode.endswith("24")
    x, y = (numbers(column, form.types[0][0] + "24" if narrow else form.types[0]) for column in (a, b))
    dropped = 0 if "hi" not in form else 16 if narrow else width(form.types[0])
    return (x * y >> dropped) & ones(width(form.destinations["d"]))


rule("mul mul24")(_product)


@rule("mad mad24 madc")
def multiply_add(
    form: Form, a: Column, b: Column, c: Column, carry: Column | None = None
) -> Column | list[Column]:
    total = _addend(form, _product(form, a, b)) + _addend(form, c)
    return _finish(form, total + carry if form.opcode == "madc" else total, carry)


@rule("sad")
def add_absolute_difference(form: Form, a: Column, b: Column, c: Column) -> Column:
    return abs(numbers(a, form.types[0]) - numbers(b, form.types[0])) + c.astype(object)


@rule("div rem")
def divide(form: Form, a: Column, b: Column) -> Column:
    """Toward zero, as CUDA C++ relies on."""
    x, y = numbers(a, form.types[0]), numbers(np.maximum(b, 1), form.types[0])
    quotient = abs(x) // abs(y) * np.sign(x * y)
    return quotient if form.opcode == "div" else x - quotient * y


@rule("abs neg")
def change_sign(form: Form, a: Column) -> Column:
    return abs(numbers(a, form.types[0])) if form.opcode == "abs" else -numbers(a, form.types[0])


@rule("min max")
def extreme(form: Form, a: Column, b: Column) -> Column:
    type = element(form.types[0])
    left, right = ([numbers(lane, type) for lane in lanes(x, form.types[0])] for x in (a, b))
    chosen = map(np.minimum if form.opcode == "min" else np.maximum, left, right)
    return join([np.maximum(x, 0) if "relu" in form else x for x in chosen], width(type))


@rule("dp4a dp2a")
def dot(form: Form, a: Column, b: Column, c: Column) -> Column:
    count = int(form.opcode[2])
    left = [extend(x, 32 // count, is_signed(form.types[0])) for x in split(a, 32 // count, count)]
    right = [extend(x, 8, is_signed(form.types[1])) for x in split(b >> 16 if "hi" in form else b, 8, count)]
    return sum(map(np.multiply, left, right), c.astype(np.int64))
