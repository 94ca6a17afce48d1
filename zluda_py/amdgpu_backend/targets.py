"""What the code generator must know of each AMD processor."""

from typing import NamedTuple

from zluda_py.errors import CudaError
from zluda_py.status import Status


class Family(NamedTuple):
    name: str
    prefixes: tuple[str, ...]
    wave_size: int
    reads_time_by_message: bool  # s_memrealtime is gone


FAMILIES = (
    Family("CDNA", ("gfx908", "gfx90a", "gfx94", "gfx95"), 64, False),
    Family("RDNA 1", ("gfx101",), 32, False),
    Family("RDNA 2", ("gfx103",), 32, False),
    Family("RDNA 3", ("gfx110", "gfx115"), 32, True),
    Family("RDNA 4", ("gfx120",), 32, True),
)


def family_of(processor: str) -> Family:
    for family in FAMILIES:
        if processor.startswith(family.prefixes):
            return family
    known = ", ".join(f"{family.name} ({family.prefixes[0]}...)" for family in FAMILIES)
    raise CudaError(Status.NO_BINARY_FOR_GPU, f"the processor '{processor}' is not one of {known}")
