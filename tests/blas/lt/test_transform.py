"""cublasLtMatrixTransform against numpy."""

import numpy as np
import pytest

from tests.blas.lt.client import (
    INVALID_VALUE,
    NOT_SUPPORTED,
    OPS,
    applied,
    constant,
    data_type,
    factor,
    operand,
)

M, N = 9, 14
NOTHING = (0, 0)


def transform(lt, alpha, a, beta, b, c, scale="R_32F", ops="NN", **attributes):
    attributes |= {"transa": OPS[ops[0]], "transb": OPS[ops[1]]}
    description = lt.describe("MatrixTransformDesc", data_type(scale), **attributes)
    terms = (factor(alpha, scale), *operand(a), factor(beta, scale), *operand(b))
    return lt.call("cublasLtMatrixTransform", lt.handle, description, *terms, *operand(c), 0)


@pytest.mark.parametrize(
    ("type", "ops"), [("R_32F", "NT"), ("R_64F", "TN"), ("C_32F", "CT"), ("R_32I", "NN")]
)
def test_sums(lt, type, ops):
    shapes = [(M, N) if op == "N" else (N, M) for op in ops]
    a, b = lt.array(type, *shapes[0], "ROW", 2), lt.array(type, *shapes[1], "COL", 2)
    c = lt.array(type, M, N, "ROW", 2)
    assert transform(lt, 2, a, -3, b, c, type, ops) == 0
    c.check(2 * applied(ops[0], a.values) - 3 * applied(ops[1], b.values), 1e-14 if type == "R_64F" else 1e-6)


@pytest.mark.parametrize(("source", "target"), [("R_32F", "R_16BF"), ("R_16F", "R_32F"), ("R_8I", "R_8I")])
def test_either_matrix_alone_changes_its_order_and_type(lt, source, target):
    a, c = lt.array(source, M, N), lt.array(target, M, N, "ROW")
    assert transform(lt, 1, a, None, NOTHING, c) == 0
    c.check(a.values)
    assert transform(lt, 0, NOTHING, 0.5, a, c) == 0
    c.check(np.rint(a.values / 2) if target == "R_8I" else a.values / 2)


def test_floats_become_bytes_by_rounding_and_saturating(lt):
    a, c = (
        lt.array("R_32F", 6, 1, values=[[0.25], [0.75], [-1.25], [1.3], [100], [-1e20]]),
        lt.array("R_8I", 6, 1),
    )
    assert transform(lt, 2, a, 0, NOTHING, c) == 0
    c.check([[0], [2], [-2], [3], [127], [-128]])


def test_in_place_with_factors_on_the_device(lt):
    b, c = lt.array("R_32F", M, N, values=np.nan), lt.array("R_32F", M, N)
    alpha, beta = lt.array("R_32F", 1, 1), lt.array("R_32F", 1, 1, values=0)
    assert transform(lt, alpha, c, beta, b, c, pointer_mode=constant("POINTER_MODE_DEVICE")) == 0
    c.check(alpha.values * c.values)


def test_refusals(host):
    a, c = host.array("R_32F", M, M), host.array("R_32F", M, M)
    for status, cause, arguments, options in [
        (INVALID_VALUE, "B is null", (1, a, 1, NOTHING, c), {}),
        (INVALID_VALUE, "MatrixLayout", (1, (a.address, 0), 0, NOTHING, c), {}),
        (INVALID_VALUE, "op(A) is 9 x 14", (1, host.array("R_32F", M, N), 0, NOTHING, c), {}),
        (NOT_SUPPORTED, "same memory", (1, c, 0, NOTHING, c), {"ops": "TN"}),
        (NOT_SUPPORTED, "factors are of I32", (1, a, 0, NOTHING, c), {"scale": "R_32I"}),
        (
            NOT_SUPPORTED,
            "COL32",
            (1, a, 0, NOTHING, (c.address, c.layout(order=constant("ORDER_COL32")))),
            {},
        ),
    ]:
        assert transform(host, *arguments, **options) == status and cause in host.said
    c.check(c.values)
