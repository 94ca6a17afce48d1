"""Descriptors whose whole state is in their own bytes.

A program may keep a descriptor on its stack, copy it, and never destroy it. So a descriptor is a C struct
that we lay out, with a field for each attribute, and nothing else is kept about it.
"""

import ctypes
import zlib
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, get_type_hints

from zluda_py.libraries.cublas.status import BlasError, BlasStatus, invalid
from zluda_py.shim import Out, Size, UInt, c_layout

SMALLEST_STORAGE = 64  # of any descriptor in any release

_created: dict[int, Any] = {}  # the memory of descriptors that we allocated, by address


class Attribute(NamedTuple):
    """Marks a field that has the name, in lower case, and the type of an attribute."""

    number: int
    default: int = 0


@c_layout
class Header(ctypes.Structure):
    mark: UInt  # tells the kinds apart, and all of them from memory that was never initialised
    size: UInt  # of the fields that the storage has room for


class Descriptor(Header):
    """Its fields may reach beyond the storage of an older release, which then lacks those attributes."""

    own_mark: ClassVar[int]
    names: ClassVar[dict[int, str]]
    defaults: ClassVar[bytes]

    @classmethod
    def initialize(cls, address: int, size: int, **values: int) -> None:
        if not address:
            raise invalid(f"the {cls.__name__} is null")
        if size < SMALLEST_STORAGE:
            raise BlasError(BlasStatus.ALLOC_FAILED, f"{size} bytes are too few for a {cls.__name__}")
        fresh = cls.from_buffer_copy(cls.defaults)
        fresh.size = min(size, len(cls.defaults))
        for name, value in values.items():
            setattr(fresh, name, value)
        ctypes.memmove(address, ctypes.addressof(fresh), fresh.size)

    @classmethod
    def create(cls, size: int, **values: int) -> int:
        memory = ctypes.create_string_buffer(size)
        address = ctypes.addressof(memory)
        cls.initialize(address, size, **values)
        _created[address] = memory
        return address

    @classmethod
    def destroy(cls, address: int) -> None:
        if not address:
            return
        if address not in _created:
            raise invalid(f"this {cls.__name__} was not created, or has been destroyed")
        cls._at(address).mark = 0
        del _created[address]

    @classmethod
    def read(cls, address: int) -> Self:
        return cls.from_buffer_copy(cls.contents(address))

    @classmethod
    def contents(cls, address: int) -> bytes:
        """A copy, with defaults for the attributes that the storage lacks."""
        size = cls._at(address).size
        return ctypes.string_at(address, size) + cls.defaults[size:]

    @classmethod
    def set_attribute(cls, address: int, number: int, buffer: int, size: int) -> None:
        place, needed = cls._place(address, number)
        _require_buffer(cls.names[number], buffer, size, needed)
        ctypes.memmove(place, buffer, size)

    @classmethod
    def get_attribute(
        cls, address: int, number: int, buffer: int, size: int, written: Out[Size] | None
    ) -> None:
        value = ctypes.string_at(*cls._place(address, number))
        answer(cls.names[number], value, buffer, size, written)

    @classmethod
    def _at(cls, address: int) -> Header:
        if not address or (found := Header.from_address(address)).mark != cls.own_mark:
            raise invalid(f"{address:#x} is not an initialised {cls.__name__}")
        return found

    @classmethod
    def _place(cls, address: int, number: int) -> tuple[int, int]:
        """An attribute's address and size."""
        room = cls._at(address).size
        field = getattr(cls, cls.names[number]) if number in cls.names else None
        if field is None or field.offset + field.size > room:
            raise invalid(f"a {cls.__name__} has no attribute {number}")
        return address + field.offset, field.size


Kind = TypeVar("Kind", bound=Descriptor)


def descriptor(kind: type[Kind]) -> type[Kind]:
    """Lays out a class whose annotations are C numbers, most of them with an `Attribute`."""
    hints = get_type_hints(kind, include_extras=True)
    marks = {name: hints[name].__metadata__ for name in kind.__annotations__}
    attributes = {name: mark[-1] for name, mark in marks.items() if isinstance(mark[-1], Attribute)}
    kind._fields_ = [(name, mark[0]) for name, mark in marks.items()]
    kind.own_mark = zlib.crc32(kind.__name__.encode())
    kind.names = {attribute.number: name for name, attribute in attributes.items()}
    defaults = {name: attribute.default for name, attribute in attributes.items()}
    kind.defaults = bytes(kind(mark=kind.own_mark, **defaults))
    return kind


def answer(name: str, value: bytes, buffer: int, size: int, written: Out[Size] | None) -> None:
    """Gives an attribute's value; or, to a buffer of no size, only the size that it needs."""
    if size or written is None:
        _require_buffer(name, buffer, size, len(value))
        ctypes.memmove(buffer, value, size)
    if written:
        written.set(len(value))


def _require_buffer(name: str, buffer: int, size: int, needed: int) -> None:
    if not buffer:
        raise invalid(f"the buffer for {name.upper()} is null")
    if size != needed:
        raise invalid(f"{name.upper()} has {needed} bytes, not {size}")
