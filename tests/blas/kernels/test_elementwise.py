import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.blas.kernels.bench import BF16, C32, C64, F16, F32, F64, I8
from zluda_py.libraries.blas.problems import Band, Matrix, Mixing, Scaling, Sum, Swap


@pytest.mark.parametrize("shape", [(1, 1), (300, 1), (1, 300), (3, 100), (2, 35, 18)])
def test_sums(bench, shape):
    for first, second in [("columns", "columns"), ("rows", "backwards"), ("columns", "rows")]:
        a, b = bench.whole(C64, *shape), bench.whole(C64, *shape)
        left, d = bench.place(a, C64, first, conjugated=True), bench.place(b, C64, second)
        assert_array_equal(bench.run(Sum(C64, 2j, left, 3, d, d, *shape[:-2]), d), 2j * a + 3 * b)


def test_a_stored_zero_does_not_read_its_term(bench):
    a = bench.whole(F32, 9, 4)
    d, null = bench.place(a, F32), Matrix(0, F32, 9, 4, 1, 9)
    assert_array_equal(bench.run(Sum(F32, 2, d, bench.factor(0, F32), null, d), d), 2 * a)


def test_a_copy_keeps_every_bit(bench):
    values = np.arange(0, 1 << 16, 7, dtype=np.uint16).view(np.float16)[:, None]
    d = bench.blank(F16, len(values), 1)
    got = bench.run(Sum(F32, 1, bench.place(values, F16), 0, None, d), d)
    assert_array_equal(got.view(np.uint16), values.view(np.uint16))


def test_a_real_factor_scales_each_part_alone(bench):
    d = bench.place([[complex(np.inf, 1)]], C32)
    assert bench.run(Sum(F32, bench.factor(2, F32), d, 0, None, d), d) == complex(np.inf, 2)


def test_a_sum_rounds_to_even_and_saturates_bytes(bench):
    d = bench.blank(I8, 1, 6)
    a = bench.place([[0.5, 1.5, -2.5, 127.5, -1e20, 1e20]], F64)
    assert_array_equal(bench.run(Sum(F64, 1, a, 0, None, d), d), [[0, 2, -2, 127, -128, 127]])


@pytest.mark.parametrize("element, last_place", [(F16, 2**-10), (BF16, 2**-7)])
def test_a_double_is_rounded_once(bench, element, last_place):
    d, just_over_a_tie = bench.blank(element, 1, 1), bench.place([[1 + last_place / 2 + 2**-40]], F64)
    assert bench.run(Sum(F64, 1, just_over_a_tie, 0, None, d), d) == 1 + last_place


def test_a_sum_keeps_to_the_band_of_its_result(bench):
    a, d = bench.whole(F32, 20, 20), bench.blank(F32, 20, 20, band=Band(2, 0))
    assert_array_equal(
        bench.run(Sum(F32, 2, bench.place(a, F32), 0, None, d), d), np.triu(np.tril(2 * a), -2)
    )


def test_scaling_by_a_diagonal(bench):
    a, diagonal = bench.whole(C32, 37, 9), bench.whole(C32, 1, 9)
    d, spread = bench.place(a, C32), bench.place(diagonal, C32)._replace(rows=37, row_stride=0)
    assert_array_equal(bench.run(Scaling(d, spread, d), d), a * diagonal)


def test_a_rotation_with_a_stored_complex_sine(bench):
    x, y, sine = bench.whole(C32, 300, 1), bench.whole(C32, 300, 1), 1 + 2j
    first, second, stored = bench.place(x, C32), bench.place(y, C32, "backwards"), bench.factor(sine, C32)
    problem = Mixing(C32, first, second, (3, stored, stored._replace(conjugated=True), 3), negate_yx=True)
    assert_array_equal(bench.run(problem, first, second), [3 * x + sine * y, 3 * y - np.conj(sine) * x])


def test_a_swap(bench):
    x, y = bench.whole(F64, 300, 1), bench.whole(F64, 300, 1)
    first, second = bench.place(x, F64), bench.place(y, F64, "backwards")
    assert_array_equal(bench.run(Swap(first, second), first, second), [y, x])
