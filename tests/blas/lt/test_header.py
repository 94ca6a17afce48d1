"""Our enums, structs and functions against NVIDIA's header, with the C++ compiler as the judge."""

import ctypes
import re
from typing import get_type_hints

import pytest

from tests.blas.lt import header
from tests.conformance.headers import check, layout_of
from tests.support.blas_headers import blas_include
from zluda_py.libraries.cublaslt import algorithm, cublaslt, descriptors, enums, heuristics, type_rules
from zluda_py.shim.marshalling import codec_for

ENUMS = {
    "CUBLASLT_ORDER_{}": enums.Order,
    "CUBLASLT_BATCH_MODE_{}": enums.BatchMode,
    "CUBLASLT_POINTER_MODE_{}": enums.PointerMode,
    "CUBLASLT_EPILOGUE_{}": enums.EpilogueKind,
    "CUBLASLT_SEARCH_{}": enums.Search,
    "CUBLASLT_NUMERICAL_IMPL_FLAGS_{}": algorithm.Numerics,
}
NOT_IMPLEMENTED = re.compile("cublasLt(Logger|EmulationDesc).*|cublasLtDisableCpuInstructionsSetMask")
# The size of each parameter, as a digit.
SIZES = """
template <class R, class... P> constexpr long sizes(R (*)(P...)) {
    long digits = 0;
    return ((digits = digits * 10 + sizeof(P)), ..., digits);
}
"""


def test_constants_and_structs():
    values = {form.format(member.name): member for form, members in ENUMS.items() for member in members}
    values |= {f"CUDA_R_{name}": number for number, name in type_rules.NARROW_FLOATS.items()}
    values |= {
        f"sizeof(cublasLt{kind.__name__}Opaque_t)": sizes[13] for kind, sizes in descriptors.STORAGE.items()
    }
    values |= layout_of(heuristics.cublasLtMatmulHeuristicResult_t)
    values["sizeof(cublasLtMatmulAlgo_t)"] = algorithm.STORAGE
    values["CUBLAS_FILL_MODE_FULL"] = enums.FILL_MODE_FULL
    check("cublasLt.h", values, blas_include())


def test_the_headers_functions_are_there_with_its_parameters(tmp_path):
    exports = cublaslt.exports["libcublasLt.so.13"]
    declared = set(re.findall(r"CUBLASWINAPI (cublasLt\w+)\(", header.text()))
    assert set(exports) == {name for name in declared if not NOT_IMPLEMENTED.fullmatch(name)}
    values = {}
    for name, export in exports.items():
        *parameters, _ = get_type_hints(export.function, include_extras=True).values()
        digits = "".join(str(ctypes.sizeof(codec_for(hint).storage)) for hint in parameters)
        values[f"sizes({name})"] = int(digits or 0)
    (tmp_path / "sizes.h").write_text(f"#include <cublasLt.h>\n{SIZES}")
    check(tmp_path / "sizes.h", values, blas_include())


@pytest.mark.parametrize("release", [11, 12, 13])
def test_versions(host, release):
    parts = [bytearray(4) for _ in range(3)]
    for index, part in enumerate(parts):
        host.succeed("cublasLtGetProperty", index, part, release=release)
    major, minor, patch = (part[0] for part in parts)
    assert major == release == host.call("cublasLtGetCudartVersion", release=release, result="size") // 1000
    assert (
        host.call("cublasLtGetVersion", release=release, result="size") == major * 10000 + minor * 100 + patch
    )


def test_statuses_have_names_and_texts(host):
    statuses = {name: code for name, code in header.constants().items() if name.startswith("CUBLAS_STATUS_")}
    assert {
        host.call("cublasLtGetStatusName", code, result="text").decode(): code for code in statuses.values()
    } == statuses
    texts = {host.call("cublasLtGetStatusString", code, result="text") for code in statuses.values()}
    assert len(texts) == len(statuses) == 10
