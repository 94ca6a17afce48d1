"""Facts and quirks of each AMD processor. A test holds them to what LLVM's assembler accepts."""

from enum import Enum
from typing import Literal, NamedTuple

from zluda_py.errors import CudaError
from zluda_py.status import Status


class Feature(Enum):
    """Instructions that only some processors have, by their names in LLVM's AMDGPU.td.

    comgr aborts on the intrinsic of an instruction that the processor lacks.
    """

    SIGNED_DOT4 = "dot1-insts"  # sdot4
    UNSIGNED_DOT4 = "dot7-insts"  # udot4
    MIXED_DOT4 = "dot8-insts"  # sudot4, which takes the place of sdot4 from RDNA 3 on
    SHORT_DOT2 = "dot2-insts"  # sdot2 and udot2, which RDNA 3 dropped
    HALF_DOT2 = "dot10-insts"  # fdot2
    PERMLANE16 = "gfx10-insts"  # also DPP8, row_share and row_xmask, in place of row_bcast and wave shifts
    PERMLANE_SWAP = "permlane16-swap"
    PACKED_F32 = "packed-fp32-ops"
    GLOBAL_F32_REDUCTION = "atomic-fadd-no-rtn-insts"  # an atomic addition that gives no result
    GLOBAL_F32_ATOMIC = "atomic-fadd-rtn-insts"
    FLAT_F32_ATOMIC = "flat-atomic-fadd-f32-inst"
    GLOBAL_F64_ATOMIC = "flat-buffer-global-fadd-f64-inst"
    GLOBAL_F16X2_ATOMIC = "atomic-buffer-global-pk-add-f16-insts"
    GLOBAL_BF16X2_ATOMIC = "atomic-global-pk-add-bf16-inst"


class Processor(NamedTuple):
    name: str
    family: Literal["RDNA 1", "RDNA 2", "RDNA 3", "RDNA 4", "CDNA 1", "CDNA 2", "CDNA 3", "CDNA 4"]
    features: frozenset[Feature] = frozenset()
    wave_size: int = 32
    matrix_units: Literal["WMMA", "MFMA"] | None = None  # their shapes and layouts go by the family
    reads_time_by_message: bool = False  # s_memrealtime is gone
    shared_limit: int = 64 << 10  # bytes a block
    local_limit: int = 262_112  # bytes a thread: its share of the most scratch memory that a wave can have
    first_rocm: str = "6.0"  # from this release on, comgr knows it; zluda-py takes none older than 6.0

    def has(self, feature: Feature) -> bool:
        return feature in self.features

    def require_room(self, shared_size: int, local_size: int) -> None:
        """comgr would refuse too, but it calls shared memory local."""
        for size, limit, what in (
            (shared_size, self.shared_limit, "shared memory a block"),
            (local_size, self.local_limit, "local memory a thread"),
        ):
            if size > limit:
                cause = f"it needs {size} bytes of {what}, and {self.name} has {limit}"
                raise CudaError(Status.LAUNCH_OUT_OF_RESOURCES, cause)

    @property
    def pairs_warps(self) -> bool:
        return self.wave_size == 64


def _plus(processor: Processor, *features: Feature) -> Processor:
    return processor._replace(features=processor.features | set(features))


_DOTS = (Feature.UNSIGNED_DOT4, Feature.HALF_DOT2)
_OLD_DOTS = (*_DOTS, Feature.SIGNED_DOT4, Feature.SHORT_DOT2)
_F32_ATOMICS = (Feature.GLOBAL_F32_REDUCTION, Feature.GLOBAL_F32_ATOMIC, Feature.FLAT_F32_ATOMIC)
_HALF_ATOMICS = (Feature.GLOBAL_F16X2_ATOMIC, Feature.GLOBAL_BF16X2_ATOMIC)

_RDNA1 = _plus(Processor("", "RDNA 1"), Feature.PERMLANE16)
_RDNA2 = _plus(Processor("", "RDNA 2"), Feature.PERMLANE16, *_OLD_DOTS)
_RDNA3 = _plus(
    Processor("", "RDNA 3", matrix_units="WMMA", reads_time_by_message=True, local_limit=262_136),
    *(Feature.PERMLANE16, *_DOTS, Feature.MIXED_DOT4, *_F32_ATOMICS),
)
_RDNA4 = _plus(_RDNA3._replace(family="RDNA 4", local_limit=2_097_144), *_HALF_ATOMICS)
# CDNA has no waves of 32.
_CDNA1 = _plus(
    Processor("", "CDNA 1", wave_size=64, matrix_units="MFMA", local_limit=131_056),
    *_OLD_DOTS,
    Feature.GLOBAL_F32_REDUCTION,
)
_CDNA2 = _plus(
    _CDNA1._replace(family="CDNA 2"),
    *(Feature.PACKED_F32, Feature.GLOBAL_F32_ATOMIC, Feature.GLOBAL_F64_ATOMIC, Feature.GLOBAL_F16X2_ATOMIC),
)
_CDNA3 = _plus(_CDNA2._replace(family="CDNA 3"), *_F32_ATOMICS, *_HALF_ATOMICS)
_CDNA4 = _plus(_CDNA3._replace(family="CDNA 4", shared_limit=160 << 10), Feature.PERMLANE_SWAP)

_ROWS = (
    ("gfx1010 gfx1013", _RDNA1),  # the first chip, and the consoles' APU, have no dot products
    ("gfx1011 gfx1012", _plus(_RDNA1, *_OLD_DOTS)),
    ("gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036", _RDNA2),
    ("gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151", _RDNA3),
    ("gfx1152", _RDNA3._replace(first_rocm="6.3")),
    ("gfx1153", _RDNA3._replace(first_rocm="7.0")),
    ("gfx1200 gfx1201", _RDNA4._replace(first_rocm="6.3")),
    ("gfx908", _CDNA1),
    ("gfx90a", _CDNA2),
    ("gfx942", _CDNA3),
    ("gfx950", _CDNA4._replace(first_rocm="7.0")),
)
PROCESSORS = {name: row._replace(name=name) for names, row in _ROWS for name in names.split()}
PROCESSORS_BY_FAMILY = {
    family: [name for name, row in PROCESSORS.items() if row.family == family]
    for family in dict.fromkeys(row.family for row in PROCESSORS.values())
}


def processor_named(name: str) -> Processor:
    """The name may end in HIP's target features, as in `gfx942:sramecc+:xnack-`."""
    if processor := PROCESSORS.get(name.partition(":")[0]):
        return processor
    known = "; ".join(f"{family}: {', '.join(names)}" for family, names in PROCESSORS_BY_FAMILY.items())
    raise CudaError(Status.NO_BINARY_FOR_GPU, f"zluda-py does not know the processor '{name}' ({known})")


def needs_newer_rocm(name: str) -> str:
    """The end of a message about a processor that the installed ROCm does not know."""
    processor = PROCESSORS.get(name.partition(":")[0])
    return f": it needs ROCm {processor.first_rocm} or later, which ROCM_PATH can name" if processor else ""
