"""What a code object says of its kernel: its resources, the occupancy that they allow, and its assembly."""

import ctypes
import io
import math
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from zluda_py.amdgpu_backend import comgr, rocm


class Simd(NamedTuple):
    registers: int  # for each lane
    granule: int  # a wave takes a multiple of this
    waves: int
    lds: int  # bytes that four of them share


# The longest prefix of a processor's name decides.
SIMDS = {
    "gfx101": Simd(1024, 8, 20, 128 << 10),
    "gfx1": Simd(1024, 16, 16, 128 << 10),
    **dict.fromkeys(("gfx1100", "gfx1101", "gfx1151", "gfx12"), Simd(1536, 24, 16, 128 << 10)),
    "gfx908": Simd(256, 4, 10, 64 << 10),
    "gfx9": Simd(512, 8, 8, 64 << 10),
    "gfx950": Simd(512, 8, 8, 160 << 10),
}
CDNA_SCALAR_REGISTERS = 800


class Resources(NamedTuple):
    vgprs: int
    sgprs: int
    spills: int  # registers, of either kind
    scratch: int  # bytes a thread
    lds: int  # bytes a block
    occupancy: float  # waves on a SIMD


def resources_of(code, name, processor, shape):
    figures = comgr.load().kernel_metadata(code, name)
    vgprs, sgprs = figures["vgpr_count"], figures["sgpr_count"]
    lds = figures["group_segment_fixed_size"] + shape.shared
    block_waves = math.ceil(math.prod(shape.dimensions[3:]) / figures["wavefront_size"])
    return Resources(
        vgprs,
        sgprs,
        figures["vgpr_spill_count"] + figures["sgpr_spill_count"],
        figures["private_segment_fixed_size"],
        lds,
        occupancy(processor, vgprs, sgprs, lds, block_waves),
    )


def occupancy(processor, vgprs, sgprs, lds, block_waves):
    """Only whole blocks are resident. HIP's own answer is of no use: on RDNA it counts half the registers."""
    simd = SIMDS[max(filter(processor.startswith, SIMDS), key=len)]
    waves = min(simd.waves, simd.registers // (simd.granule * math.ceil(max(vgprs, 1) / simd.granule)))
    if processor.startswith("gfx9"):
        waves = min(waves, CDNA_SCALAR_REGISTERS // max(sgprs, 1))
    blocks = min(4 * waves // block_waves, simd.lds // max(lds, 1))
    return blocks * block_waves / 4


def disassemble(code, processor):
    """One instruction a line, with a label before each that a branch leads to."""
    section = ELFFile(io.BytesIO(code)).get_section_by_name(".text")
    lines, targets = _instructions(section.data(), processor)
    while lines[max(lines)].startswith(("s_code_end", "s_nop")):
        del lines[max(lines)]
    labels = {address: f"L{number}" for number, address in enumerate(sorted(set(targets.values())))}
    for address, target in targets.items():
        lines[address] = f"{lines[address].split()[0]} {labels[target]}"
    return "".join(f"{labels[at] + ':' if at in labels else '':5}{line}\n" for at, line in lines.items())


def _instructions(text, processor):
    """The text at each address, and the target of each branch."""
    library, word = ctypes.CDLL(str(rocm.require().comgr)), ctypes.c_uint64
    lines, targets, address = {}, {}, 0

    @ctypes.CFUNCTYPE(word, word, ctypes.c_void_p, word, ctypes.c_void_p)
    def read(start, destination, size, _):
        piece = text[start : start + size]
        ctypes.memmove(destination, piece, len(piece))
        return len(piece)

    @ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)
    def on_instruction(line, _):
        lines[address] = line.decode().strip()

    @ctypes.CFUNCTYPE(None, word, ctypes.c_void_p)
    def on_branch(target, _):
        targets[address] = target

    info, size, isa = word(), word(), f"amdgcn-amd-amdhsa--{processor}".encode()
    if library.amd_comgr_create_disassembly_info(isa, read, on_instruction, on_branch, ctypes.byref(info)):
        raise RuntimeError(f"comgr does not disassemble for {processor}")
    while address < len(text):
        if library.amd_comgr_disassemble_instruction(info, word(address), None, ctypes.byref(size)):
            lines[address], size.value = f".long 0x{text[address : address + 4][::-1].hex()}", 4
        address += size.value
    library.amd_comgr_destroy_disassembly_info(info)
    return lines, targets
