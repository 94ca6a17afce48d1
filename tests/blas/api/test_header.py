"""Our exports, signatures and constants against NVIDIA's header."""

import ctypes
import re
from typing import get_type_hints

import pytest

from tests.blas.api.prototypes import prototypes
from tests.conformance.headers import check
from tests.support.blas_headers import blas_include
from tests.support.symbols import exports_of
from zluda_py import config
from zluda_py.libraries.blas.problems import Element
from zluda_py.libraries.cublas import cublas, enums
from zluda_py.libraries.cublas.status import BlasStatus
from zluda_py.shim.marshalling import codec_for

NEWEST = "libcublas.so.13"
ENUMS = {
    "CUBLAS_STATUS_{}": BlasStatus,
    "CUBLAS_OP_{}": enums.Op,
    "CUBLAS_FILL_MODE_{}": enums.FillMode,
    "CUBLAS_DIAG_{}": enums.Diag,
    "CUBLAS_SIDE_{}": enums.Side,
    "CUBLAS_POINTER_MODE_{}": enums.PointerMode,
    "CUBLAS_ATOMICS_{}": enums.AtomicsMode,
    "CUBLAS_EMULATION_STRATEGY_{}": enums.EmulationStrategy,
    "CUBLAS_{}": [*enums.MathMode, *enums.Compute],
    "{}": enums.LibraryProperty,
}
# A bit for each parameter, after a leading 0b10.
_WIDE_PARAMETERS = """
#include <initializer_list>
template <class R, class... P> constexpr long wide_parameters(R (*)(P...)) {
    long bits = 1;
    for (bool is_wide : {false, sizeof(P) == 8 ...}) bits = bits * 2 + is_wide;
    return bits;
}
"""


def test_constants():
    values = {pattern.format(each.name): each for pattern, members in ENUMS.items() for each in members}
    values["CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION"] = enums.DISALLOW_REDUCED_PRECISION_REDUCTION
    for element in Element:
        kind, bits = re.fullmatch(r"(\D+)(\d+)", element.name).groups()
        values[f"CUDA_C_{bits}F" if kind == "C" else f"CUDA_R_{bits}{kind}"] = element.value
    check("cublas_v2.h", values, blas_include())


def test_each_parameter_has_the_headers_size(tmp_path):
    values = {}
    for name, (function, _) in cublas.exports[NEWEST].items():
        *hints, _ = get_type_hints(function, include_extras=True).values()
        sizes = [ctypes.sizeof(codec_for(hint).storage) for hint in hints]
        values[f"wide_parameters({name})"] = int("10" + "".join(str(size // 8) for size in sizes), 2)
    header = (blas_include() / "cublas_api.h").read_text()
    without_overloads = re.sub(r"(static inline cublasStatus_t )(?=cublas(?!Migrate))", r"\1inline_", header)
    (tmp_path / "api.h").write_text(f"#define CUBLASAPI\n{without_overloads}{_WIDE_PARAMETERS}")
    check(tmp_path / "api.h", values, blas_include())


def test_every_function_can_be_marshalled():
    assert all(cublas.entry_point(name) for name in cublas.exports[NEWEST])
    assert set(cublas.exports[NEWEST]) <= exports_of(config.NATIVE_LIBRARIES / NEWEST)


def test_all_that_the_headers_declare_is_exported():
    declared = set(prototypes())
    for header in ("cublas.h", "cublasXt.h"):
        declared |= set(re.findall(r"CUBLASWINAPI\s+(cublas\w+)\s*\(", (blas_include() / header).read_text()))
    assert len(declared) > 700
    assert declared <= exports_of(config.NATIVE_LIBRARIES / NEWEST)


@pytest.mark.parametrize("release", enums.RELEASES)
@pytest.mark.parametrize(("library", "name"), [("cublas", "cublasSgemm_v2"), ("cublasLt", "cublasLtMatmul")])
def test_symbols_are_versioned_with_the_soname(library, name, release):
    soname = f"lib{library}.so.{release}"
    dlvsym = ctypes.CDLL(None).dlvsym
    dlvsym.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(ctypes.CDLL(config.NATIVE_LIBRARIES / soname)._handle)
    assert dlvsym(handle, name.encode(), soname.encode())
    assert dlvsym(handle, name.encode(), f"lib{library}.so.10".encode()) is None
