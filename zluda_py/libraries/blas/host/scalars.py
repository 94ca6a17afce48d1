"""Numbers as C has them."""

import ctypes

from zluda_py.libraries.blas.problems import Element

LETTERS = {Element.F32: "s", Element.F64: "d", Element.C32: "c", Element.C64: "z"}


def encoded(value: complex, element: Element) -> bytes:
    """For a type that has a letter, or I32."""
    if element is Element.I32:
        return bytes(ctypes.c_int32(int(value.real)))
    real = ctypes.c_float if element.real is Element.F32 else ctypes.c_double
    return bytes(real(value.real)) + (bytes(real(value.imag)) if element.is_complex else b"")
