"""CBLAS's conventions, and its calls as the data that native/calls.c makes them from."""

import ctypes
import struct
from collections.abc import Sequence
from typing import NamedTuple

from zluda_py.libraries.blas.host import library
from zluda_py.libraries.blas.host.library import Launch
from zluda_py.libraries.blas.problems import Band, Element, Factor, Matrix, Stored, Structure

LARGEST_INT = 2**31 - 1  # of a size or a stride
LETTERS = {Element.F32: "s", Element.F64: "d", Element.C32: "c", Element.C64: "z"}

ROW_MAJOR, COLUMN_MAJOR = 101, 102
AS_STORED, TRANSPOSED, CONJUGATE_TRANSPOSED, CONJUGATED = range(111, 115)
UPPER, LOWER = 121, 122
NON_UNIT, UNIT = 131, 132
LEFT = 141

_CALL = struct.Struct("=2Q2IQ")
_ARGUMENT = struct.Struct("=2I16s")
_WORDS = struct.Struct("=qQ")
_MOST_ARGUMENTS = 14
_WORD, _BATCH_POINTER, _REAL, _STORED_REAL, _COMPLEX = range(5)


class Scalar(NamedTuple):
    factor: Factor
    element: Element


class Result(NamedTuple):
    """Where a routine's return value goes."""

    address: int = 0
    size: int = 0
    is_index: bool = False


Argument = int | Scalar | Matrix  # a matrix stands for its address, in each entry of the batch
_NO_RESULT = Result()


def launch_of(
    routine: str, calls: Sequence[Sequence[Argument]], batch: int = 1, result: Result = _NO_RESULT
) -> Launch | None:
    """Calls a routine with each list of arguments, all at once. None if CBLAS cannot take a scalar."""
    if not all(_is_plain(each) for each in calls[0] if isinstance(each, Scalar)):
        return None
    function, fields = library.routine(routine), []
    for arguments in calls:
        fields += [_CALL.pack(function, *result, len(arguments)), *map(_packed, arguments)]
        fields.append(bytes(_ARGUMENT.size * (_MOST_ARGUMENTS - len(arguments))))
    return Launch(routine, "calls", (len(calls), batch, 1), 0, b"".join(fields))


def _is_plain(scalar: Scalar) -> bool:
    factor = scalar.factor
    return not isinstance(factor, Stored) or factor == Stored(factor.address, scalar.element)


def _packed(argument: Argument) -> bytes:
    match argument:
        case Scalar(Stored(address), element):
            return _ARGUMENT.pack(
                _WORD if element.is_complex else _STORED_REAL, element.size, _WORDS.pack(address, 0)
            )
        case Scalar(int() | float() | complex() as value, element):
            return _ARGUMENT.pack(
                _COMPLEX if element.is_complex else _REAL, element.size, encoded(value, element)
            )
        case Matrix(address=address, pointers=pointers):
            return _ARGUMENT.pack(_BATCH_POINTER if pointers else _WORD, 0, _WORDS.pack(address, pointers))
    return _ARGUMENT.pack(_WORD, 0, _WORDS.pack(argument, 0))


def encoded(value: complex, element: Element) -> bytes:
    """For a type that has a letter, or I32."""
    if element is Element.I32:
        return bytes(ctypes.c_int32(int(value.real)))
    real = ctypes.c_float if element.real is Element.F32 else ctypes.c_double
    return bytes(real(value.real)) + (bytes(real(value.imag)) if element.is_complex else b"")


def is_dense(matrix: Matrix) -> bool:
    return matrix.structure is Structure.GENERAL and not matrix.band and not matrix.packing


def stored_half(matrix: Matrix) -> int | None:
    """UPPER or LOWER, if it is a whole triangle with strides."""
    if matrix.packing or matrix.rows != matrix.columns:
        return None
    halves: dict[Band | None, int] = {Band(0, matrix.rows - 1): UPPER, Band(matrix.rows - 1, 0): LOWER}
    return halves.get(matrix.band)


def layout(matrix: Matrix) -> tuple[int, int]:
    """The operation and the leading dimension with which it is read in place by columns, or zeros."""
    _, element, rows, columns, row_stride, column_stride, *_ = matrix
    conjugated = matrix.conjugated and element.is_complex
    leading = column_stride if columns > 1 else rows
    if (row_stride == 1 or rows == 1) and rows <= leading <= LARGEST_INT:
        return CONJUGATED if conjugated else AS_STORED, leading
    leading = row_stride if rows > 1 else columns
    if (column_stride == 1 or columns == 1) and columns <= leading <= LARGEST_INT:
        return CONJUGATE_TRANSPOSED if conjugated else TRANSPOSED, leading
    return (AS_STORED, 1) if not rows or not columns else (0, 0)
