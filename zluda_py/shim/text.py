"""C strings. Bytes that are not UTF-8 survive the round trip, as they do in file names."""

import ctypes
import os

from zluda_py.errors import CudaError
from zluda_py.status import Status

_static: dict[str, "ctypes.Array[ctypes.c_char]"] = {}


def read_text(address: int) -> str:
    if not address:
        raise CudaError(Status.INVALID_VALUE)
    return os.fsdecode(ctypes.string_at(address))


def write_text(address: int, capacity: int, text: str) -> int:
    """Writes as much as fits, NUL-terminated, and returns the number of bytes written with the NUL."""
    if capacity <= 0:
        return 0
    if not address:
        raise CudaError(Status.INVALID_VALUE)
    data = os.fsencode(text)[: capacity - 1] + b"\0"
    ctypes.memmove(address, data, len(data))
    return len(data)


def static_text(text: str) -> int:
    """The address of a copy that is never freed."""
    return ctypes.addressof(_static.setdefault(text, ctypes.create_string_buffer(os.fsencode(text))))
