"""The vocabulary in which C signatures and structs are written.

Memory is described with ctypes, because cffi would parse C declarations at every start.
"""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar, get_origin, get_type_hints

from zluda_py import artifacts

T = TypeVar("T")
Record = TypeVar("Record", bound=ctypes.Structure | ctypes.Union)


class Shown(NamedTuple):
    """Follows a number's C type, and tells only a trace what the number means."""

    like: object  # an enum


IS_ADDRESS = Shown("address")
IS_TEXT_BUFFER = Shown("text buffer")

UChar = Annotated[int, ctypes.c_ubyte]
UShort = Annotated[int, ctypes.c_ushort]
Int = Annotated[int, ctypes.c_int]
UInt = Annotated[int, ctypes.c_uint]
Int64 = Annotated[int, ctypes.c_int64]
UInt64 = Annotated[int, ctypes.c_uint64]
Size = Annotated[int, ctypes.c_size_t]
Float = Annotated[float, ctypes.c_float]
Double = Annotated[float, ctypes.c_double]
Address = Annotated[int, ctypes.c_size_t, IS_ADDRESS]  # any pointer, unchecked; null is 0
DevicePointer = Annotated[int, ctypes.c_uint64, IS_ADDRESS]
TextBuffer = Annotated[int, ctypes.c_size_t, IS_TEXT_BUFFER]  # an address that gets a C string

BY_VALUE = "by value"
ByValue = Annotated[T, BY_VALUE]  # for structs of integers and pointers; floats travel in other registers
Dim3 = Annotated[artifacts.Dim3, BY_VALUE]


class Converted(NamedTuple):
    """Marks a pointer-sized argument with a meaning of its own, such as a stream, where null is valid."""

    convert: Callable[[int], object]
    per_thread: Callable[[int], object] | None = None
    points_to: type | None = None  # a struct, for a trace to show


class Supplied(NamedTuple):
    """Marks a parameter that the C caller does not pass, such as the current context."""

    supply: Callable[[], object]
    per_thread: Callable[[], object] | None = None


def c_layout(record: type[Record]) -> type[Record]:
    """Gives a ctypes struct or union the fields that its annotations name.

    A field is a number, another such record, or `Annotated[T, any ctypes type]`:

        @c_layout
        class Properties(ctypes.Structure):
            name: Annotated[bytes, ctypes.c_char * 256]
            totalGlobalMem: Size
    """
    fields: dict[str, Any] = get_type_hints(record, include_extras=True)
    record._fields_ = [
        (name, hint.__metadata__[0] if get_origin(hint) is Annotated else hint)
        for name, hint in fields.items()
    ]
    return record
