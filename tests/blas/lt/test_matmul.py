"""Products against numpy."""

import itertools

import numpy as np
import pytest

from tests.blas.lt.client import applied, constant

M, N, K = 11, 6, 19
SUM_ERROR = 1e-5  # of K terms in single precision


def factors(lt, type="R_32F", ops="NN", orders=("COL", "COL"), batch=1, m=M, n=N, k=K):
    """A, B, and the product that `ops` make of them."""
    a = lt.array(type, *((m, k) if ops[0] == "N" else (k, m)), orders[0], batch)
    b = lt.array(type, *((k, n) if ops[1] == "N" else (n, k)), orders[1], batch)
    return a, b, applied(ops[0], a.values) @ applied(ops[1], b.values)


@pytest.mark.parametrize(
    ("compute", "scale", "inputs", "result"),
    [
        ("16F", "R_16F", "R_16F", "R_16F"),
        ("32F", "R_32F", "R_16F", "R_16F"),
        ("32F", "R_32F", "R_16F", "R_32F"),
        ("32F", "R_32F", "R_16BF", "R_16BF"),
        ("32F", "R_32F", "R_16BF", "R_32F"),
        ("32F", "R_32F", "R_8I", "R_32F"),
        ("32F_PEDANTIC", "R_32F", "R_32F", "R_32F"),
        ("32F_FAST_TF32", "R_32F", "R_32F", "R_32F"),
        ("32F_FAST_16F", "R_32F", "R_32F", "R_32F"),
        ("32F_FAST_16BF", "R_32F", "R_32F", "R_32F"),
        ("32F_EMULATED_16BFX9", "R_32F", "R_32F", "R_32F"),
        ("32F", "C_32F", "C_32F", "C_32F"),
        ("64F", "R_64F", "R_64F", "R_64F"),
        ("64F", "C_64F", "C_64F", "C_64F"),
        ("32I", "R_32I", "R_8I", "R_32I"),
    ],
)
def test_types(lt, compute, scale, inputs, result):
    alpha, beta = (2 - 1j, 0.5j) if scale.startswith("C") else (2, -3)
    a, b, product = factors(lt, inputs, "CN")
    c, d = lt.array(result, M, N), lt.array(result, M, N, ld=M)
    lt.matmul(alpha, a, b, beta, c, d, compute=compute, scale=scale, ops="CN")
    d.check(alpha * product + beta * c.values, 1e-13 if compute == "64F" else SUM_ERROR)
    c.check(c.values)


def test_a_result_of_bytes_is_scaled_in_floats_rounded_and_saturated(lt):
    a, b, product = factors(lt, "R_8I", "TN")
    d, bias = lt.array("R_8I", M, N), lt.array("R_32F", M, 1, values=np.arange(M)[:, None] / 4)
    options = {"compute": "32I", "ops": "TN", "epilogue": "BIAS", "bias_pointer": bias.address}
    lt.matmul(1 / 128, a, b, 0.5, d, d, **options)
    expected = np.rint(product / 128 + d.values / 2 + bias.values)
    assert expected.max() > 127 and expected.min() < -128
    d.check(expected.clip(-128, 127))


@pytest.mark.parametrize("ops", ["NN", "NT", "TN", "TT"])
def test_transposes_and_orders(lt, ops):
    for orders in itertools.product(["COL", "ROW"], repeat=3):
        a, b, product = factors(lt, ops=ops, orders=orders)
        c, d = lt.array("R_32F", M, N, orders[0]), lt.array("R_32F", M, N, orders[2])
        lt.matmul(1.5, a, b, 1, c, d, ops=ops)
        d.check(1.5 * product + c.values, SUM_ERROR)


@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 1, 1), (67, 1, 33), (1, 35, 2), (37, 34, 9), (5, 4, 0), (0, 3, 2), (3, 0, 2)]
)
def test_sizes(lt, m, n, k):
    a, b, product = factors(lt, m=m, n=n, k=k)
    d = lt.array("R_32F", m, n)
    lt.matmul(1, a, b, -2, d, d)
    d.check(product - 2 * d.values, SUM_ERROR)


