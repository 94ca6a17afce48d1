"""Float arithmetic that is exactly defined."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from sweep_tests.formats import FORMATS, Column, element, join, lanes, width
from sweep_tests.forms import Form
from sweep_tests.oracle import exact
from sweep_tests.oracle.rules import FLOAT_RULES, rule

_OPERATIONS: dict[str, Callable[..., Column]] = {
    "add": exact.add,
    "sub": exact.subtract,
    "mul": exact.multiply,
    "fma": exact.fused,
    "mad": exact.fused,
    "div": exact.divide,
    "rcp": exact.reciprocal,
    "sqrt": exact.root,
}


def read(column: Column, type: str, ftz: bool = False) -> Column:
    """As float64, with a row for each lane."""
    format = FORMATS[element(type)]
    values = np.array([format.decode(lane) for lane in lanes(column, type)])
    return format.flush(values) if ftz else values


def write(form: Form, rows: Column, ftz: bool = False) -> Column:
    """The destination, from a row of rounded values for each lane."""
    type = element(form.destinations["d"])
    if ftz:
        rows = FORMATS[type].flush(rows)
    if "sat" in form:
        rows = np.where(rows > 0, np.minimum(rows, 1), 0.0)
    if "relu" in form:
        rows = np.where(rows <= 0, 0.0, rows)
    return join([FORMATS[type].encode(row) for row in rows], width(type))


def rounding_of(form: Form) -> str:
    return form.choice(" ".join(exact.MODES), "rn")


def _read_all(form: Form, sources: tuple[Column, ...]) -> list[Column]:
    return [read(x, type, "ftz" in form) for x, type in zip(sources, form.sources.values(), strict=True)]


@rule(" ".join(_OPERATIONS), FLOAT_RULES)
def calculate(form: Form, *sources: Column) -> Column:
    format = FORMATS[element(form.types[0])]
    return write(
        form, _OPERATIONS[form.opcode](format, rounding_of(form), *_read_all(form, sources)), "ftz" in form
    )


@rule("abs neg", FLOAT_RULES)
def change_sign(form: Form, a: Column) -> Column:
    x = read(a, form.types[0], "ftz" in form)
    return write(form, abs(x) if form.opcode == "abs" else -x)


@rule("copysign", FLOAT_RULES)
def copy_sign(form: Form, a: Column, b: Column) -> Column:
    return b ^ ((a ^ b) & FORMATS[form.types[0]].sign)


@rule("min max", FLOAT_RULES)
def extreme(form: Form, *sources: Column) -> Column:
    def choose(x: Column, y: Column) -> Column:
        less = (x < y) | ((x == y) & np.signbit(x))
        chosen = np.where(less == (form.opcode == "min"), x, y)
        if "NaN" in form:
            return np.where(np.isnan(x) | np.isnan(y), np.nan, chosen)
        return np.where(np.isnan(x), y, np.where(np.isnan(y), x, chosen))

    given = _read_all(form, sources)
    result = reduce(choose, map(np.abs, given) if "abs" in form else given)
    if "xorsign" in form:
        result = np.where(np.signbit(given[0]) != np.signbit(given[1]), -result, result)
    return write(form, result)


@rule("testp", FLOAT_RULES)
def classify(form: Form, a: Column) -> Column:
    (x,) = read(a, form.types[0])
    subnormal = x != FORMATS[form.types[0]].flush(x)
    classes = {
        "finite": np.isfinite(x),
        "infinite": np.isinf(x),
        "number": ~np.isnan(x),
        "notanumber": np.isnan(x),
        "normal": np.isfinite(x) & ~subnormal,
        "subnormal": np.isfinite(x) & subnormal,
    }
    return classes[form.modifiers[0]]
