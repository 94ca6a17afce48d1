"""ELF files: cubins, which keep their PTX when built with line info, and the programs that hold fatbins."""

import re
import struct
from itertools import pairwise
from typing import NamedTuple

from zluda_py.images.faults import damaged

MAGIC = b"\x7fELF"
# ABI version, machine, offsets of the program and section tables, flags, each table's entry size and count
HEADER = struct.Struct("<8xB9xH12xQQI2xHHHH2x")

_SECTION = struct.Struct("<IIQ8xQQIIQ8x")
_NAMES_INDEX = struct.Struct("<62xH")
_IN_FIRST_SECTION = 0xFFFF  # in place of an index that is too large for the header
_64_BIT_LITTLE_ENDIAN = MAGIC + b"\2\1"
_CUDA_MACHINE = 190
_START_OF_UNIT = re.compile(rb"^[ \t]*\.version\s", re.MULTILINE)


class Section(NamedTuple):
    name: int  # an offset in the table of names
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int

    def contents(self, image: bytes) -> bytes:
        if self.offset + self.size > len(image):
            raise damaged("one of its sections is cut off")
        return image[self.offset : self.offset + self.size]


def is_cubin(image: bytes) -> bool:
    return bool(_header(image)[1] == _CUDA_MACHINE)


def architecture(cubin: bytes) -> int:
    abi_version, _, _, _, flags, *_ = _header(cubin)
    return (flags >> 8 if abi_version >= 8 else flags) & 0xFF


def end_of_tables(header: bytes) -> int:
    """Where a cubin ends, for NVIDIA's tools write the section and program tables last."""
    _, _, programs, sections, _, program_size, program_count, section_size, section_count = _header(header)
    return max(programs + program_size * program_count, sections + section_size * section_count)


def section_table(image: bytes) -> list[Section]:
    """Not by pyelftools, whose import takes a third as long as a whole warm start."""
    _, _, _, start, _, _, _, size, count = _header(image)
    if not start:
        return []

    def read(count: int) -> list[Section]:
        table = image[start : start + count * size]
        if not image.startswith(_64_BIT_LITTLE_ENDIAN) or size != _SECTION.size or len(table) < count * size:
            raise damaged("its ELF sections cannot be read")
        return list(map(Section._make, _SECTION.iter_unpack(table)))

    return read(count or read(1)[0].size)


def sections(image: bytes, prefix: str) -> list[bytes]:
    """The contents of each section whose name starts with the prefix."""
    if not (table := section_table(image)):
        return []
    (index,) = _NAMES_INDEX.unpack_from(image)
    if index == _IN_FIRST_SECTION:
        index = table[0].link
    if index >= len(table):
        raise damaged("its ELF sections have no names")
    names = table[index].contents(image)
    return [section.contents(image) for section in table if names.startswith(prefix.encode(), section.name)]


def ptx_units(cubin: bytes) -> list[bytes]:
    """The PTX of each file that went into the cubin. Its lines are stored with a NUL after each."""
    texts = (text.replace(b"\0", b"\n") for text in sections(cubin, ".nv_debug_ptx_txt"))
    return [unit for text in texts for unit in _split_units(text)]


def _split_units(text: bytes) -> list[bytes]:
    """The linker puts files with the same text in one section."""
    cuts = [match.start() for match in _START_OF_UNIT.finditer(text)][1:]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def _header(image: bytes) -> tuple[int, ...]:
    if len(image) < HEADER.size:
        raise damaged("its ELF header is cut off")
    return HEADER.unpack_from(image)