def test_a_term_whose_factor_is_zero_is_not_read(lt):
    a, b, product = factors(lt)
    d = lt.array("R_32F", M, N, values=np.nan)
    for c in (d, (0, d.layout())):
        d.set(np.nan)
        lt.matmul(1, a, b, 0, c, d)
        d.check(product, SUM_ERROR)
    a.set(np.nan)
    lt.matmul(0, a, b, 2, d, d)
    d.check(2 * product, SUM_ERROR)


def test_strided_batches_may_share_a_matrix(lt):
    a, b, _ = factors(lt, batch=3)
    d = lt.array("R_32F", M, N, batch=3)
    lt.matmul(1, (a.address, a.layout(strided_batch_offset=0)), b, 1, d, d)
    d.check(a.values[0] @ b.values + d.values, SUM_ERROR)


def test_batches_of_pointers(lt):
    def by_pointers(array, order):
        return array.pointers(order), array.layout(batch_mode=constant("BATCH_MODE_POINTER_ARRAY"))

    a, b, _ = factors(lt, batch=3)
    c, d = lt.array("R_32F", M, N, batch=3), lt.array("R_32F", M, N, batch=3)
    orders = [[2, 0, 1], [1, 1, 0], [0, 2, 2], [2, 1, 0]]
    pointed = list(map(by_pointers, (a, b, c, d), orders))
    lt.matmul(1, *pointed[:2], 1, *pointed[2:])
    d.check((a.values[orders[0]] @ b.values[orders[1]] + c.values[orders[2]])[::-1], SUM_ERROR)


@pytest.mark.parametrize("order", ["COL", "ROW"])
@pytest.mark.parametrize(
    "mode", ["DEVICE", "DEVICE_VECTOR", "ALPHA_DEVICE_VECTOR_BETA_ZERO", "ALPHA_DEVICE_VECTOR_BETA_HOST"]
)
def test_pointer_modes(lt, mode, order):
    a, b, product = factors(lt, batch=2)
    d = lt.array("R_32F", M, N, order, batch=2)
    alpha = lt.array("R_32F", M if "VECTOR" in mode else 1, 1, batch=2 if mode.endswith("HOST") else 1)
    options = {"pointer_mode": constant(f"POINTER_MODE_{mode}")}
    if mode.endswith("HOST"):
        beta = beta_values = 0.25
        options["alpha_vector_batch_stride"] = alpha.batch_stride
    elif mode.endswith("ZERO"):
        beta, beta_values = None, 0
    else:
        beta = lt.array("R_32F", alpha.shape[1], 1)
        beta_values = beta.values
    lt.matmul(alpha, a, b, beta, d, d, **options)
    d.check(alpha.values * product + beta_values * d.values, SUM_ERROR)


def test_a_cublas_handle_serves(lt):
    a, b, product = factors(lt)
    d = lt.array("R_32F", M, N)
    lt.matmul(1, a, b, 0, d, d, handle=lt.make("cublasCreate_v2"))
    d.check(product, SUM_ERROR)


def test_a_captured_product_runs_with_each_launch_of_the_graph_and_not_before(lt):
    a, b, _ = factors(lt)
    d, sums = lt.array("R_32F", M, N), lt.array("R_32F", M, 1)
    alpha, beta = lt.array("R_32F", 1, 1, values=2), lt.array("R_32F", 1, 1, values=1)
    options = {
        "pointer_mode": constant("POINTER_MODE_DEVICE"),
        "epilogue": "BGRADA",
        "bias_pointer": sums.address,
    }
    stream, graph = lt.make("cudaStreamCreate"), bytearray(8)
    lt.succeed("cudaStreamBeginCapture", stream, 0)
    lt.matmul(alpha, a, b, beta, d, d, stream=stream, **options)
    lt.succeed("cudaStreamEndCapture", stream, graph)
    executable = lt.make("cudaGraphInstantiate", int.from_bytes(graph, "little"), 0)
    d.check(d.values)
    sums.check(sums.values)

    alpha.set(3)
    a.set(a.values / 2)
    for _ in range(2):
        lt.succeed("cudaGraphLaunch", executable, stream)
    d.check(d.values + 6 * a.values @ b.values, SUM_ERROR)
    sums.check(a.values.sum(2, keepdims=True), SUM_ERROR)
