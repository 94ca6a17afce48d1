"""Copies an image out of the program's memory. The driver API gives only its address, never its size."""

import ctypes
import struct
from collections.abc import Callable
from itertools import count, takewhile

from zluda_py.errors import CudaError
from zluda_py.images import elf, fatbin
from zluda_py.images.faults import damaged
from zluda_py.status import Status

# What nvcc and clang pass to __cudaRegisterFatBinary: magic, version, the fatbin, the prelinked fatbins.
_WRAPPER = struct.Struct("<4sIQQ")
_WRAPPER_MAGIC = (0x466243B1).to_bytes(4, "little")
_LINKED_VERSION = 2
_POINTER_SIZE = 8
_MAXIMUM_IMAGE_SIZE = (1 << 31) - 1  # the most that ctypes.string_at copies

Reader = Callable[[int, int], bytes]  # takes an address and a size, or -1 for a C string


def read_image(address: int, read: Reader = ctypes.string_at) -> bytes:
    """The PTX text, cubin or fatbin at the address, or the fatbin that a wrapper there points to.

    For a program built with -rdc=true this is the fatbin of each of its files, one after another:
    the device link's own fatbin has only machine code.
    """
    if _starts_with(read, address, _WRAPPER_MAGIC):
        _, version, linked, prelinked = _WRAPPER.unpack(_copy(read, address, _WRAPPER.size))
        units = _pointer_list(read, prelinked) if version == _LINKED_VERSION and prelinked else []
        return b"".join(_copy_fatbin(read, unit) for unit in units or [linked])
    if _starts_with(read, address, fatbin.MAGIC):
        return _copy_fatbin(read, address)
    if _starts_with(read, address, elf.MAGIC):
        return _copy(read, address, elf.end_of_tables(_copy(read, address, elf.HEADER.size)))
    return read(address, -1)


def _starts_with(read: Reader, address: int, magic: bytes) -> bool:
    # Byte by byte, so as never to read past the end of a very short text.
    return all(_copy(read, address + index, 1)[0] == byte for index, byte in enumerate(magic))


def _pointer_list(read: Reader, address: int) -> list[int]:
    pointers = (
        int.from_bytes(_copy(read, at, _POINTER_SIZE), "little") for at in count(address, _POINTER_SIZE)
    )
    return list(takewhile(bool, pointers))


def _copy_fatbin(read: Reader, address: int) -> bytes:
    return _copy(read, address, fatbin.size_of(_copy(read, address, fatbin.HEADER.size)))


def _copy(read: Reader, address: int, size: int) -> bytes:
    if not address:
        raise CudaError(Status.INVALID_VALUE, "the address of the CUDA image is null")
    if size > _MAXIMUM_IMAGE_SIZE:
        raise damaged(f"it claims {size} bytes, and the limit is {_MAXIMUM_IMAGE_SIZE}")
    return read(address, size)
