"""Copies a launch's parameters out of the caller's memory."""

import ctypes
import sys
from enum import IntEnum

from zluda_py.artifacts import KernelSignature
from zluda_py.errors import CudaError
from zluda_py.status import Status

# Slicing a view of the whole address space is the cheapest way to read memory from Python.
_MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(0)).cast("B")


class LaunchParameter(IntEnum):
    """The keys in `extra`, a list of keys and values."""

    END = 0
    BUFFER_POINTER = 1
    BUFFER_SIZE = 2


class ParameterLayout:
    """Each method gives a block of the signature's size."""

    def __init__(self, signature: KernelSignature) -> None:
        self._size = signature.size
        self._places = [(slice(offset, offset + size), size) for offset, size in signature.parameters]
        self.end = max((place.stop for place, _ in self._places), default=0)

    def take(self, pointers: int, extra: int) -> bytes:
        """From the driver's `kernelParams` or `extra`."""
        if not extra:
            return self.gather(pointers)
        if pointers:
            raise CudaError(Status.INVALID_VALUE)
        return self.read(*_buffer_in(extra))

    def gather(self, pointers: int) -> bytes:
        """From an array of one pointer for each parameter."""
        places = self._places
        if not places:
            return b""
        if not pointers:
            raise CudaError(Status.INVALID_VALUE)
        block = bytearray(self._size)
        addresses = _MEMORY[pointers : pointers + 8 * len(places)].cast("Q")
        for address, (place, size) in zip(addresses, places, strict=True):
            if not address:
                raise CudaError(Status.INVALID_VALUE)
            block[place] = _MEMORY[address : address + size]
        return bytes(block)

    def read(self, address: int, size: int) -> bytes:
        """From a block that the caller laid out. A C struct may have padding after the last parameter."""
        if size < self.end or (self.end and not address):
            raise CudaError(Status.INVALID_VALUE)
        return bytes(_MEMORY[address : address + self.end]).ljust(self._size, b"\0")


def _buffer_in(extra: int) -> tuple[int, int]:
    """Its address and size."""
    address = size = 0
    while (key := read_word(extra)) != LaunchParameter.END:
        if key == LaunchParameter.BUFFER_POINTER:
            address = read_word(extra + 8)
        elif key == LaunchParameter.BUFFER_SIZE:
            size = read_word(read_word(extra + 8))
        else:
            raise CudaError(Status.INVALID_VALUE)
        extra += 16
    return address, size


def read_word(address: int) -> int:
    if not address:
        raise CudaError(Status.INVALID_VALUE)
    return ctypes.c_size_t.from_address(address).value
