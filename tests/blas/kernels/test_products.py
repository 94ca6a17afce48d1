import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.blas.kernels.bench import (
    BF16,
    C32,
    C64,
    F16,
    F32,
    F64,
    I8,
    I32,
    decode,
    encode,
    in_band,
    structured,
)
from zluda_py.libraries.blas.problems import (
    Activation,
    Band,
    Epilogue,
    Matrix,
    Packing,
    Product,
    Stored,
    Structure,
)

TILED, THIN = (70, 66, 19), (70, 2, 45)  # rows, columns, inner


def check_plain(bench, shape, orders="ccc", types=(F32, F32, F32), batch=(), how="run", **placing):
    (m, n, k), (compute, given, result) = shape, types
    a, b = bench.whole(given, *batch, m, k), bench.whole(given, *batch, k, n)
    c = bench.whole(result, *batch, m, n)
    alpha, beta = (2 - 1j, 1j) if compute.is_complex else (2, -3)
    order = [{"c": "columns", "r": "rows", "b": "backwards"}[letter] for letter in orders]
    left = bench.place(a, given, order[0], conjugated=given.is_complex, **placing)
    right, d = bench.place(b, given, order[1], **placing), bench.place(c, result, order[2], **placing)
    got = bench.run(Product(compute, alpha, left, right, beta, d, d, *batch), d, how=how)
    assert_array_equal(got, decode(encode(alpha * a @ b + beta * c, result), result))


@pytest.mark.parametrize("orders", ["ccc", "rcc", "crr", "rrc", "bbb"])
def test_shapes_across_the_edges_of_tiles(bench, orders):
    tiled = [(5, 5, 5), (64, 64, 16), (65, 130, 33)]
    for shape in [*tiled, (1, 1, 1), (300, 1, 70), (3, 90, 1100), (40, 9, 1), (6, 7, 600)]:
        check_plain(bench, shape, orders)


@pytest.mark.parametrize(
    "types",
    [(F16, F16, F16), (F32, BF16, BF16), (F64, F64, F64), (C32, C32, C32), (C64, C64, C64), (I32, I8, I32)],
    ids=lambda types: types[1].name,
)
def test_element_types(bench, types):
    check_plain(bench, TILED, types=types)


@pytest.mark.parametrize("by_pointers", [False, True])
@pytest.mark.parametrize("shape", [TILED, THIN])
def test_batches(bench, shape, by_pointers):
    check_plain(bench, shape, batch=(3,), by_pointers=by_pointers)


def test_large_tiles(bench):
    check_plain(bench, (130, 135, 21), "crc", how="run_with_large_tiles")


@pytest.mark.always_on("sim:gfx942")
def test_large_tiles_of_halves(bench):
    check_plain(bench, (130, 135, 37), "rrc", (F32, F16, F32), how="run_with_large_tiles")


def test_grids_that_are_launched_in_pieces(bench):
    check_plain(bench, (130, 131, 6), batch=(3,), how="run_in_pieces")


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize("shape", [TILED, THIN])
def test_a_factor_of_zero_does_not_read_its_term(bench, shape, on_device):
    m, n, k = shape
    a, b, c = bench.whole(F32, m, k), bench.whole(F32, k, n), bench.whole(F32, m, n)
    zero, two = (bench.factor(value, F32) if on_device else value for value in (0, 2))
    null_a, null_b, null_c = (Matrix(0, F32, *each.shape, 1, len(each)) for each in (a, b, c))
    d, e = bench.blank(F32, m, n), bench.blank(F32, m, n)
    without_c = Product(F32, two, bench.place(a, F32), bench.place(b, F32), zero, null_c, d)
    only_c = Product(F32, zero, null_a, null_b, two, bench.place(c, F32), e)
    assert_array_equal(bench.run([without_c, only_c], d, e), [2 * a @ b, 2 * c])


def test_an_empty_inner_dimension(bench):
    c = bench.whole(F32, 9, 8)
    d, a, b = bench.place(c, F32), Matrix(0, F32, 9, 0, 1, 9), Matrix(0, F32, 0, 8, 1, 1)
    assert_array_equal(bench.run(Product(F32, 1, a, b, 3, d, d), d), 3 * c)


@pytest.mark.parametrize("order", ["columns", "rows"])
def test_a_factor_for_each_row_of_each_batch(bench, order):
    a, b, alpha = bench.whole(F32, 2, 70, 9), bench.whole(F32, 2, 9, 8), bench.whole(F32, 2, 70, 1)
    expected = alpha * (a @ b)
    a[alpha[..., 0] == 0] = np.nan
    factors, d = bench.place(alpha, F32), bench.blank(F32, 2, 70, 8, order=order)
    stored = Stored(factors.address, F32, row_stride=1, batch_stride=factors.batch_stride)
    problem = Product(F32, stored, bench.place(a, F32), bench.place(b, F32), 0, d, d, 2)
    assert_array_equal(bench.run(problem, d), expected)


