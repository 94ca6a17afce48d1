"""Finding, inspecting and configuring the one algorithm."""

import struct

import pytest

from tests.blas.lt import header
from tests.blas.lt.client import INVALID_VALUE, NOT_SUPPORTED, data_type
from tests.blas.lt.test_matmul import SUM_ERROR, M, N, factors

RESULT_SIZE = 96
COMPUTE_32F = header.constants()["CUBLAS_COMPUTE_32F"]
ONLY_TENSOR_CORES = 2**64 - 2


def types(inputs):
    return COMPUTE_32F, *map(data_type, ["R_32F", inputs, inputs, "R_32F", "R_32F"])


def initialized(lt, inputs="R_32F"):
    algorithm = bytearray(64)
    lt.succeed("cublasLtMatmulAlgoInit", lt.handle, *types(inputs), 0, algorithm)
    return algorithm


@pytest.fixture
def problem(host):
    a, b, product = factors(host)
    d = host.array("R_32F", M, N)
    return a, b, d, product


def search(lt, problem, requested=3, operation=None, **wishes):
    a, b, d, _ = problem
    results, found = bytearray(b"\xee" * 3 * RESULT_SIZE), bytearray(b"\xee" * 4)
    layouts = [each.layout() for each in (a, b, d, d)]
    arguments = (operation or lt.operation(), *layouts, lt.describe("MatmulPreference", **wishes), requested)
    return lt.call("cublasLtMatmulAlgoGetHeuristic", lt.handle, *arguments, results, found), found[0], results


def test_the_heuristic_gives_one_algorithm_that_runs_without_workspace(host, problem):
    a, b, d, product = problem
    status, found, results = search(host, problem)
    assert (status, found, struct.unpack_from("Qi", results, 64)) == (0, 1, (0, 0))
    assert results[RESULT_SIZE:] == b"\xee" * 2 * RESULT_SIZE
    host.matmul(1, a, b, 0, d, d, algorithm=results[:64])
    d.check(product, SUM_ERROR)


def test_the_heuristic_needs_no_pointers(host, problem):
    assert search(host, problem, operation=host.operation(epilogue="GELU_BIAS"))[:2] == (0, 1)


def test_the_heuristic_finds_nothing_for_what_would_fail(host, problem):
    assert search(host, problem, requested=0)[:2] == (INVALID_VALUE, 0)
    assert search(host, problem, operation=host.operation(a_scale_pointer=8))[:2] == (NOT_SUPPORTED, 0)
    assert search(host, problem, impl_mask=ONLY_TENSOR_CORES)[:2] == (NOT_SUPPORTED, 0)
    assert "excludes FMA" in host.said


def test_there_is_one_id(host):
    ids, found = bytearray(b"\xee" * 8), bytearray(4)
    host.succeed("cublasLtMatmulAlgoGetIds", host.handle, *types("R_16F"), 2, ids, found)
    assert (ids, found[0]) == (bytes(4) + b"\xee" * 4, 1)
    for inputs, id, status in [("R_32F", 1, INVALID_VALUE), ("R_64F", 0, NOT_SUPPORTED)]:
        assert host.call("cublasLtMatmulAlgoInit", host.handle, *types(inputs), id, bytearray(64)) == status


def test_an_algorithm_runs_only_untuned_and_on_its_types(host, problem):
    a, b, d, _ = problem

    def statuses(algorithm):
        arguments = (host.operation(), *(each.layout() for each in (a, b, d, d)), algorithm)
        checked = host.call("cublasLtMatmulAlgoCheck", host.handle, *arguments, bytearray(RESULT_SIZE))
        return {checked, host.try_matmul(1, a, b, 0, d, d, algorithm=algorithm)}

    assert statuses(initialized(host)) == {0}
    assert statuses(initialized(host, "R_16F")) == statuses(bytearray(64)) == {INVALID_VALUE}
    settings = dict(header.attributes("MatmulAlgoConfig"))
    del settings["id"]
    assert host.set("MatmulAlgoConfig", initialized(host), "id", 0) == INVALID_VALUE
    for name, setting in settings.items():
        algorithm = initialized(host)
        assert host.get("MatmulAlgoConfig", algorithm, name) == setting.default
        assert host.set("MatmulAlgoConfig", algorithm, name, 2) == 0
        assert statuses(algorithm) == {NOT_SUPPORTED} and name.upper() in host.said


def test_capabilities(host):
    algorithm, capabilities = initialized(host, "R_16F"), dict(header.attributes("MatmulAlgoCap"))
    for name in ("tile_ids", "stages_ids"):
        written = bytearray(b"\xee" * 8)
        host.succeed(
            "cublasLtMatmulAlgoCapGetAttribute", algorithm, capabilities.pop(name).number, 0, 0, written
        )
        assert written == bytes(8)
    values = {name: host.get("MatmulAlgoCap", algorithm, name) for name in capabilities}
    assert {name: value for name, value in values.items() if value} == {
        "strided_batch_support": 1,
        "pointer_array_batch_support": 1,
        "out_of_place_result_support": 1,
        "pointer_mode_mask": 0b11111,
        "epilogue_mask": 0b11_1111_1111,
        "numerical_impl_flags": 0x01_02_01,  # of halves, in floats, by FMA
        "min_alignment_a_bytes": 2,
        "min_alignment_b_bytes": 2,
        "min_alignment_c_bytes": 4,
        "min_alignment_d_bytes": 4,
    }
