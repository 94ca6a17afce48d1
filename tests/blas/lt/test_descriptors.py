"""Descriptors, with NVIDIA's header as the judge of each attribute's number, size and default."""

import pytest

from tests.blas.lt import header
from tests.blas.lt.client import ALLOC_FAILED, INVALID_VALUE

# What each kind is made from.
KINDS = {
    "MatrixLayout": {"type": 2, "rows": 3, "cols": 2**40, "ld": 5},
    "MatmulDesc": {"compute_type": 68, "scale_type": 4},
    "MatrixTransformDesc": {"scale_type": 1},
    "MatmulPreference": {},
}
TRANSA, ONE = 3, (1).to_bytes(4, "little")


@pytest.fixture(params=["created", "initialized"])
def make(request, host):
    if request.param == "created":
        return lambda kind: host.make(f"cublasLt{kind}Create", *KINDS[kind].values())
    return lambda kind: host.describe(kind, *KINDS[kind].values())


@pytest.mark.parametrize("kind", KINDS)
def test_each_attribute_has_its_default_and_keeps_a_value_of_its_own(host, make, kind):
    descriptor, attributes = make(kind), header.attributes(kind)
    assert len(attributes) >= 4
    for name, attribute in attributes.items():
        default = KINDS[kind].get(name, attribute.default)
        expected = default % 2**64 if attribute.format == "Q" else default
        assert host.get(kind, descriptor, name) == expected, name
    values = {name: 2 ** (8 * len(each.pack(0)) - 2) + each.number for name, each in attributes.items()}
    values |= {name: 1.5 for name, each in attributes.items() if each.format == "f"}
    for name, value in values.items():
        assert host.set(kind, descriptor, name, value) == 0
    assert {name: host.get(kind, descriptor, name) for name in values} == values


def test_sizes_and_pointers_are_checked(host, make):
    matmul, written = make("MatmulDesc"), bytearray(8)
    for arguments in [(TRANSA, ONE + ONE, 8), (TRANSA, ONE, 0), (TRANSA, 0, 4), (9, ONE, 4), (999, ONE, 4)]:
        assert host.call("cublasLtMatmulDescSetAttribute", matmul, *arguments) == INVALID_VALUE
        assert host.call("cublasLtMatmulDescGetAttribute", matmul, *arguments, 0) == INVALID_VALUE
    assert host.get("MatmulDesc", matmul, "transa") == 0
    host.succeed("cublasLtMatmulDescGetAttribute", matmul, TRANSA, 0, 0, written)
    assert written[0] == 4


def test_a_copy_goes_its_own_way(host):
    original = host.operation(ops="TN")
    copy = bytearray(original)
    host.set("MatmulDesc", original, "transa", 2)
    assert [host.get("MatmulDesc", each, "transa") for each in (original, copy)] == [2, 1]


def test_only_an_initialized_descriptor_of_the_right_kind_is_taken(host):
    for wrong in (0, bytearray(256), host.describe("MatmulPreference")):
        assert host.set("MatmulDesc", wrong, "transa", 1) == INVALID_VALUE
        assert "is not an initialised MatmulDesc" in host.said
    assert host.call("cublasLtMatmulDescInit_internal", bytearray(16), 16, 68, 0) == ALLOC_FAILED


@pytest.mark.parametrize("kind", KINDS)
def test_destruction(host, kind):
    descriptor = host.make(f"cublasLt{kind}Create", *KINDS[kind].values())
    assert [host.call(f"cublasLt{kind}Destroy", each) for each in (descriptor, descriptor, 0)] == [
        0,
        INVALID_VALUE,
        0,
    ]


def test_nothing_is_written_beyond_the_smaller_storage_of_cuda_11(host):
    storage = bytearray(b"\xee" * 256)
    host.succeed("cublasLtMatmulDescInit_internal", storage, 184, 68, 0, release=11)
    statuses = {name: host.set("MatmulDesc", storage, name, 1) for name in header.attributes("MatmulDesc")}
    assert storage[184:] == b"\xee" * 72
    newer = {name for name, each in header.attributes("MatmulDesc").items() if each.number > 26}
    assert {name for name, status in statuses.items() if status} == newer


def test_the_preferences_that_only_cuda_11_has(host):
    preference, value = host.make("cublasLtMatmulPreferenceCreate", release=11), bytearray(4)
    for number, default in {2: 1, 4: 1, 10: 3, 11: 1, 13: 0}.items():
        host.succeed("cublasLtMatmulPreferenceGetAttribute", preference, number, value, 4, 0, release=11)
        assert value[0] == default