@pytest.mark.parametrize(
    "structure, element, columns, packings",
    [
        (Structure.GENERAL, F32, 67, [None]),
        (Structure.UNIT_DIAGONAL, F32, 1, [None]),
        (Structure.SYMMETRIC, F32, 1, [None, *Packing]),
        (Structure.HERMITIAN, C32, 67, [None]),
    ],
)
def test_structured_operands(bench, structure, element, columns, packings):
    order = 131
    bands = [Band(order - 1, 0), Band(0, order - 1), Band(0, 20), Band(3, 0)]
    for band, packing in [(band, each) for each in packings for band in bands[: 2 if each else None]]:
        a, b = (
            structured(bench.whole(element, order, order), structure, band),
            bench.whole(F32, order, columns),
        )
        left = bench.place(a, element, structure=structure, band=band, packing=packing)
        right, d = bench.place(b, element), bench.blank(element, order, columns)
        e = bench.blank(element, columns, order)
        problems = [
            Product(element, 1, left, right, 0, d, d),
            Product(element, 1, right.transposed(), left, 0, e, e),
        ]
        got_d, got_e = bench.run(problems, d, e)
        assert_array_equal(got_d, a @ b)
        assert_array_equal(got_e, b.T @ a)


@pytest.mark.parametrize("inner, packing", [(7, None), (1, Packing.COLUMNS)])
@pytest.mark.parametrize("band", [Band(129, 0), Band(0, 129)])
def test_a_hermitian_result_keeps_to_its_triangle(bench, band, inner, packing):
    a, b = bench.whole(C32, 130, inner), bench.whole(C32, inner, 130)
    c = structured(bench.whole(C32, 130, 130), Structure.HERMITIAN, band)
    d = bench.place(c, C32, structure=Structure.HERMITIAN, band=band, packing=packing)
    expected = (a @ b + 2 * c) * in_band(c.shape, band)
    np.fill_diagonal(expected.imag, 0)
    assert_array_equal(
        bench.run(Product(C32, 1, bench.place(a, C32), bench.place(b, C32), 2, d, d), d), expected
    )


def test_bytes_are_scaled_as_floats_then_rounded_and_saturated(bench):
    a, b, bias = 3 * bench.whole(I8, 70, 40), bench.whole(I8, 40, 2), bench.whole(F32, 70, 2) / 2
    d, alpha = bench.blank(I8, 70, 2), bench.factor(1.25, F32)
    problem = Product(I32, alpha, bench.place(a, I8), bench.place(b, I8), 0, d, d)
    got = bench.run(problem._replace(epilogue=Epilogue(bench.place(bias, F32))), d)
    assert_array_equal(got, np.rint(1.25 * a @ b + bias).clip(-128, 127))
    assert {-128, 127} <= set(got.flat)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def activated(bench, element, shape, activation, auxiliary, order="columns"):
    """A product with a bias, its result, and the activation's input."""
    m, n, k = shape
    a, b, bias = bench.whole(F32, 2, m, k), bench.whole(F32, 2, k, n), bench.whole(F32, m, 1)
    spread = bench.place(bias, F16)._replace(columns=n, column_stride=0, batch_stride=0)
    d = bench.blank(element, 2, m, n, order=order)
    operands = bench.place(a, element), bench.place(b, element)
    problem = Product(element, 0.125, *operands, 0, d, d, 2, Epilogue(spread, activation, auxiliary))
    return problem, d, a @ b / 8 + bias


@pytest.mark.parametrize("element, shape, tolerance", [(F32, TILED, 2e-6), (F64, THIN, 1e-14)])
def test_gelu_and_its_gradient(bench, element, shape, tolerance):
    kept = bench.blank(element, 2, *shape[:2])
    forward, d, x = activated(bench, element, shape, Activation.GELU, kept)
    backward, e, gradient = activated(bench, element, shape, Activation.GELU_GRADIENT, kept)
    got_kept, got_d, got_e = bench.run([forward, backward], kept, d, e)
    assert_array_equal(got_kept, x)
    assert_allclose(got_d, gelu(x), rtol=tolerance, atol=tolerance)
    derivative = gelu(x + 1e-30j).imag / 1e-30
    assert_allclose(got_e, gradient * derivative, rtol=tolerance, atol=10 * tolerance)


@pytest.mark.parametrize("order", ["columns", "rows"])
def test_relu_and_its_gradient_share_a_mask_of_bits(bench, order):
    m, n, _ = TILED
    before = encode(bench.whole(I8, 2 * n * 16, 1) * 37, I8)
    mask = bench.place(before, I8)
    bits = Matrix(mask.address, I8, m, n, 1, 128, 128 * n)
    forward, d, x = activated(bench, F32, TILED, Activation.RELU, bits, order)
    backward, e, gradient = activated(bench, F32, TILED, Activation.RELU_GRADIENT, bits, order)
    got_mask, got_d, got_e = bench.run([forward, backward], mask, d, e)
    assert_array_equal(got_d, x.clip(0))
    assert_array_equal(got_e, gradient * (x > 0))
    expected = np.unpackbits(before.view(np.uint8), bitorder="little").reshape(2, n, 128)
    expected[..., :m] = (x > 0).swapaxes(1, 2)
    assert_array_equal(np.unpackbits(got_mask.view(np.uint8), bitorder="little"), expected.ravel())


def test_offsets_beyond_32_bits(bench):
    """The second column is a real one, and the first, which is far away, lies outside the band."""
    values = np.array([[3]])
    near, far = bench.place(values, F32), 5 << 32
    a = Matrix(near.address - 4 * far, F32, 1, 2, 1, far, band=Band(-1, 1))
    d = bench.blank(F32, 1, 1)
    assert bench.run(Product(F32, 1, a, bench.place([[1], [7]], F32), 0, d, d), d) == 21
