import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.blas.kernels.bench import C32, C64, F16, F32, F64, I32
from zluda_py.libraries.blas.problems import Fold, Product, Reduction

LONG = 9000  # for three blocks


def reduction(bench, fold, element, result_element, x, y=None):
    """The problem, and its result."""
    result = bench.blank(result_element, 1, 1)
    first = bench.place(np.asarray(x)[:, None], element, "backwards", conjugated=True)
    second = None if y is None else bench.place(y[:, None], element)
    return Reduction(fold, element, first, second, result.address, result_element), result


def reduce(bench, *arguments):
    return bench.run(*reduction(bench, *arguments)).item()


@pytest.mark.parametrize("length", [1, 257, LONG])
def test_sums(bench, length):
    x, y = bench.whole(C32, length), bench.whole(C32, length)
    assert reduce(bench, Fold.DOT, C32, C32, x, y) == x @ y
    assert reduce(bench, Fold.ABSOLUTE_SUM, C32, F32, x) == (abs(x.real) + abs(x.imag)).sum()


def test_halves_are_summed_as_floats(bench):
    assert reduce(bench, Fold.DOT, F16, F16, np.array([6e4, 6e4, -6e4]), np.array([2, 1, 2])) == 6e4


@pytest.mark.parametrize("element, largest, tolerance", [(F32, 34, 1e-6), (C64, 304, 1e-14)])
def test_a_norm_neither_overflows_nor_underflows(bench, element, largest, tolerance):
    for exponent in [*np.linspace(-largest - 3, largest, 23), 0]:
        x = bench.whole(element, LONG if exponent == 0 else 70) * 10**exponent
        norm = reduce(bench, Fold.NORM, element, element.real, x)
        assert norm == pytest.approx(math.hypot(*x.real, *x.imag), rel=tolerance, abs=0)
    norms = [reduce(bench, Fold.NORM, element, element.real, [0, last]) for last in (0, np.inf, np.nan)]
    assert_array_equal(norms, [0, np.inf, np.nan])


@pytest.mark.parametrize("fold, extreme", [(Fold.LARGEST, -9), (Fold.SMALLEST, 1)])
def test_the_first_extreme_is_found(bench, fold, extreme):
    for length, places in [(1, [0]), (600, [599]), (600, [255, 256, 511]), (LONG, [700, 768, 8999])]:
        x = np.full(length, 5.0)
        x[places] = extreme
        assert reduce(bench, fold, F64, I32, x) == places[0] + 1
    assert reduce(bench, fold, F64, I32, [np.nan, extreme]) == 1
    assert reduce(bench, fold, F64, I32, [5, np.nan, extreme]) == 3


@pytest.mark.parametrize("how", ["run_side_by_side", "run_as_a_graph", "run_after_a_reset"])
def test_work_that_needs_a_workspace(bench, how):
    pairs = [(bench.whole(C32, LONG), bench.whole(C32, LONG)) for _ in range(4)]
    problems, results = zip(*(reduction(bench, Fold.DOT, C32, C32, x, y) for x, y in pairs), strict=True)
    a, d = bench.whole(F32, 9, 9), bench.blank(F32, 9, 9)
    square = Product(F32, 1, bench.place(a, F32), bench.place(a, F32), 0, d, d)
    got_square, *got = bench.run([square, *problems], d, *results, how=how)
    assert [each.item() for each in got] == [x @ y for x, y in pairs]
    assert_array_equal(got_square, a @ a)
