"""Every epilogue against numpy, on batches."""

import numpy as np
import pytest

from tests.blas.lt.client import ROUNDING, data_type, random
from tests.blas.lt.test_matmul import SUM_ERROR, factors

M, N, BATCH = 37, 5, 2
MASK_BYTES = 32  # a column's


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def gelu_derivative(x):
    return gelu(x + 1e-30j).imag / 1e-30


def bits(mask_bytes):
    return np.unpackbits(mask_bytes.astype("i1").view("u1"), axis=1, bitorder="little")


class Case:
    def __init__(self, lt, epilogue, type="R_32F", bias_type=None, auxiliary_type=None, ops="NN"):
        self.lt, self.error = lt, 1e-13 if type == "R_64F" else SUM_ERROR
        self.a, self.b, product = factors(lt, type, ops, batch=BATCH, m=M, n=N)
        self.d = lt.array(type, M, N, batch=BATCH)
        self.sum = 0.5 * product + 2 * self.d.values
        self.bias = lt.array(bias_type or type, N if epilogue == "BGRADB" else M, 1, batch=BATCH)
        if "RELU" in epilogue:
            self.auxiliary, unit = lt.array("R_8I", MASK_BYTES, N, batch=BATCH, ld=MASK_BYTES), 8
        else:
            values = random.uniform(-4, 4, self.d.shape)
            self.auxiliary, unit = (
                lt.array(auxiliary_type or type, M, N, batch=BATCH, ld=48, values=values),
                1,
            )
        options = {
            "bias_pointer": self.bias.address,
            "bias_batch_stride": self.bias.batch_stride,
            "bias_data_type": data_type(bias_type) if bias_type else -1,
            "epilogue_aux_pointer": self.auxiliary.address,
            "epilogue_aux_ld": self.auxiliary.ld * unit,
            "epilogue_aux_batch_stride": self.auxiliary.batch_stride * unit,
            "epilogue_aux_data_type": data_type(auxiliary_type) if auxiliary_type else -1,
        }
        if type == "R_64F":
            options |= {"compute": "64F", "scale": type}
        lt.matmul(0.5, self.a, self.b, 2, self.d, self.d, epilogue=epilogue, ops=ops, **options)


def check_forward(lt, epilogue, **types):
    case = Case(lt, epilogue, **types)
    x = case.sum + (case.bias.values if "BIAS" in epilogue else 0)
    case.d.check(gelu(x) if "GELU" in epilogue else x.clip(0) if "RELU" in epilogue else x, case.error)
    case.bias.check(case.bias.values)
    if "GELU_AUX" in epilogue:
        case.auxiliary.check(x, case.error)
    elif "RELU_AUX" in epilogue:
        assert abs(x).min() > case.error
        np.testing.assert_array_equal(bits(case.auxiliary.fetch())[:, :M], x > 0)
    else:
        case.auxiliary.check(case.auxiliary.values)


def check_backward(lt, epilogue, **types):
    case = Case(lt, epilogue, **types)
    given = case.auxiliary.values
    expected = case.sum * (bits(given)[:, :M] if "RELU" in epilogue else gelu_derivative(given))
    case.d.check(expected, case.error)
    case.auxiliary.check(given)
    if "BGRAD" in epilogue:
        roundings = ROUNDING[case.d.type[2:]] * abs(expected).sum(2).max()
        case.bias.check(expected.sum(2, keepdims=True), case.error + roundings)
    else:
        case.bias.check(case.bias.values)


@pytest.mark.parametrize(
    "epilogue",
    [
        "BIAS",
        "RELU",
        "RELU_BIAS",
        "RELU_AUX",
        "RELU_AUX_BIAS",
        "GELU",
        "GELU_BIAS",
        "GELU_AUX",
        "GELU_AUX_BIAS",
    ],
)
def test_forward(lt, epilogue):
    check_forward(lt, epilogue)


@pytest.mark.parametrize("epilogue", ["DRELU", "DRELU_BGRAD", "DGELU", "DGELU_BGRAD"])
def test_backward(lt, epilogue):
    check_backward(lt, epilogue)


@pytest.mark.parametrize(
    "types",
    [
        {"type": "R_16BF"},
        {"type": "R_64F"},
        {"type": "R_16F", "bias_type": "R_32F", "auxiliary_type": "R_32F"},
    ],
    ids=lambda types: "-".join(types.values()),
)
def test_other_types(lt, types):
    check_forward(lt, "GELU_AUX_BIAS", **types)
    check_backward(lt, "DGELU_BGRAD", **types)


@pytest.mark.parametrize("ops", ["NT", "TN"])
@pytest.mark.parametrize("epilogue", ["BGRADA", "BGRADB"])
def test_an_inputs_sums_are_not_scaled(lt, epilogue, ops):
    case = Case(lt, epilogue, ops=ops)
    case.d.check(case.sum, case.error)
    terms = (case.a if epilogue == "BGRADA" else case.b).values
    case.bias.check(terms.sum(2 if ops == "NT" else 1)[..., None], case.error)


def test_a_bias_goes_by_rows_in_row_order_too(lt):
    a, b, product = factors(lt, batch=BATCH, m=M, n=N)
    d, bias = lt.array("R_32F", M, N, "ROW", BATCH), lt.array("R_32F", M, 1)
    lt.matmul(1, a, b, 0, d, d, epilogue="RELU_BIAS", bias_pointer=bias.address)
    d.check((product + bias.values).clip(0), SUM_ERROR)


def test_the_sums_of_no_columns_are_zero(lt):
    a, b, _ = factors(lt, m=M, n=N, k=0)
    d, sums = lt.array("R_32F", M, N), lt.array("R_32F", M, 1, values=np.nan)
    lt.matmul(1, (0, a.layout()), (0, b.layout()), 0, d, d, epilogue="BGRADA", bias_pointer=sums.address)
    d.check(0)
    sums.check(0)


def test_bias_gradients_survive_a_reset_of_the_device(lt):
    for _ in range(2):
        check_backward(lt, "DRELU_BGRAD", type="R_16F")
        lt.succeed("cudaDeviceReset")
