"""How much the cache may hold."""

import os

from zluda_py import config
from zluda_py.errors import CudaError
from zluda_py.status import Status

DEFAULT_LIMIT = 4 << 30
_UNITS = {"": 1, "b": 1} | {
    letter + ending: 1024**power for power, letter in enumerate("kmgt", start=1) for ending in ("", "b", "ib")
}


def size_limit() -> int:
    """In bytes."""
    if not (chosen := os.environ.get(config.CACHE_SIZE)):
        return DEFAULT_LIMIT
    import re  # which a warm start does without

    parts = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) ?([a-z]*)", chosen.strip().lower())
    if not parts or parts[2] not in _UNITS:
        cause = f"{config.CACHE_SIZE} must be a size such as 500M or 8G, not {chosen!r}"
        raise CudaError(Status.INVALID_VALUE, cause)
    return int(float(parts[1]) * _UNITS[parts[2]])
