"""What the code generator needs to know of a processor."""

from typing import NamedTuple

from zluda_py.errors import CudaError
from zluda_py.status import Status


class Isa(NamedTuple):
    lanes: int  # of 32 bits, in a register
    permute: str  # the intrinsic that picks them by index
    narrowest_masked: int  # the bits of the smallest element that loads and stores can mask
    has_gather: bool  # and LLVM's expansion of a missing one is far too slow to compile
    converts_i64: bool  # to and from floats, in vectors


_AVX2 = Isa(8, "llvm.x86.avx2.permd", narrowest_masked=32, has_gather=False, converts_i64=False)
_AVX512 = Isa(16, "llvm.x86.avx512.permvar.si.512", narrowest_masked=8, has_gather=True, converts_i64=True)

_PROCESSORS = {
    **dict.fromkeys(("x86-64-v3", "haswell", "znver3"), _AVX2),
    **dict.fromkeys(("x86-64-v4", "skylake-avx512", "znver4"), _AVX512),
}


def isa_of(processor: str) -> Isa:
    if processor not in _PROCESSORS:
        known = ", ".join(_PROCESSORS)
        raise CudaError(Status.NOT_SUPPORTED, f"there is no code for the processor {processor}, only {known}")
    return _PROCESSORS[processor]
