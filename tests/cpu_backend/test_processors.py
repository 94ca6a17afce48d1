"""Code for processors that the host may not be. It is compiled and linked, but not run."""

import struct
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from tests.support.cpu import HOST, module_text
from tests.support.toolchain import nvcc
from zluda_py.artifacts import Target
from zluda_py.cpu_backend.abi import Executable
from zluda_py.cpu_backend.codegen import compile_kernel
from zluda_py.cpu_backend.device import open_devices
from zluda_py.cpu_backend.linker import link
from zluda_py.errors import CudaError
from zluda_py.ptx_parser import Module

ROOT = Path(__file__).parents[2]
ARM_RETURN = 0xD65F03C0


def arm_words(module, name):
    code = compile_kernel(module, name, Target("cpu", "aarch64", block=(64, 2, 1)))
    executable = Executable.from_bytes(code.binary)
    assert executable.entry % 4 == 0
    return [word for (word,) in struct.iter_unpack("<I", executable.image[: len(executable.image) & -4])]


@pytest.mark.parametrize(
    "source", ["benchmarks/kernels.cu", "tests/programs/classics.cu", "tests/semantics/services.cu"]
)
def test_programs_compile_for_arm(source, tmp_path, capfd):
    nvcc("-ptx", "-arch=sm_86", "-w", ROOT / source, "-o", tmp_path / "k.ptx")
    module = Module((tmp_path / "k.ptx").read_bytes())
    assert module.kernel_names
    for name in module.kernel_names:
        assert ARM_RETURN in arm_words(module, name), name
    assert not capfd.readouterr().err  # where LLVM complains of x86's features


def test_what_x86_has_intrinsics_for_compiles_for_arm():
    body = f"""mad.wide.u32 %a, %t, 4, %a; ld.global.u32 %r0, [%a];
        shfl.sync.idx.b32 %r1, %t, %r0, 31, -1; dp4a.s32.u32 %r1, %r0, %r1, %r1;
        {"fma.rn.ftz.f32 %r1, %r1, %r0, %r0;" * 20} st.global.u32 [%a], %r1;"""
    look_up_in_two_registers = 0x4E002000
    words = arm_words(Module(module_text(body).encode()), "k")
    assert any(word & 0xFFE0FC00 == look_up_in_two_registers for word in words)


def arm_object(text):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("aarch64-unknown-linux-gnu")
    return target.create_target_machine(reloc="pic", codemodel="small").emit_object(llvm.parse_assembly(text))


@pytest.mark.parametrize(("type", "size"), [("i8", 1), ("i16", 2), ("i32", 4), ("i64", 8), ("<2 x i64>", 16)])
def test_an_arm_load_finds_its_constant_some_pages_away(type, size):
    value = "<i64 77, i64 0>" if size == 16 else "77"
    object_file = arm_object(f"""
        @padding = dso_local constant [21000 x i8] zeroinitializer
        @number = dso_local constant {type} {value}, align 16
        define {type} @f() {{ %x = load volatile {type}, ptr @number, align 16 ret {type} %x }}""")
    image, entry = link([object_file], "f")
    adrp, load = struct.unpack_from("<II", image, entry)
    page = (entry >> 12) + ((adrp >> 5 & 0x7FFFF) << 2 | adrp >> 29 & 3)
    assert page == 5
    assert image[(page << 12) + (load >> 10 & 0xFFF) * size] == 77


def test_the_linker_refuses_a_relocation_that_it_does_not_know():
    object_file = arm_object("@number = constant i32 1 define ptr @f() { ret ptr @number }")
    with pytest.raises(CudaError, match="unknown kind"):
        link([object_file], "f")


def test_the_device_takes_the_processor_that_pytest_names(request, monkeypatch):
    assert request.config.option.processor in (None, HOST)
    monkeypatch.setenv("_ZLUDA_PY_TEST_PROCESSOR", "haswell")
    assert open_devices()[0].target((1, 1, 1)).processor == "haswell"
