"""Comparison and selection."""

import numpy as np

from sweep_tests.formats import FORMATS, Column, element, extend, is_signed, join, width
from sweep_tests.forms import Form
from sweep_tests.oracle.bitwise import LOGIC
from sweep_tests.oracle.floating import read
from sweep_tests.oracle.rules import rule

# The outcomes for which each relation holds. `?` is that of a NaN.
_ORDERED = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
RELATIONS = (
    _ORDERED
    | {f"{name}u": f"{outcomes}?" for name, outcomes in _ORDERED.items()}
    | {"lo": "<", "ls": "<=", "hi": ">", "hs": ">=", "num": "<=>", "nan": "?"}
)


def compare(form: Form, x: Column, y: Column) -> Column:
    outcomes = {"<": x < y, "=": x == y, ">": x > y, "?": (x != x) | (y != y)}
    return np.any([outcomes[outcome] for outcome in RELATIONS[form.choice(" ".join(RELATIONS))]], axis=0)


def _comparable(form: Form, column: Column) -> Column:
    type = form.types[-1]
    if element(type) in FORMATS:
        return read(column, type, "ftz" in form)
    return extend(column, width(type), is_signed(type))[None]


def _combine(form: Form, holds: Column, r: Column | None) -> Column:
    return holds if r is None else LOGIC[form.modifiers[1]](holds, r != ("!r" in form.operands))


@rule("setp")
def set_predicates(form: Form, a: Column, b: Column, r: Column | None = None) -> list[Column]:
    holds = compare(form, _comparable(form, a), _comparable(form, b))
    pair = holds if len(holds) == 2 else np.concatenate([holds, ~holds])
    return list(_combine(form, pair, r))[: len(form.destinations)]


@rule("set")
def set_register(form: Form, a: Column, b: Column, r: Column | None = None) -> Column:
    holds = _combine(form, compare(form, _comparable(form, a), _comparable(form, b)), r)
    format = FORMATS.get(element(form.types[0]))
    true = format.bias << format.fraction_bits if format else -1
    return join(list(np.where(holds, true, 0)), width(form.types[0]) // len(holds))


@rule("selp")
def select(form: Form, a: Column, b: Column, r: Column) -> Column:
    return np.where(r, a, b)


@rule("slct")
def select_by_sign(form: Form, a: Column, b: Column, c: Column) -> Column:
    return np.where(_comparable(form, c)[0] >= 0, a, b)
