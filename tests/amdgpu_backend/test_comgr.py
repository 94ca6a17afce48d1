import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from zluda_py.amdgpu_backend import comgr, rocm
from zluda_py.errors import CudaError


def kernel(body, declarations=""):
    return f"""
        target triple = "amdgcn-amd-amdhsa"
        {declarations}
        define amdgpu_kernel void @probe(ptr addrspace(1) %out, i32 %x) {{
            {body}
            ret void
        }}"""


STORE = kernel("store i32 %x, ptr addrspace(1) %out")


@pytest.mark.parametrize(
    ("processor", "wave_size"),
    [("gfx1030", 32), ("gfx1100", 32), ("gfx1201", 32), ("gfx90a:xnack-", 64), ("gfx942", 64)],
)
def test_makes_a_linked_code_object_of_version_5(processor, wave_size):
    code = comgr.load().compile(STORE, processor)
    elf = ELFFile(io.BytesIO(code))
    assert (elf["e_type"], elf["e_machine"]) == ("ET_DYN", "EM_AMDGPU")
    assert elf["e_ident"]["EI_ABIVERSION"] == 3  # ELFABIVERSION_AMDGPU_HSA_V5
    assert elf.get_section_by_name(".dynsym").get_symbol_by_name("probe.kd")
    assert comgr.load().kernel_metadata(code, "probe")["wavefront_size"] == wave_size


# Only SROA removes the stack slot, and only instcombine then sees that (x | 1234) - (x & ~1234) is constant.
FOLDABLE = kernel("""
    %slot = alloca {i32, [4096 x i32]}, addrspace(5)
    %set = or i32 %x, 1234
    store i32 %set, ptr addrspace(5) %slot
    call void asm sideeffect "", "~{memory}"()
    %loaded = load i32, ptr addrspace(5) %slot
    %either = xor i32 %x, 1234
    %both = sub i32 %loaded, %either
    %mask = and i32 %x, 1234
    %zero = sub i32 %both, %mask
    %result = add i32 %zero, 305419896
    store i32 %result, ptr addrspace(1) %out""")


def test_the_optimiser_runs():
    def folded(options):
        return "0x4d2" not in comgr.load().assembly(FOLDABLE, "gfx1100", options)

    assert folded([])
    assert not folded(["-Xclang", "-disable-llvm-passes"])
    code = comgr.load().compile(FOLDABLE, "gfx1100")
    assert comgr.load().kernel_metadata(code, "probe")["private_segment_fixed_size"] == 0


def test_metadata_gives_segment_sizes():
    source = kernel(
        """%slot = alloca [100 x i32], addrspace(5)
        %element = getelementptr i32, ptr addrspace(5) %slot, i32 %x
        store volatile i32 1, ptr addrspace(5) %element
        store volatile i32 1, ptr addrspace(3) @tile""",
        "@tile = internal addrspace(3) global [64 x i32] undef",
    )
    code = comgr.load().compile(source, "gfx1100")
    figures = comgr.load().kernel_metadata(code, "probe")
    assert figures["group_segment_fixed_size"] == 256
    assert 400 <= figures["private_segment_fixed_size"] < 450
    assert figures["vgpr_count"] > 0
    with pytest.raises(CudaError, match="no kernel named other"):
        comgr.load().kernel_metadata(code, "other")


@pytest.mark.parametrize(
    ("source", "processor", "complaint"),
    [
        (kernel("%y = frobnicate i32 %x"), "gfx1100", "expected instruction opcode"),
        (kernel("%a = add i32 %b, 1\n%b = add i32 %x, 1"), "gfx1100", "does not dominate"),
        (kernel("call void @absent()", "declare void @absent()"), "gfx1100", "undefined .*symbol: absent"),
        (STORE, "gfx9999", "does not know the processor 'gfx9999'"),
    ],
    ids=["syntax", "verifier", "linker", "processor"],
)
def test_a_failure_gives_its_cause(source, processor, complaint):
    with pytest.raises(CudaError, match=complaint):
        comgr.load().compile(source, processor)


@pytest.mark.parametrize(("version", "expected"), [((2, 6), 2), ((2, 8), 2), ((2, 9), 3), ((3, 0), 3)])
def test_numbering_follows_the_version(version, expected):
    assert comgr.numbering(version) == expected


@pytest.mark.parametrize("version", [(1, 8), (4, 0)])
def test_an_unknown_major_version_is_refused(version):
    with pytest.raises(CudaError, match=r"comgr {}\.{} is not supported".format(*version)):
        comgr.numbering(version)


def test_numbers_agree_with_the_installed_header():
    header = (rocm.require().folder.parent / "include/amd_comgr/amd_comgr.h").read_text()
    numbers = {name: int(value, 16) for name, value in re.findall(r"AMD_COMGR_(\w+) = (0x\w+)", header)}
    major = comgr.numbering(comgr.load().version)
    for action in comgr.Action:
        assert action.numbers[major] == numbers[f"ACTION_{action.name}"]
    for kind in comgr.DataKind:
        assert kind == numbers[f"DATA_KIND_{kind.name}"]
