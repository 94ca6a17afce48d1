"""Lays object files out as one image that runs at any page, so that the host needs no linker."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from zluda_py.errors import CudaError
from zluda_py.images import elf
from zluda_py.semantics.layout import aligned
from zluda_py.status import Status

_ALLOCATED = 2
_PROGRAM_BITS, _SYMBOL_TABLE, _RELOCATIONS = 1, 2, 4  # types of sections
_RELOCATION = struct.Struct("<QIIq")  # place, kind, symbol, addend
_SYMBOL = struct.Struct("<IxxHQ8x")  # name, section, value
_WORD = struct.Struct("<I")
_PAGE_BITS = 12

# Kinds of relocation. The two architectures' numbers do not overlap.
_DISTANCES = (2, 4, 261)  # R_X86_64_PC32, R_X86_64_PLT32, R_AARCH64_PREL32
_ARM_BRANCHES = (282, 283)  # JUMP26, CALL26
_ARM_PAGE = 275  # ADR_PREL_PG_HI21
_ARM_OFFSET_UNITS = {277: 1, 278: 1, 284: 2, 285: 4, 286: 8, 299: 16}  # ADD_ABS_LO12_NC, LDSTn_ABS_LO12_NC


class _Symbol(NamedTuple):
    name: str
    place: int | None  # in the image, if its object file defines it


class _Reference(NamedTuple):
    place: int
    kind: int
    symbol: _Symbol
    addend: int


def link(object_files: Iterable[bytes], entry: str) -> tuple[bytes, int]:
    """Gives the image and the entry's offset in it."""
    image = bytearray()
    places: dict[str, int] = {}
    references: list[_Reference] = []
    for object_file in object_files:
        references += _append(object_file, image, places)
    for place, kind, (name, home), addend in references:
        if (target := places.get(name) if home is None else home) is None:
            raise CudaError(Status.UNKNOWN, f"the code for the CPU refers to '{name}', which it lacks")
        (word,) = _WORD.unpack_from(image, place)
        _WORD.pack_into(image, place, word | _field(kind, place, target + addend))
    return bytes(image), places[entry]


def _append(object_file: bytes, image: bytearray, places: dict[str, int]) -> list[_Reference]:
    """Adds its code and constants to `image`, and its symbols to `places`."""
    sections = elf.section_table(object_file)
    starts: dict[int, int] = {}
    for index, section in enumerate(sections):
        if section.flags & _ALLOCATED and section.type == _PROGRAM_BITS:
            starts[index] = aligned(len(image), section.alignment or 1)
            image += bytes(starts[index] - len(image)) + section.contents(object_file)

    table = next(section for section in sections if section.type == _SYMBOL_TABLE)
    names = sections[table.link].contents(object_file)
    symbols = [
        _Symbol(names[name : names.index(0, name)].decode(), starts[home] + value if home in starts else None)
        for name, home, value in _SYMBOL.iter_unpack(table.contents(object_file))
    ]
    places |= {name: place for name, place in symbols if place is not None}
    return [
        _Reference(starts[section.info] + offset, kind, symbols[symbol], addend)
        for section in sections
        if section.type == _RELOCATIONS and section.info in starts
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(section.contents(object_file))
    ]


def _field(kind: int, place: int, target: int) -> int:
    """The bits to set in the word at `place`."""
    if kind in _DISTANCES:
        return (target - place) % (1 << 32)
    if kind in _ARM_BRANCHES:
        return (target - place) // 4 % (1 << 26)
    if kind == _ARM_PAGE:
        high, low = divmod(((target >> _PAGE_BITS) - (place >> _PAGE_BITS)) % (1 << 21), 4)
        return low << 29 | high << 5
    if kind in _ARM_OFFSET_UNITS:
        return target % (1 << _PAGE_BITS) // _ARM_OFFSET_UNITS[kind] << 10
    raise CudaError(Status.UNKNOWN, f"the code for the CPU has a relocation of the unknown kind {kind}")
