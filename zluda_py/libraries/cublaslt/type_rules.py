"""The types that go together in a product."""

from collections.abc import Collection
from typing import NamedTuple

from zluda_py.libraries.blas.problems import Element
from zluda_py.libraries.cublas.enums import Compute, element_of
from zluda_py.libraries.cublas.status import unsupported
from zluda_py.libraries.cublaslt.enums import EpilogueKind, member_of


class Types(NamedTuple):
    compute: Element
    scale: Element  # of alpha and beta
    inputs: Element  # of A and B
    result: Element  # of C and D

    @property
    def accumulator(self) -> Element:
        return Element.F32 if self.compute is Element.F16 else self.compute

    @property
    def epilogues(self) -> Collection[EpilogueKind]:
        if self.scale.is_complex or self.scale is Element.I32:
            return [EpilogueKind.DEFAULT]
        if self.inputs is Element.I8:
            return [EpilogueKind.DEFAULT, EpilogueKind.RELU, EpilogueKind.BIAS, EpilogueKind.RELU_BIAS]
        return list(EpilogueKind)


# The pedantic, fast and emulated compute types allow what their plain one does, and are computed as it is.
LEGAL_TYPES = [
    Types(*(Element[name] for name in row.split()))
    for row in (
        "F16 F16 F16  F16",
        "F32 F32 F16  F16",
        "F32 F32 F16  F32",
        "F32 F32 BF16 BF16",
        "F32 F32 BF16 F32",
        "F32 F32 I8   F32",
        "F32 F32 F32  F32",
        "C32 C32 C32  C32",
        "F64 F64 F64  F64",
        "C64 C64 C64  C64",
        "I32 I32 I8   I32",
        "I32 F32 I8   I8",
    )
]
_BY_REAL_COMPUTE = {types._replace(compute=types.compute.real): types for types in LEGAL_TYPES}
NARROW_FLOATS = {28: "8F_E4M3", 29: "8F_E5M2", 30: "8F_UE8M0", 31: "6F_E2M3", 32: "6F_E3M2", 33: "4F_E2M1"}


def stored_element(data_type: int, name: str) -> Element:
    if data_type in NARROW_FLOATS:
        raise unsupported(f"{name} is CUDA_R_{NARROW_FLOATS[data_type]}: no float under 16 bits is supported")
    return element_of(data_type, name)


def types_of(compute_type: int, scale_type: int, *data_types: int) -> Types:
    """`data_types` are those of A, B, C and D."""
    compute = member_of(Compute, compute_type, "COMPUTE_TYPE")
    scale = stored_element(scale_type, "SCALE_TYPE")
    a, b, c, d = map(stored_element, data_types, "ABCD")
    types = _BY_REAL_COMPUTE.get(Types(compute.element, scale, a, d))
    if types is None or (a, c) != (b, d):
        raise unsupported(
            f"CUBLAS_{compute.name} with factors of {scale.name} does not take"
            f" A of {a.name}, B of {b.name}, C of {c.name} and D of {d.name}"
        )
    return types
