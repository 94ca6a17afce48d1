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
_RELATIVE_KINDS = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32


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
                if home not in starts or kind not in _RELATIVE_KINDS:
                    raise CudaError(
                        Status.UNKNOWN, f"the code for the CPU refers to '{name}', which it lacks"
                    )
                place = starts[section["sh_info"]] + offset
                struct.pack_into("<i", image, place, starts[home] + value + addend - place)
    return bytes(image), next(starts[home] + value for name, home, value in symbols if name == entry)
