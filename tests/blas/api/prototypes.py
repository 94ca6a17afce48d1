"""What NVIDIA's header declares. Tests call by it, and not by our own declarations."""

import functools
import re

from tests.support.blas_headers import blas_include


@functools.cache
def prototypes():
    """For each function, its parameters' types by their names in lower case. `T x[]` is `T*`."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", (blas_include() / "cublas_api.h").read_text(), flags=re.S)
    return {
        function: dict(_parameter(each) for each in parameters.split(",") if each.strip() != "void")
        for function, parameters in re.findall(r"CUBLASWINAPI\s+(cublas\w+)\s*\(([^)]*)\)\s*;", text)
    }


def _parameter(declaration):
    kind, name, brackets = re.fullmatch(r"(.*?)(\w+)(\[\])?", declaration.strip(), re.S).groups()
    return name.lower(), re.sub(r"\bconst\b|\s", "", kind) + ("*" if brackets else "")
