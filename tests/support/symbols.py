"""The dynamic symbols of programs and libraries."""

from elftools.elf.elffile import ELFFile


def _symbols(path):
    with open(path, "rb") as file:
        return list(ELFFile(file).get_section_by_name(".dynsym").iter_symbols())


def exports_of(path):
    return {
        s.name for s in _symbols(path) if s["st_info"]["type"] == "STT_FUNC" and s["st_shndx"] != "SHN_UNDEF"
    }


def imports_of(path):
    return {s.name for s in _symbols(path) if s["st_shndx"] == "SHN_UNDEF"}
