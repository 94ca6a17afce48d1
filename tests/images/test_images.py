import ctypes
import random
import shutil
import struct

import pytest

from tests.support.toolchain import cc, cuda_tool, nvcc, run_tool
from zluda_py.compiler import Program
from zluda_py.core.modules import CodeLibrary
from zluda_py.errors import CudaError
from zluda_py.images import elf, extract_ptx, find_ptx, locate_ptx, read_image
from zluda_py.ptx_parser import Module
from zluda_py.status import Status

PTX = """.version 8.8
.target sm_{}
.address_size 64
.visible .entry k(.param .u64 p)
{{
.reg .b64 d;
ld.param.u64 d, [p];
{}ret;
}}
"""


def ptx(architecture=86):
    return PTX.format(architecture, "st.u32 [d], 1;\n" * 50).encode()


@pytest.fixture
def cubin(tmp_path):
    def build(*options):
        (tmp_path / "k.ptx").write_bytes(ptx())
        run_tool(cuda_tool("ptxas"), "-arch=sm_86", *options, tmp_path / "k.ptx", "-o", tmp_path / "k.cubin")
        return (tmp_path / "k.cubin").read_bytes()

    return build


@pytest.fixture
def fatbin(tmp_path):
    def build(*entries, mode="none"):
        options = [f"--create={tmp_path / 'k.fatbin'}", "--64", f"--compress-mode={mode}"]
        for number, (kind, architecture, contents) in enumerate(entries):
            (tmp_path / str(number)).write_bytes(contents)
            options.append(f"--image3=kind={kind},sm={architecture},file={tmp_path / str(number)}")
        run_tool(cuda_tool("fatbinary"), *options)
        return (tmp_path / "k.fatbin").read_bytes()

    return build


def instructions(text):
    return [each for each in Module(text).function("k").body.statements if hasattr(each, "opcode")]


def failure(function, argument):
    with pytest.raises(CudaError) as fault:
        function(argument)
    return fault.value


@pytest.mark.parametrize(("mode", "flag"), [("none", 0), ("speed", 0x20), ("size", 0x80)])
def test_fatbins_plain_lz4_and_zstd(fatbin, mode, flag):
    image = fatbin(("ptx", 86, ptx()), mode=mode)
    assert image[0x39] == flag
    assert Module(extract_ptx(image)).parse_all() == Module(ptx()).parse_all()


@pytest.mark.parametrize(("held", "chosen"), [([75, 80, 89], 80), ([90, 86, 75], 86), ([120, 89, 90], 89)])
def test_choice_of_architecture(fatbin, cubin, held, chosen):
    image = fatbin(("elf", 86, cubin("-lineinfo")), *(("ptx", each, ptx(each)) for each in held))
    assert Module(extract_ptx(image)).target == (f"sm_{chosen}",)


def test_a_cubin_linked_from_two_copies_of_a_file(tmp_path):
    unit, linked = tmp_path / "unit.o", tmp_path / "linked.cubin"
    (tmp_path / "k.ptx").write_bytes(ptx().replace(b".visible", b".weak"))
    run_tool(cuda_tool("ptxas"), "-arch=sm_86", "-c", "-lineinfo", tmp_path / "k.ptx", "-o", unit)
    run_tool(cuda_tool("nvlink"), "-arch=sm_86", unit, shutil.copy(unit, tmp_path / "copy.o"), "-o", linked)
    assert linked.read_bytes().count(b".version") == 2
    assert instructions(extract_ptx(linked.read_bytes())) == instructions(ptx())


def test_cubins_with_line_info_carry_ptx(fatbin, cubin):
    for image in (cubin("-lineinfo"), fatbin(("elf", 86, cubin("-lineinfo")), mode="size")):
        assert instructions(extract_ptx(image)) == instructions(ptx())


def test_machine_code_alone_is_refused(fatbin, cubin):
    for image in (cubin(), fatbin(("elf", 86, cubin()))):
        fault = failure(extract_ptx, image)
        assert fault.status == Status.NO_BINARY_FOR_GPU
        assert "it holds sm_86." in fault.message
        assert "code=compute_86" in fault.message


@pytest.mark.parametrize("mode", ["speed", "size"])
def test_only_a_miss_decompresses(fatbin, mode, monkeypatch, tmp_path):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "cache"))
    image, other = (fatbin(("ptx", each, ptx(each)), mode=mode) for each in (86, 80))
    assert [Program(locate_ptx(each)).summary().architecture for each in (image, other)] == [86, 80]
    damaged = bytearray(image)
    struct.pack_into("<Q", damaged, 0x48, 1 << 63)
    library = CodeLibrary(lambda: locate_ptx(bytes(damaged)))
    faults = [failure(library.kernel, "k") for _ in range(2)]
    assert [(each.status, bool(each.message)) for each in faults] == [
        (Status.INVALID_IMAGE, True),
        (Status.INVALID_IMAGE, False),
    ]
    monkeypatch.delattr("zluda_py.images.fatbin.Entry.contents")
    assert Program(locate_ptx(image)).summary().architecture == 86


