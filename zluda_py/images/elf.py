"""ELF files: cubins, which keep their PTX when built with line info, and the programs that hold fatbins."""

import io
import re
import struct
from itertools import pairwise

from zluda_py.images.faults import damaged

MAGIC = b"\x7fELF"
# ABI version, machine, offsets of the program and section tables, flags, each table's entry size and count
HEADER = struct.Struct("<8xB9xH12xQQI2xHHHH2x")

_CUDA_MACHINE = 190
_START_OF_UNIT = re.compile(rb"^[ \t]*\.version\s", re.MULTILINE)


def is_cubin(image: bytes) -> bool:
    return bool(_header(image)[1] == _CUDA_MACHINE)


def architecture(cubin: bytes) -> int:
    abi_version, _, _, _, flags, *_ = _header(cubin)
    return (flags >> 8 if abi_version >= 8 else flags) & 0xFF


def end_of_tables(header: bytes) -> int:
    """Where a cubin ends, for NVIDIA's tools write the section and program tables last."""
    _, _, programs, sections, _, program_size, program_count, section_size, section_count = _header(header)
    return max(programs + program_size * program_count, sections + section_size * section_count)


def sections(image: bytes, prefix: str) -> list[bytes]:
    """The contents of each section whose name starts with the prefix."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        found = [
            each.header for each in ELFFile(io.BytesIO(image)).iter_sections() if each.name.startswith(prefix)
        ]
    except (ELFError, ValueError, OverflowError) as fault:
        raise damaged(f"its ELF sections cannot be read ({fault})") from None
    if any(each.sh_offset + each.sh_size > len(image) for each in found):
        raise damaged(f"its section {prefix} is cut off")
    return [image[each.sh_offset : each.sh_offset + each.sh_size] for each in found]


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
