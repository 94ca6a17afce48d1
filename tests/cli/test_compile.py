import pytest
from click.testing import CliRunner
from elftools.elf.elffile import ELFFile

from tests.support.toolchain import nvcc
from zluda_py.cli import main
from zluda_py.cli.launch import DEMO_PTX

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compile_file(file, *options, arch="gfx1100"):
    return CliRunner().invoke(main, ["compile", str(file), "--arch", arch, *options], catch_exceptions=False)


@pytest.mark.parametrize(("form", "expected"), [("llvm", "amdgpu_kernel"), ("asm", "s_endpgm")])
def test_text_goes_to_stdout(form, expected):
    result = compile_file(DEMO_PTX, "--emit", form)
    assert result.exit_code == 0
    assert expected in result.stdout


def test_a_code_object_is_named_after_its_source():
    assert compile_file(DEMO_PTX).exit_code == 0
    with open("mandelbrot.hsaco", "rb") as file:
        assert ELFFile(file)["e_machine"] == "EM_AMDGPU"


def test_each_module_of_a_library_gets_its_own_file(tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.cu").write_text(f"__global__ void {name}(int *out) {{ *out = 1; }}")
    nvcc("-shared", "-Xcompiler", "-fPIC", "-cudart", "shared", "first.cu", "second.cu", "-o", "both.so")
    assert compile_file("both.so", "--emit", "asm", "-o", "out.s").exit_code == 0
    assert "first" in (tmp_path / "out.1.s").read_text()
    assert "second" in (tmp_path / "out.2.s").read_text()


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (HEADER + ".entry k()\n{\n  frobnicate.b32 %r1;\n}\n", "zluda-py: bad.ptx:6:3: "),
        (HEADER + ".entry k()\n{\n  ret ret ret;\n}\n", "zluda-py: bad.ptx:6:"),
        (HEADER, "zluda-py: bad.ptx: it has no kernels"),
        ("", "zluda-py: bad.ptx"),
    ],
)
def test_a_fault_is_one_line_that_names_its_place(tmp_path, capfd, text, start):
    (tmp_path / "bad.ptx").write_text(text)
    assert compile_file("bad.ptx").exit_code == 1
    [message] = capfd.readouterr().err.splitlines()
    assert message.startswith(start)
    assert not (tmp_path / "bad.hsaco").exists()


def test_an_unknown_processor_is_named(capfd):
    assert compile_file(DEMO_PTX, arch="gfx9999").exit_code == 1
    assert "gfx9999" in capfd.readouterr().err


def test_an_output_that_cannot_be_written(capfd):
    assert compile_file(DEMO_PTX, "-o", "missing/out").exit_code == 1
    assert capfd.readouterr().err == "zluda-py: missing/out: No such file or directory\n"
