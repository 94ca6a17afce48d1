"""What NVIDIA's cublasLt.h says, in its code and in its comments."""

import functools
import re
import struct
from typing import NamedTuple

from tests.support.blas_headers import blas_include
from tests.support.toolchain import cuda_include

_FORMATS = {"int8_t": "b", "uint16_t": "H", "int32_t": "i", "uint32_t": "I", "int64_t": "q", "uint64_t": "Q"}
_FORMATS |= {"float": "f", "void *": "Q", "cublasLtEmulationDesc_t": "Q"}
_PREFIXES = {
    "MatrixLayout": "CUBLASLT_MATRIX_LAYOUT_",
    "MatmulDesc": "CUBLASLT_MATMUL_DESC_",
    "MatrixTransformDesc": "CUBLASLT_MATRIX_TRANSFORM_DESC_",
    "MatmulPreference": "CUBLASLT_MATMUL_PREF_",
    "MatmulAlgoConfig": "CUBLASLT_ALGO_CONFIG_",
    "MatmulAlgoCap": "CUBLASLT_ALGO_CAP_",
}


class Attribute(NamedTuple):
    number: int
    format: str
    default: int | None

    def pack(self, value):
        return struct.pack(self.format, value)


def text():
    return (blas_include() / "cublasLt.h").read_text()


@functools.cache
def constants():
    """The enumerators that are a number, or a union of others."""
    sources = [cuda_include() / "library_types.h", blas_include() / "cublas_api.h"]
    code = "".join(path.read_text() for path in sources) + text()
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", code, flags=re.S)
    values = {}
    for body in re.findall(r"typedef enum[^{;]*\{(.*?)\}", code, re.S):
        value = -1
        for name, given in re.findall(r"\b(CU\w+)(?:\s*=([^,]*))?", body):
            terms = re.findall(r"-?\w+", given)
            value = (
                sum(values[term] if term in values else int(term, 0) for term in terms)
                if terms
                else value + 1
            )
            values[name] = value
    return values


@functools.cache
def attributes(kind):
    """By name in lower case. The type and the default are in the last lines of each one's comment."""
    found = {}
    prefix = _PREFIXES[kind]
    for comment, name in re.findall(rf"/\*\*((?:(?!\*/).)*)\*/\s*{prefix}(\w+)", text(), re.S):
        c_type = re.findall("|".join(rf"\b{re.escape(each)}(?!\w)" for each in _FORMATS), comment)[-1]
        default = re.findall(r"default: (?:uint64_t\()?(-?\w+)", comment)
        found[name.lower()] = Attribute(
            constants()[prefix + name], _FORMATS[c_type], _value(default[-1]) if default else None
        )
    return found


def _value(word):
    return int(word) if word.lstrip("-").isdigit() else (constants() | {"NULL": 0}).get(word)
