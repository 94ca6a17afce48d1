"""Each method of the host's products against numpy: direct, staged, skinny and integer."""

import itertools

import numpy as np
import pytest

from tests.blas.host.arrays import BF16, C32, C64, EPSILONS, F16, F32, F64, I8, I32, Batch, random
from zluda_py.libraries.blas import host
from zluda_py.libraries.blas.problems import Activation, Band, Epilogue, Matrix, Product, Stored

# Of a and b, of c and d, and of the sums.
TYPES = [
    *((each, each, each) for each in (F32, F64, C32, C64, F16)),
    *((F16, F32, F32), (BF16, BF16, F32), (BF16, F32, F32), (I8, F32, F32), (I8, I32, I32)),
]
# Rows, columns and depth: tiny; empty sums; skinny each way; and divided among threads, with several panels.
SHAPES = [
    *((1, 1, 1), (13, 7, 0), (3, 2, 0), (17, 9, 5), (37, 1, 21), (2, 41, 35), (19, 3, 4101), (1043, 4, 131)),
    (131, 67, 531),
]
each_type = pytest.mark.parametrize("types", TYPES, ids=lambda types: "-".join(each.name for each in types))


def run(stream, product):
    assert host.submit(stream, product)
    stream.synchronize()


def error_of(types, depth):
    inputs, _, compute = types
    epsilon = 0 if compute is I32 else EPSILONS[compute if compute in (F64, C64) else F32]
    return 8 * (depth + 4) * epsilon * (128**2 if inputs is I8 else 1)


@each_type
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_layouts(stream, types, shape):
    (inputs, outputs, compute), (m, n, k) = types, shape
    alpha, beta = (2 - 1j, 0.5j) if compute.is_complex else (2, -3)
    for layouts in ("NNN", "TNN", "NTT", "TTN", *(["SSS", "TSN"] if compute in (F32, F16, I32) else [])):
        a, b = Batch(inputs, m, k, layouts[0]), Batch(inputs, k, n, layouts[1])
        c = Batch(outputs, m, n, layouts[2])
        expected = alpha * a.values @ b.values + beta * c.values
        run(stream, Product(compute, alpha, a.matrix, b.matrix, beta, c.matrix, c.matrix))
        c.check(expected, error_of(types, k))


@each_type
@pytest.mark.parametrize("n", [2, 11])
def test_batches_by_stride_and_by_pointers_into_another_matrix(stream, types, n):
    inputs, outputs, compute = types
    a, b = Batch(inputs, 21, 9, batch=5), Batch(inputs, 9, n, batch=5)
    c, d = Batch(outputs, 21, n, batch=5), Batch(outputs, 21, n, batch=5)
    order, before = random.permutation(5), c.values
    pointers = a.matrix.address + order * a.matrix.batch_stride * inputs.size
    pointed = a.matrix._replace(address=0, batch_stride=0, pointers=pointers.ctypes.data)
    run(stream, Product(compute, 1, pointed, b.matrix, 2, c.matrix, d.matrix, batch=5))
    d.check(a.values[order] @ b.values + 2 * before, error_of(types, 9))
    c.check(before)


@each_type
@pytest.mark.parametrize("n", [2, 11])
@pytest.mark.parametrize("stored", [False, True])
def test_a_term_with_a_factor_of_zero_is_not_read(stream, types, n, stored):
    inputs, outputs, compute = types
    a, b, c, d = Batch(inputs, 21, 9), Batch(inputs, 9, n), Batch(outputs, 21, n), Batch(outputs, 21, n)
    factors = [Batch(compute, 1, 1, values=value) for value in (0, 3)]
    zero, three = (Stored(each.matrix.address, compute) for each in factors) if stored else (0, 3)
    no_a, no_b, no_c = (each.matrix._replace(address=0) for each in (a, b, c))
    d.set(-1 if outputs is I32 else np.nan)
    run(stream, Product(compute, three, a.matrix, b.matrix, zero, no_c, d.matrix))
    d.check(3 * a.values @ b.values, error_of(types, 9))
    run(stream, Product(compute, zero, no_a, no_b, three, c.matrix, d.matrix))
    d.check(3 * c.values)


@pytest.mark.parametrize("element", [C32, C64])
@pytest.mark.parametrize("layouts", ["NNN", "TTN", "NTT"])
def test_conjugates(stream, element, layouts):
    a, b, d = (Batch(element, 9, 9, layout) for layout in layouts)
    conjugated = a.matrix._replace(conjugated=True)
    run(stream, Product(element, 1, conjugated, b.matrix, 0, d.matrix, d.matrix))
    d.check(a.values.conj() @ b.values, 100 * EPSILONS[element])


@pytest.mark.parametrize("shape", [(1100, 7), (3, 40)])
def test_factors_by_row_and_by_batch(stream, shape):
    m, n = shape
    a, b, c = Batch(F32, m, 5, batch=2), Batch(F32, 5, n, batch=2), Batch(F32, m, n, "T", batch=2)
    alpha, beta = Batch(F32, m, 1, batch=2), Batch(F32, m, 1, batch=2)
    beta.set(beta.values * (np.arange(m) % 2)[:, None])
    expected = alpha.values * (a.values @ b.values) + beta.values * c.values
    c.set(np.where(beta.values == 0, np.nan, c.values))
    by_row = [Stored(each.matrix.address, F32, False, 1, each.matrix.batch_stride) for each in (alpha, beta)]
    run(stream, Product(F32, by_row[0], a.matrix, b.matrix, by_row[1], c.matrix, c.matrix, batch=2))
    c.check(expected, 1e-5)


