"""What the code generator needs to know of a processor."""

from collections.abc import Mapping
from typing import NamedTuple

from zluda_py.cpu_backend import neon
from zluda_py.errors import CudaError
from zluda_py.status import Status


class Architecture(NamedTuple):
    triple: str
    helper_attributes: str  # for a function that leaves every register as it found it, where LLVM has those
    sets_float_mode: str | None  # the intrinsic for it, if there is a mode that zeroes only operands
    stand_ins: Mapping[str, str]  # definitions of the "intrinsics" below that are not LLVM's


_X86 = Architecture(
    triple="x86_64-unknown-linux-gnu",
    # LLVM would restore the vector registers and then clear their upper halves.
    helper_attributes='"no_caller_saved_registers" "target-features"="-vzeroupper"',
    sets_float_mode="llvm.x86.sse.ldmxcsr",
    stand_ins={},
)
_ARM = Architecture(
    triple="aarch64-unknown-linux-gnu", helper_attributes="", sets_float_mode=None, stand_ins=neon.DEFINITIONS
)


class Isa(NamedTuple):
    architecture: Architecture
    lanes: int  # of 32 bits, in a register
    permute: str  # the intrinsic that picks them by index
    half_product: str  # the intrinsic that sums the products of two pairs of 16 bits
    byte_product: str | None  # the one that adds the products of four unsigned bytes with four signed ones
    masked_loads: tuple[int, ...]  # the widths of the elements for which these are worth using
    masked_stores: tuple[int, ...]
    has_mask_registers: bool
    has_gather: bool  # LLVM's expansion of a missing one is far too slow to compile
    converts_i64: bool  # to and from floats, in vectors


_AVX2 = Isa(
    architecture=_X86,
    lanes=8,
    permute="llvm.x86.avx2.permd",
    half_product="llvm.x86.avx2.pmadd.wd",
    byte_product=None,
    masked_loads=(32, 64),
    masked_stores=(),  # they exist, but AMD's processors take longer over them than over a loop
    has_mask_registers=False,
    has_gather=False,
    converts_i64=False,
)
_AVX512 = Isa(
    architecture=_X86,
    lanes=16,
    permute="llvm.x86.avx512.permvar.si.512",
    half_product="llvm.x86.avx512.pmaddw.d.512",
    byte_product=None,
    masked_loads=(8, 16, 32, 64),
    masked_stores=(8, 16, 32, 64),
    has_mask_registers=True,
    has_gather=True,
    converts_i64=True,
)
_NEON = _AVX2._replace(
    architecture=_ARM,
    permute=neon.PERMUTE,
    half_product=neon.HALF_PRODUCT,
    masked_loads=(),
    converts_i64=True,
)

_PROCESSORS = {
    **dict.fromkeys(("x86-64-v3", "haswell", "znver3"), _AVX2),
    **dict.fromkeys(("x86-64-v4", "skylake-avx512", "znver4"), _AVX512),
    "x86-64-v4+avx512vnni": _AVX512._replace(byte_product="llvm.x86.avx512.vpdpbusd.512"),
    "aarch64": _NEON,
}


def isa_of(processor: str) -> Isa:
    if processor not in _PROCESSORS:
        known = ", ".join(_PROCESSORS)
        raise CudaError(Status.NOT_SUPPORTED, f"there is no code for the processor {processor}, only {known}")
    return _PROCESSORS[processor]
