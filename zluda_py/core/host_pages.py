"""What the operating system knows of the program's own memory."""

import ctypes
import mmap

from zluda_py.errors import require

_mincore = ctypes.CDLL(None).mincore
_mincore.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_char_p)
_ADDRESS_LIMIT = 1 << 56
_BATCH = 1 << 18  # pages; a wild size then fails before it costs memory
_LOWEST_BIT = bytes(byte & 1 for byte in range(256))


def pages_of(address: int, size: int) -> range:
    """The numbers of the pages that hold the bytes."""
    return range(address // mmap.PAGESIZE, -(-(address + size) // mmap.PAGESIZE))


def residency(address: int, size: int) -> bytes:
    """For each page, 1 if it is in the host's memory now, and otherwise 0. They must all be mapped."""
    require(address and size and address + size <= _ADDRESS_LIMIT)
    pages, answer = pages_of(address, size), bytearray()
    for first in pages[::_BATCH]:
        flags = ctypes.create_string_buffer(min(_BATCH, pages.stop - first))
        require(_mincore(first * mmap.PAGESIZE, len(flags) * mmap.PAGESIZE, flags) == 0)
        answer += flags.raw
    return bytes(answer.translate(_LOWEST_BIT))
