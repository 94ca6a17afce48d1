"""Single numbers in host memory."""

import ctypes
import struct
from collections.abc import Callable

from zluda_py.libraries.blas.problems import Element


def _plain(storage: "type[ctypes._SimpleCData[float]] | type[ctypes.c_int]") -> Callable[[int], complex]:
    return lambda address: storage.from_address(address).value


def _unpacked(layout: str, make: Callable[..., complex], prefix: bytes = b"") -> Callable[[int], complex]:
    size = struct.calcsize(layout) - len(prefix)
    return lambda address: make(*struct.unpack(layout, prefix + ctypes.string_at(address, size)))


READERS = {
    Element.F32: _plain(ctypes.c_float),
    Element.F64: _plain(ctypes.c_double),
    Element.I32: _plain(ctypes.c_int),
    Element.F16: _unpacked("e", float),
    Element.BF16: _unpacked("f", float, prefix=bytes(2)),
    Element.C32: _unpacked("2f", complex),
    Element.C64: _unpacked("2d", complex),
}


def read(address: int, element: Element) -> complex:
    return READERS[element](address)


def write(address: int, element: Element, value: complex) -> None:
    """For single and double precision."""
    storage = ctypes.c_float if element.real is Element.F32 else ctypes.c_double
    parts = [value.real, value.imag] if element.is_complex else [value.real]
    (storage * len(parts)).from_address(address)[:] = parts
