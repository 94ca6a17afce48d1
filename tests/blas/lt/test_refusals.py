"""A product that we cannot compute gives cuBLAS's status, names its cause, and writes nothing."""

import pytest

from tests.blas.lt import header
from tests.blas.lt.client import INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED, constant, data_type

SOMEWHERE = 4096
OF_EIGHT_BIT_FLOATS = [
    name for name in header.attributes("MatmulDesc") if "amax" in name or "_scale_" in name
]
GELU = {"epilogue": "GELU_AUX", "epilogue_aux_pointer": SOMEWHERE, "epilogue_aux_ld": 8}
WRONG_OPERATIONS = [
    (INVALID_VALUE, "TRANSA", {"transa": 7}),
    (INVALID_VALUE, "COMPUTE_TYPE", {"compute_type": 0}),
    (INVALID_VALUE, "POINTER_MODE", {"pointer_mode": 5}),
    (INVALID_VALUE, "BATCH_STRIDE must be zero", {"pointer_mode": 3, "alpha_vector_batch_stride": 4}),
    (INVALID_VALUE, "BIAS_POINTER is null", {"epilogue": "BIAS"}),
    (INVALID_VALUE, "BIAS_POINTER is null", {"epilogue": "BGRADB"}),
    (INVALID_VALUE, "AUX_POINTER is null", GELU | {"epilogue_aux_pointer": 0}),
    (INVALID_VALUE, "at least 4", GELU | {"epilogue_aux_ld": 0}),
    (INVALID_VALUE, "multiple of 8", GELU | {"epilogue_aux_ld": 12}),
    (INVALID_VALUE, "multiple of 8", GELU | {"epilogue_aux_batch_stride": 12}),
    (INVALID_VALUE, "multiple of 128", GELU | {"epilogue": "DRELU"}),
    (NOT_SUPPORTED, "AUX_DATA_TYPE is F64", GELU | {"epilogue_aux_data_type": data_type("R_64F")}),
    (NOT_SUPPORTED, "CUBLAS_COMPUTE_64F", {"compute": "64F"}),
    (NOT_SUPPORTED, "factors of F16", {"scale": "R_16F"}),
    (NOT_SUPPORTED, "aligned", {"epilogue": "RELU_AUX", "epilogue_aux_ld": 128, "epilogue_aux_pointer": 2}),
    (NOT_SUPPORTED, "TRANSC", {"transc": 1}),
    (NOT_SUPPORTED, "FILL_MODE", {"fill_mode": 0}),
    (NOT_SUPPORTED, "EMULATION_DESCRIPTOR", {"emulation_descriptor": SOMEWHERE}),
    *((NOT_SUPPORTED, name.upper(), {name: 1}) for name in OF_EIGHT_BIT_FLOATS),
]
WRONG_LAYOUTS = [
    (INVALID_VALUE, "leading dimension is 3", "a", {"ld": 3}),
    (INVALID_VALUE, "leading dimension is -8", "d", {"ld": -8}),
    (INVALID_VALUE, "op(A) is 3 x 4", "a", {"rows": 3}),
    (INVALID_VALUE, "op(B) is 5 x 4", "b", {"rows": 5}),
    (INVALID_VALUE, "C is 4 x 3", "c", {"cols": 3}),
    (INVALID_VALUE, "batch counts", "b", {"batch_count": 2}),
    (INVALID_VALUE, "ORDER", "b", {"order": 9}),
    (NOT_SUPPORTED, "COL4_4R2_8C", "b", {"order": constant("ORDER_COL4_4R2_8C")}),
    (NOT_SUPPORTED, "planar", "a", {"plane_offset": 64}),
    (NOT_SUPPORTED, "too many", "a", {"cols": 2**31}),
    (NOT_SUPPORTED, "CUDA_R_8F_E4M3", "a", {"type": data_type("R_8F_E4M3")}),
    (NOT_SUPPORTED, "B of F16", "b", {"type": data_type("R_16F")}),
    (NOT_SUPPORTED, "C of F16", "c", {"type": data_type("R_16F")}),
]


@pytest.fixture
def refuse(host):
    arrays = {name: host.array("R_32F", 4, 4) for name in "abcd"}

    def check(status, cause, **changes):
        assert host.try_matmul(**{"alpha": 1, "beta": 1} | arrays | changes) == status
        assert cause in host.said
        arrays["d"].check(arrays["d"].values)

    check.arrays = arrays
    return check


def test_operations(refuse):
    assert len(OF_EIGHT_BIT_FLOATS) == 14
    for status, cause, changes in WRONG_OPERATIONS:
        refuse(status, cause, **changes)


def test_layouts(refuse):
    for status, cause, name, changes in WRONG_LAYOUTS:
        array = refuse.arrays[name]
        refuse(status, cause, **{name: (array.address, array.layout(**changes))})


def test_null_pointers(refuse):
    for name in ("alpha", "beta"):
        refuse(INVALID_VALUE, f"{name} is null", **{name: None})
    for name, array in refuse.arrays.items():
        refuse(INVALID_VALUE, f"{name.upper()} is null", **{name: (0, array.layout())})
        refuse(INVALID_VALUE, "MatrixLayout", **{name: (array.address, 0)})


def test_results_that_would_depend_on_timing(host, refuse):
    d = refuse.arrays["d"]
    refuse(INVALID_VALUE, "same memory", c=(d.address, d.layout(ld=4)))
    batches = {name: host.array("R_32F", 4, 4, batch=2) for name in "abcd"}
    refuse(INVALID_VALUE, "overlap", epilogue="BGRADA", bias_pointer=SOMEWHERE, **batches)


def test_epilogues_where_they_have_no_meaning(host, refuse):
    refuse(NOT_SUPPORTED, "column order", d=host.array("R_32F", 4, 4, "ROW"), **GELU)
    arrays = {name: host.array("C_32F", 4, 4) for name in "abcd"}
    refuse(NOT_SUPPORTED, "epilogue RELU", scale="C_32F", epilogue="RELU", **arrays)


def test_a_handle_ends_with_its_destruction(host, refuse):
    handle = host.make("cublasLtCreate")
    assert [host.call("cublasLtDestroy", handle) for _ in range(2)] == [0, NOT_INITIALIZED]
    for wrong in (handle, 0):
        refuse(NOT_INITIALIZED, "", handle=wrong)
