import functools
from pathlib import Path

import pytest

from tests.support.programs import DRIVER
from tests.support.toolchain import cc, cuda_include, nvcc
from zluda_py.artifacts import Target
from zluda_py.compiler import Program

FOLDER = Path(__file__).parent


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Runs nvcc on a source in this folder, once for each set of options."""

    @functools.cache
    def build(source, *options):
        output = tmp_path_factory.mktemp("nvcc") / Path(source).stem
        nvcc(*options, FOLDER / source, "-o", output)
        return output

    return build


@pytest.fixture(scope="session")
def driver_host(tmp_path_factory):
    program = tmp_path_factory.mktemp("cc") / "driver_host"
    cc(f"-I{cuda_include()}", FOLDER / "driver_host.c", DRIVER, "-o", program)
    return program


@pytest.fixture(scope="session")
def scale_fatbin(built):
    return built("scale.cu", "-fatbin")


@pytest.fixture(params=["gfx1030", "gfx1201", "gfx90a", "gfx942"])
def compile_for_other_gpu(request):
    """Compiles every kernel in some modules of PTX, and returns how many there were."""

    def compile_all(modules):
        kernels = [(program, name) for program in map(Program, modules) for name in program.summary().kernels]
        for program, name in kernels:
            code_object = program.kernel(name, Target("amdgpu", request.param)).binary
            assert f"amdgcn-amd-amdhsa--{request.param}".encode() in code_object, name
        return len(kernels)

    return compile_all
