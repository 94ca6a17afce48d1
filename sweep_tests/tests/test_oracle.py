"""Holds the oracle to MPFR, and the inputs to the cases that they are meant to reach."""

import math

import gmpy2
import numpy as np
import pytest

from sweep_tests import inputs, oracle
from sweep_tests.formats import FORMATS, is_signed, limits, width
from sweep_tests.forms import Form, legal_forms
from sweep_tests.oracle import exact
from sweep_tests.oracle.approximate import Judge
from sweep_tests.sampled import QUICK

MODES = {"rn": gmpy2.RoundToNearest, "rz": gmpy2.RoundToZero, "rm": gmpy2.RoundDown, "rp": gmpy2.RoundUp}
OPERATIONS = {
    "add": (exact.add, gmpy2.add, 2),
    "mul": (exact.multiply, gmpy2.mul, 2),
    "div": (exact.divide, gmpy2.div, 2),
    "fma": (exact.fused, gmpy2.fma, 3),
    "sqrt": (exact.root, gmpy2.sqrt, 1),
}
FUNCTIONS = {
    "rcp": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / gmpy2.sqrt(x),
    "sqrt": gmpy2.sqrt,
    "sin": gmpy2.sin,
    "cos": gmpy2.cos,
    "lg2": gmpy2.log2,
    "ex2": gmpy2.exp2,
    "tanh": gmpy2.tanh,
    "div": gmpy2.div,
}


def by_mpfr(format, mode, function, *columns):
    rows = [[gmpy2.mpfr(x, 64) for x in row] for row in zip(*(x.tolist() for x in columns), strict=True)]
    with gmpy2.context(
        precision=format.fraction_bits + 1,
        emin=2 - format.bias - format.fraction_bits,
        emax=format.bias + 1 + (not format.has_infinity),
        subnormalize=True,
        round=MODES[mode],
    ):
        return np.array([float(function(*row)) for row in rows])


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(np.signbit(ours) | np.isnan(ours), np.signbit(theirs) | np.isnan(theirs))


def values(type, count, size=QUICK.rounding):
    return [FORMATS[type].decode(column) for column in inputs.operands([type] * count, size)]


@pytest.mark.parametrize(("type", "dtype"), [("f16", "f2"), ("f32", "f4"), ("f64", "f8")])
def test_formats_agree_with_numpy(type, dtype):
    (codes,) = inputs.operands([type], QUICK.rounding)
    format = FORMATS[type]
    with np.errstate(invalid="ignore"):
        assert_same(format.decode(codes), codes.astype(f"u{dtype[1]}").view(dtype).astype(float))
    assert (
        format.encode(format.decode(codes)) == np.where(format.is_nan(codes), format.canonical_nan, codes)
    ).all()


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_agrees_with_mpfr(name, type):
    ours, theirs, count = OPERATIONS[name]
    operands = [column[:: 1 + len(column) // 8192] for column in values(type, count, inputs.Size(2048, 2048))]
    for mode in MODES:
        assert_same(ours(FORMATS[type], mode, *operands), by_mpfr(FORMATS[type], mode, theirs, *operands))


@pytest.mark.parametrize("type", FORMATS)
def test_narrowing_agrees_with_mpfr(type):
    format = FORMATS[type]
    (operands,) = values("f64", 1)
    if not format.has_infinity:
        operands = operands.clip(-format.largest, format.largest)
    for mode in MODES:
        assert_same(exact.convert(format, mode, operands), by_mpfr(format, mode, lambda x: x * 1, operands))


@pytest.mark.parametrize("source", ["u64", "s64", "s32"])
@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
def test_conversion_of_integers_agrees_with_mpfr(type, source):
    (codes,) = inputs.operands([source], QUICK.other)
    negative = is_signed(source) & (codes > limits(source)[1])
    numbers = codes.astype(object) - (negative.astype(object) << width(source))
    for mode in MODES:
        (ours,) = oracle.expect(Form(f"cvt.{mode}.{type}.{source}", "d, a"), [codes])
        assert_same(FORMATS[type].decode(ours), by_mpfr(FORMATS[type], mode, lambda x: x * 1, numbers))


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("name", ["add", "mul", "div", "fma"])
def test_the_quick_inputs_reach_the_hard_cases(name, type):
    operation, _, count = OPERATIONS[name]
    format, operands = FORMATS[type], values(type, count)
    operands = [
        column[np.all(np.isfinite(operands) & np.not_equal(operands, 0), axis=0)] for column in operands
    ]
    even, away, down, up = (operation(format, mode, *operands) for mode in ("rn", "rna", "rm", "rp"))
    cases = {
        "ties": even != away,
        "subnormal results": (abs(even) < format.smallest_normal) & (even != 0),
        "overflow upward": np.isinf(up) & np.isfinite(down),
        "overflow downward": np.isinf(down) & np.isfinite(up),
    }
    if name in ("add", "fma"):
        cases["exact cancellation"] = (down == 0) & (up == 0)
        cases["near cancellation"] = (even != 0) & (
            abs(even) < abs(operands[-1]) * 2.0 ** (2 - format.fraction_bits)
        )
    if name != "add":
        cases["underflow"] = (even == 0) & (down != up)
    assert {case: hits.sum() for case, hits in cases.items() if hits.sum() < 10} == {}


APPROXIMATE = [
    form for form in legal_forms() if form.is_approximate and form.types[0] in FORMATS and not form.is_coarse
]


@pytest.mark.parametrize("form", APPROXIMATE, ids=lambda form: form.name)
def test_the_judge_takes_mpfrs_answers_and_not_worse_ones(form):
    format = FORMATS[form.types[0]]
    sources = [
        np.resize(column[:: 1 + len(column) // 4096], 4096)
        for column in inputs.operands(list(form.sources.values()), QUICK.other)
    ]
    flush = format.flush if "ftz" in form else np.asarray
    operands = [flush(format.decode(column)) for column in sources]
    if form.name.startswith("div.approx"):
        operands[1][abs(operands[1]) > 2.0**126] *= math.inf
    right = flush(by_mpfr(format, "rn", FUNCTIONS[form.opcode], *operands))
    judge = Judge(form)
    assert not judge.faults(sources, format.encode(right)).any()

    ordinary = (abs(right) > 2**-4) & (abs(right) < 2**4)
    for bound in judge.bounds:
        ulp = np.ldexp(1.0, np.frexp(right)[1] - 1 - format.fraction_bits)
        unit = {"absolute": 1, "relative": abs(right)}.get(bound.measure, ulp)
        beyond = np.where(ordinary, right + np.copysign(bound.limit * unit + 3 * ulp, right), right)
        applies = ordinary & (abs(operands[-1]) >= bound.low) & (abs(operands[-1]) <= bound.high)
        assert applies.any() and judge.faults(sources, format.encode(beyond))[applies].all()

    special = (operands[0] == 0) | ~np.isfinite(operands[0])
    nearly = np.where(np.isnan(right), 0, format.encode(right) ^ 1)
    assert special.any() and judge.faults(sources, nearly)[special].all()
