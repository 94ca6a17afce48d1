"""Works around a fault of LLVM 19 in SDWA, the instructions that compute on bytes and halves of registers.

It exchanges their two registers without the choice of parts, and without turning a subtraction round. So it
takes `a.lo - b.hi` and `b.lo - a.hi` for one value (LLVM's pull request 106920).
"""

import functools

from zluda_py.amdgpu_backend.comgr import Comgr
from zluda_py.amdgpu_backend.targets import Processor

_FAMILIES_WITH_SDWA = ("RDNA 1", "RDNA 2", "CDNA 1", "CDNA 2", "CDNA 3", "CDNA 4")

_MIRRORED_DIFFERENCES = """
target triple = "amdgcn-amd-amdhsa"
define <2 x i32> @probe(i32 %a, i32 %b) {
  %a.lo = and i32 %a, 65535
  %b.lo = and i32 %b, 65535
  %a.hi = lshr i32 %a, 16
  %b.hi = lshr i32 %b, 16
  %first = sub i32 %a.lo, %b.hi
  %second = sub i32 %b.lo, %a.hi
  %half = insertelement <2 x i32> poison, i32 %first, i32 0
  %both = insertelement <2 x i32> %half, i32 %second, i32 1
  ret <2 x i32> %both
}
"""


@functools.cache
def _has_fault(compiler: Comgr) -> bool:
    """Asks by trial, because comgr's version does not say which LLVM it was built with."""
    return compiler.assembly(_MIRRORED_DIFFERENCES, "gfx1030").count("_sdwa ") == 1


def options(compiler: Comgr, processor: Processor) -> list[str]:
    is_at_risk = processor.family in _FAMILIES_WITH_SDWA and _has_fault(compiler)
    return ["-mllvm", "-amdgpu-sdwa-peephole=0"] if is_at_risk else []
