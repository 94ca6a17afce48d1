"""A C program, linked in the ways that real ones are."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.blas_headers import blas_include
from tests.support.programs import run, succeed
from tests.support.symbols import imports_of
from tests.support.toolchain import cc, cuda_include
from zluda_py import config

SOURCE = Path(__file__).with_name("product.c")
RUNTIME = config.NATIVE_LIBRARIES / "libcudart.so.13"
PRODUCT = "10 14 14 20"


def _compile(*arguments):
    return [f"-I{blas_include()}", f"-I{cuda_include()}", SOURCE, *arguments]


@pytest.fixture(scope="module")
def linked_by_name(tmp_path_factory):
    program = tmp_path_factory.mktemp("blas") / "product"
    succeed("cpu", "cc", *_compile("-lcublas", "-lcublasLt", "-lcudart", "-o", program))
    return program


def test_a_program_links_by_name_and_runs(device, linked_by_name):
    assert succeed(device, linked_by_name) == f"13: {PRODUCT}\n"


@pytest.mark.parametrize("release", [11, 12, 13])
def test_an_rpath_cannot_beat_our_library(release, linked_by_name, tmp_path):
    soname, program = f"libcublas.so.{release}", tmp_path / "product"
    called = [name for name in imports_of(linked_by_name) if name.startswith("cublas")]
    (tmp_path / "decoy.c").write_text(
        "#include <stdlib.h>\n" + "".join(f"void {n}() {{ exit(42); }}" for n in called)
    )
    cc(
        "-shared",
        "-fPIC",
        f"-Wl,-soname,{soname},--default-symver",
        tmp_path / "decoy.c",
        "-o",
        tmp_path / soname,
    )
    rpath = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"
    cc(*_compile(tmp_path / soname, RUNTIME, rpath, "-o", program))

    search_path_alone = os.environ | {"LD_LIBRARY_PATH": str(config.NATIVE_LIBRARIES)}
    assert subprocess.run([program], env=search_path_alone).returncode == 42
    assert succeed("cpu", program) == f"{release}: {PRODUCT}\n"


def test_without_a_device_there_is_no_handle(linked_by_name):
    process = run("cpu", linked_by_name, CUDA_VISIBLE_DEVICES="")
    assert (process.returncode, process.stdout) == (1, "CUBLAS_STATUS_NOT_INITIALIZED\n")
