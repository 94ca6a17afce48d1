"""Reads the program's memory through the kernel, so that a wild pointer is no crash."""

import ctypes
import os
import sys

_PAGE = 4096

_Span = ctypes.c_size_t * 2  # struct iovec
_read_process = ctypes.PyDLL(None).process_vm_readv
_read_process.argtypes = (ctypes.c_int, _Span, ctypes.c_size_t, _Span, ctypes.c_size_t, ctypes.c_size_t)
_read_process.restype = ctypes.c_ssize_t


def read(address: int, size: int) -> bytes | None:
    """None unless all of it is readable."""
    copy = (ctypes.c_char * size)()
    done = _read_process(os.getpid(), _Span(ctypes.addressof(copy), size), 1, _Span(address, size), 1, 0)
    return copy.raw if done == size else None


def read_until_null(address: int, most: int = sys.maxsize) -> bytes | None:
    text = bytearray()
    while len(text) < most:
        start = address + len(text)
        if (rest_of_page := read(start, _PAGE - start % _PAGE)) is None:
            return None
        part, end, _ = rest_of_page.partition(b"\0")
        text += part
        if end:
            break
    return bytes(text)
