import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.blas.kernels.bench import C32, F64, structured
from zluda_py.libraries.blas.problems import Band, Matrix, Packing, Structure, Triangular

pytestmark = pytest.mark.parametrize("solve", [False, True], ids=["multiply", "solve"])


def check(bench, solve, order, columns, band, element=F64, batch=(), stored=False, x_order="columns", **form):
    t = bench.whole(element, *batch, order, order) / 64 + np.eye(order) * (
        2 - 1j if element.is_complex else 2
    )
    t, x = structured(t, form.get("structure"), band), bench.whole(element, *batch, order, columns)
    placed, alpha = (
        bench.place(x, element, x_order, by_pointers=bool(batch)),
        1 + 2j if element.is_complex else 3,
    )
    factor = bench.factor(alpha, element) if stored else alpha
    got = bench.run(
        Triangular(solve, factor, bench.place(t, element, band=band, **form), placed, *batch), placed
    )
    expected = alpha * (np.linalg.solve(t, x) if solve else t @ x)
    assert_allclose(got, expected, atol=1e-12 if element is F64 else 1e-4, rtol=0)


@pytest.mark.parametrize("order, columns", [(1, 1), (31, 9), (33, 1), (64, 3), (65, 9), (200, 1), (129, 17)])
def test_sizes_across_the_edges_of_blocks(bench, solve, order, columns):
    check(bench, solve, order, columns, Band(order - 1, 0))
    check(bench, solve, order, columns, Band(0, order - 1), x_order="rows")


@pytest.mark.parametrize("band", [Band(0, 0), Band(5, 0), Band(0, 40), Band(70, 0), Band(0, 70)])
def test_bands(bench, solve, band):
    check(bench, solve, 150, 1, band)


def test_packed_with_a_unit_diagonal(bench, solve):
    for band in (Band(69, 0), Band(0, 69)):
        check(bench, solve, 70, 1, band, packing=Packing.ROWS, structure=Structure.UNIT_DIAGONAL)


def test_a_complex_batch_with_a_stored_factor(bench, solve):
    check(bench, solve, 70, 2, Band(0, 69), C32, batch=(2,), stored=True, conjugated=True, by_pointers=True)


@pytest.mark.parametrize("stored", [False, True])
def test_a_factor_of_zero_reads_nothing(bench, solve, stored):
    x, null = bench.blank(C32, 70, 2), Matrix(0, C32, 70, 70, 1, 70, band=Band(69, 0))
    assert_array_equal(bench.run(Triangular(solve, bench.factor(0, C32) if stored else 0, null, x), x), 0)


def test_a_complex_diagonal_whose_square_is_out_of_range(bench, solve):
    t, x = np.diag([3e30 + 4e30j, 3e-30 - 4e-30j]), np.array([[1 + 2j], [2 - 1j]])
    placed = bench.place(x, C32)
    problem = Triangular(solve, bench.factor(1, C32), bench.place(t, C32, band=Band(1, 0)), placed)
    assert_allclose(bench.run(problem, placed), np.linalg.solve(t, x) if solve else t @ x, rtol=1e-6)