def test_cut_images_are_invalid(fatbin, cubin):
    for image in (fatbin(("ptx", 86, ptx())), cubin("-lineinfo")):
        for length in (4, 20, 100, len(image) // 2):
            assert failure(extract_ptx, image[:length]).status == Status.INVALID_IMAGE


@pytest.mark.parametrize("mode", ["speed", "size"])
@pytest.mark.parametrize(("size", "cause"), [(1 << 40, "the limit is"), (10, "damaged"), (1 << 20, "claims")])
def test_a_wrong_decompressed_size_is_invalid(fatbin, mode, size, cause):
    image = bytearray(fatbin(("ptx", 86, ptx()), mode=mode))
    struct.pack_into("<Q", image, 0x48, size)
    fault = failure(extract_ptx, bytes(image))
    assert (fault.status, cause in fault.message) == (Status.INVALID_IMAGE, True)


def test_damage_gives_only_cuda_errors(fatbin, cubin):
    chance = random.Random(1)
    for image in (cubin("-lineinfo"), *(fatbin(("ptx", 86, ptx()), mode=mode) for mode in ("speed", "size"))):
        statuses = set()
        for _ in range(150):
            damaged = bytearray(image)
            for _ in range(len(image) // 100):
                damaged[chance.randrange(4, len(image))] = chance.randrange(256)
            try:
                extract_ptx(bytes(damaged))
            except CudaError as fault:
                statuses.add(fault.status)
        assert Status.INVALID_IMAGE in statuses


@pytest.mark.parametrize("count", [3, 66_000], ids=["few", "more than the header can count"])
def test_sections_of_a_host_object(tmp_path, count):
    lines = (f'.section .part{number},"a"\n.ascii "{number}"\n' for number in range(count))
    (tmp_path / "parts.s").write_text("".join(lines))
    cc("-c", tmp_path / "parts.s", "-o", tmp_path / "parts.o")
    image = (tmp_path / "parts.o").read_bytes()
    assert elf.sections(image, ".part") == [b"%d" % number for number in range(count)]
    assert "cannot be read" in failure(elf.section_table, image[:-1]).message


def test_images_are_copied_whole_from_an_address(fatbin, cubin):
    for image, ending in ((ptx(), b"\0"), (cubin("-lineinfo"), b""), (fatbin(("ptx", 86, ptx())), b"")):
        memory = ctypes.create_string_buffer(image + ending + b"\xff" * 64)
        assert read_image(ctypes.addressof(memory)) == image
    assert failure(read_image, 0).status == Status.INVALID_VALUE


def test_a_host_file_without_gpu_code(tmp_path):
    (tmp_path / "host.c").write_text("int x;")
    cc("-c", tmp_path / "host.c", "-o", tmp_path / "host.o")
    assert "holds no GPU code" in failure(find_ptx, tmp_path / "host.o").message
    assert failure(extract_ptx, (tmp_path / "host.o").read_bytes()).status == Status.INVALID_IMAGE


UNITS = {
    "a.cu": "__device__ int twice(int);\n"
    'extern "C" __global__ void a(int *p) { printf("a"); *p = TWICE(*p); }',
    "b.cu": '__device__ int twice(int x) { return 2 * x; } extern "C" __global__ void b() { printf("b"); }',
}
# Stands in for the runtime in a library of the units, and keeps what their constructors register.
RECORDER = """
void *wrappers[8]; int count;
void *__cudaRegisterFatBinary(void *wrapper) { return wrappers[count++] = wrapper; }
void __cudaRegisterFatBinaryEnd() {} void __cudaUnregisterFatBinary() {} void __cudaRegisterFunction() {}
void __cudaPopCallConfiguration() {} void __cudaGetKernel() {} void __cudaLaunchKernel() {}
void __cudaInitModule() {}
"""


@pytest.mark.parametrize(
    ("options", "kernels"),
    [(["-DTWICE="], [["a"], ["b"]]), (["-DTWICE=twice", "-rdc=true", "-lineinfo"], [["a", "b"]])],
    ids=["whole", "relocatable"],
)
def test_programs_that_nvcc_built(tmp_path, options, kernels):
    def compiled(*arguments, output):
        nvcc("-arch=sm_86", "-Xcompiler=-fPIC", *arguments, "-o", tmp_path / output)
        return tmp_path / output

    for name, source in (UNITS | {"recorder.c": RECORDER}).items():
        (tmp_path / name).write_text(f"#include <stdio.h>\n{source}")
    objects = [compiled("-c", *options, tmp_path / name, output=f"{name}.o") for name in UNITS]
    objects.append(compiled("-dlink", *objects, output="link.o"))
    path = tmp_path / "program.so"
    cc("-shared", "-fPIC", "-Wl,-Bsymbolic", *objects, tmp_path / "recorder.c", "-lstdc++", "-o", path)

    wrappers = (ctypes.c_void_p * 8).in_dll(ctypes.CDLL(str(path)), "wrappers")
    registered = [extract_ptx(read_image(wrapper)) for wrapper in wrappers if wrapper]
    for texts in (registered, find_ptx(path)):
        modules = [module for module in map(Module, texts) if module.kernel_names]
        assert sorted(sorted(module.kernel_names) for module in modules) == kernels
        strings = [module.variable(name) for module in modules for name in module.variable_names]
        assert sorted(string.initializer[0].value for string in strings) == list(b"ab")
        if "-rdc=true" in options:
            assert modules[0].function("_Z5twicei").body
