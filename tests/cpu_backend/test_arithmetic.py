"""The operations that the code generator builds by itself, on vectors and on uniform values."""

import ctypes
import ctypes.util
import itertools
import math

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text

DTYPES = {
    "u16": "u2",
    "s16": "i2",
    "u32": "u4",
    "s32": "i4",
    "u64": "u8",
    "s64": "i8",
    "f32": "f4",
    "f64": "f8",
}
REGISTER_OF_SIZE = {2: "%h", 4: "%r", 8: "%rd"}
EDGES = [2.0**power for power in (31, 32, 63, 64)]
FLOATS = [0.0, 0.5, 1.0, 1e-40, 3e9, math.inf, *EDGES, *(edge * (1 - 2**-24) for edge in EDGES)]


@pytest.fixture(params=itertools.product(PROCESSORS, [32, 1]), ids=str)
def evaluate(request):
    processor, threads = request.param

    def evaluate(instruction, result_type, operand_type, cases):
        given = np.resize(np.array(cases, DTYPES[operand_type]), (32 * len(cases), len(cases[0])))
        results = np.zeros(len(given), DTYPES[result_type])
        names = [f"{REGISTER_OF_SIZE[given.itemsize]}{4 + index}" for index in range(given.shape[1])]
        result = f"{REGISTER_OF_SIZE[results.itemsize]}7"
        loads = (
            f"ld.global.{operand_type} {name}, [%a+{i * given.itemsize}];" for i, name in enumerate(names)
        )
        body = f"""mad.wide.u32 %a, %g, {given[0].nbytes}, %a; mad.wide.u32 %b, %g, {results.itemsize}, %b;
            {" ".join(loads)} {instruction} {result}, {", ".join(names)};
            st.global.{result_type} [%b], {result};"""
        grid = (len(given) // threads, 1, 1)
        launch(module_text(body), given, results, processor=processor, block=(threads, 1, 1), grid=grid)
        return results[: len(cases)].tolist()

    return evaluate


def integers(type):
    limits = np.iinfo(DTYPES[type])
    near = [1, 2, 3, 7, limits.max // 3, limits.max // 2 + 1, limits.max - 1, limits.max]
    return near + ([-value for value in near] if limits.min else [])


@pytest.mark.parametrize("type", ["s16", "u32", "s32", "u64", "s64"])
def test_division(evaluate, type):
    cases = list(itertools.product(integers(type), repeat=2))
    quotients = [abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) for a, b in cases]
    assert evaluate(f"div.{type}", type, type, cases) == quotients
    assert evaluate(f"rem.{type}", type, type, cases) == [
        a - q * b for (a, b), q in zip(cases, quotients, strict=True)
    ]


@pytest.mark.parametrize(
    ("type", "source"), [("s32", "f32"), ("u32", "f32"), ("u32", "f64"), ("u64", "f32"), ("s64", "f64")]
)
def test_conversions_to_integers_saturate(evaluate, type, source):
    values = np.array([*FLOATS, *(-value for value in FLOATS)], DTYPES[source]).tolist()
    limits = np.iinfo(DTYPES[type])
    expected = [int(min(max(value, limits.min), limits.max)) for value in values]
    assert evaluate(f"cvt.rzi.{type}.{source}", type, source, [(value,) for value in values]) == expected


@pytest.mark.parametrize("source", ["u32", "u64"])
def test_conversions_from_integers_round_once(evaluate, source):
    tie = (1 << int(source[1:]) - 1) * (2**24 + 1) >> 24
    values = [*integers(source), tie - 1, tie, tie + 1]
    expected = np.array(values, DTYPES[source]).astype(np.float32).tolist()
    assert evaluate(f"cvt.rn.f32.{source}", "f32", source, [(value,) for value in values]) == expected


@pytest.mark.parametrize("choose", [min, max])
def test_minimum_and_maximum(evaluate, choose):
    ascending = [-math.inf, -1.0, -0.0, 0.0, 1.0]
    cases = [*itertools.product(ascending, repeat=2), (math.nan, -1.0), (1.0, math.nan)]
    expected = [choose((x for x in case if x == x), key=lambda x: (x, math.copysign(1, x))) for case in cases]
    assert repr(evaluate(f"{choose.__name__}.f32", "f32", "f32", cases)) == repr(expected)


def test_the_hosts_rounding_mode_does_not_reach_kernels(evaluate):
    set_rounding, nearest, upward = ctypes.CDLL(ctypes.util.find_library("m")).fesetround, 0, 0x800
    set_rounding(upward)
    try:
        results = evaluate("add.f32", "f32", "f32", [(1.0, 2.0**-30)])
    finally:
        set_rounding(nearest)
    assert results == [1.0]
