"""What the user may choose."""

import math
import os
import re
from typing import NamedTuple

from zluda_py.errors import CudaError
from zluda_py.status import Status


class Settings(NamedTuple):
    device: str
    tolerance: float
    seconds: float  # how long a launch may take


def read(device: str) -> Settings:
    if not re.fullmatch(r"cpu|sim(:gfx[0-9a-f]+)?", device):
        raise CudaError(
            Status.INVALID_VALUE,
            f"the device to verify on is cpu, sim or sim:gfxN, not {device!r}; "
            "to check an AMD GPU, use --device hip --verify cpu",
        )
    tolerance = _number("ZLUDA_PY_VERIFY_TOLERANCE", 1e-4, 0, 1)
    return Settings(device, tolerance, _number("ZLUDA_PY_VERIFY_SECONDS", 60, 0.1, 86400))


def _number(variable: str, default: float, least: float, most: float) -> float:
    text = os.environ.get(variable)
    try:
        number = float(text or default)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise CudaError(
            Status.INVALID_VALUE, f"{variable} must be a number from {least} to {most}, not {text!r}"
        )
    return number