def test_integer_sums_stay_exact_past_a_floats_precision(stream):
    a, b, d = Batch(I8, 5, 5001, values=127), Batch(I8, 5001, 6, values=-127), Batch(I32, 5, 6)
    run(stream, Product(I32, 1, a.matrix, b.matrix, 0, d.matrix, d.matrix))
    d.check(-127 * 127 * 5001)


@pytest.mark.parametrize(("element", "step"), [(F16, 2**-10), (BF16, 2**-7)])
def test_results_round_to_nearest_even(stream, element, step):
    given = [1 + step / 2, 1 + 3 * step / 2, 1 + step * 0.51, np.inf, np.nan, -np.finfo(np.float32).max]
    a, b, d = Batch(F32, 6, 1, values=np.c_[given]), Batch(F32, 1, 1, values=1), Batch(element, 6, 1)
    run(stream, Product(F32, 1, a.matrix, b.matrix, 0, d.matrix, d.matrix))
    np.testing.assert_array_equal(d.values.ravel(), [1, 1 + 2 * step, 1 + step, np.inf, np.nan, -np.inf])


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


EPILOGUE_CASES = list(itertools.product([F32, F16, BF16], [(1061, 35), (21, 2), (3, 50)], "NT"))


@pytest.mark.parametrize(("element", "shape", "layout"), EPILOGUE_CASES, ids=str)
def test_bias_and_gelu_and_its_gradient(stream, element, shape, layout):
    m, n = shape
    a, b, bias = Batch(element, m, 40, batch=2), Batch(element, 40, n, batch=2), Batch(F32, m, 1, batch=2)
    d, inputs = Batch(element, m, n, layout, batch=2), Batch(element, m, n, layout, batch=2)
    forward = Epilogue(bias.matrix._replace(columns=n, column_stride=0), Activation.GELU, inputs.matrix)
    product, sums = Product(F32, 2, a.matrix, b.matrix, 0, d.matrix, d.matrix, 2), 2 * a.values @ b.values
    run(stream, product._replace(epilogue=forward))
    inputs.check(sums + bias.values, 2e-5)
    d.check(gelu(sums + bias.values), 2e-5)
    run(stream, product._replace(epilogue=Epilogue(None, Activation.GELU_GRADIENT, inputs.matrix)))
    d.check(sums * (gelu(inputs.values + 1e-6) - gelu(inputs.values - 1e-6)) / 2e-6, 1e-4)


def test_gelu_far_from_zero(stream):
    far = np.c_[[-1e30, -1e4, -11, 11, 1e4, 1e30]]
    a, b, d = Batch(F32, 6, 1, values=far), Batch(F32, 1, 1, values=1), Batch(F32, 6, 1)
    product = Product(F32, 1, a.matrix, b.matrix, 0, d.matrix, d.matrix)
    for epilogue in (Epilogue(None, Activation.GELU), Epilogue(None, Activation.GELU_GRADIENT, a.matrix)):
        run(stream, product._replace(epilogue=epilogue))
        d.check(np.maximum(a.values, 0), 1e-30)


@pytest.mark.parametrize(("element", "shape", "layout"), EPILOGUE_CASES, ids=str)
def test_relu_and_its_gradient(stream, element, shape, layout):
    m, n = shape
    a = Batch(element, m, 6, batch=2, values=random.integers(-3, 4, (2, m, 6)))
    b = Batch(element, 6, n, batch=2, values=random.integers(-3, 4, (2, 6, n)))
    d, sums = Batch(element, m, n, layout, batch=2), a.values @ b.values
    memory = random.integers(0, 256, (2, n, 144), np.uint8)
    bits = np.unpackbits(memory, axis=2, bitorder="little")
    mask = Matrix(memory.ctypes.data, I8, m, n, 1, 8 * 144, 8 * 144 * n)
    product = Product(F32, 1, a.matrix, b.matrix, 0, d.matrix, d.matrix, 2)
    run(stream, product._replace(epilogue=Epilogue(None, Activation.RELU_GRADIENT, mask)))
    d.check(sums * bits[:, :, :m].swapaxes(1, 2))
    run(stream, product._replace(epilogue=Epilogue(None, Activation.RELU, mask)))
    d.check(np.maximum(sums, 0))
    bits[:, :, :m] = sums.swapaxes(1, 2) > 0
    np.testing.assert_array_equal(np.unpackbits(memory, axis=2, bitorder="little"), bits)


@pytest.mark.parametrize("layout", "NT")
def test_a_sum_of_columns_as_a_product_with_one_stored_one(stream, layout):
    a, one, d = Batch(BF16, 45, 70, layout), Batch(F32, 1, 1, values=1), Batch(F32, 45, 1)
    run(
        stream, Product(F32, 1, a.matrix, Matrix(one.matrix.address, F32, 70, 1, 0, 0), 0, d.matrix, d.matrix)
    )
    d.check(a.values.sum(2, keepdims=True), 1e-5)


def test_what_it_cannot_do_exactly_is_declined(stream):
    floats, doubles, small, integers = (Batch(each, 8, 8).matrix for each in (F32, F64, I8, I32))
    for product in [
        Product(F32, 1, floats._replace(band=Band(1, 1)), floats, 0, floats, floats),
        Product(F64, 1, floats, floats, 0, doubles, doubles),
        Product(F64, 1, doubles._replace(column_stride=2**31), doubles, 0, doubles, doubles),
        Product(F64, 1, doubles, doubles, 0, doubles, doubles, epilogue=Epilogue(None, Activation.RELU)),
        Product(I32, 0.5, small, small, 0, integers, integers),
        Product(I32, 1, small, small, 0, small, small),
    ]:
        assert not host.submit(stream, product)
