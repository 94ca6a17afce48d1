"""Lays an object file out as one image that runs at any page, so that the host needs no linker."""

import io
import struct

from elftools.elf.elffile import ELFFile

from zluda_py.errors import CudaError
from zluda_py.semantics.layout import aligned
from zluda_py.status import Status

_ALLOCATED = 2
_RELOCATION = struct.Struct("<QIIq")  # place, kind, symbol, addend
_SYMBOL = struct.Struct("<IxxHQ8x")  # name, section, value
_WORD = struct.Struct("<I")
_PAGE_BITS = 12

# Kinds of relocation. The two architectures' numbers do not overlap.
_DISTANCES = (2, 4, 261)  # R_X86_64_PC32, R_X86_64_PLT32, R_AARCH64_PREL32
_ARM_BRANCHES = (282, 283)  # JUMP26, CALL26
_ARM_PAGE = 275  # ADR_PREL_PG_HI21
_ARM_OFFSET_UNITS = {277: 1, 278: 1, 284: 2, 285: 4, 286: 8, 299: 16}  # ADD_ABS_LO12_NC, LDSTn_ABS_LO12_NC


def link(object_file: bytes, entry: str) -> tuple[bytes, int]:
    """Gives the image and the entry's offset in it."""
    elf = ELFFile(io.BytesIO(object_file))
    sections = list(elf.iter_sections())
    image = bytearray()
    starts: dict[int, int] = {}
    for index, section in enumerate(sections):
        if section["sh_flags"] & _ALLOCATED and section["sh_type"] == "SHT_PROGBITS":
            starts[index] = aligned(len(image), section["sh_addralign"] or 1)
            image += bytes(starts[index] - len(image)) + section.data()

    # pyelftools would take a millisecond for every twenty entries of these tables.
    table = next(section for section in sections if section["sh_type"] == "SHT_SYMTAB")
    names = sections[table["sh_link"]].data()
    symbols = [
        (names[name : names.index(0, name)].decode(), *rest)
        for name, *rest in _SYMBOL.iter_unpack(table.data())
    ]
    for section in sections:
        if section["sh_type"] == "SHT_RELA" and section["sh_info"] in starts:
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(section.data()):
                name, home, value = symbols[symbol]
                if home not in starts:
                    raise CudaError(
                        Status.UNKNOWN, f"the code for the CPU refers to '{name}', which it lacks"
                    )
                place = starts[section["sh_info"]] + offset
                (word,) = _WORD.unpack_from(image, place)
                _WORD.pack_into(image, place, word | _field(kind, place, starts[home] + value + addend))
    return bytes(image), next(starts[home] + value for name, home, value in symbols if name == entry)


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
