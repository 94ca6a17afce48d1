"""Device code that is spread over several files."""

from pathlib import Path

import pytest

from tests.support.programs import DRIVER, run, succeed
from tests.support.toolchain import cc, cuda_include, made_once, nvcc, run_tool
from zluda_py import config
from zluda_py.core.linking import InputType, Link
from zluda_py.errors import CudaError

SOURCES = Path(__file__).parent / "separate"


def build(program):
    def compiled(name, output, *target):
        path = program.with_name(f"separate_{output}.o")
        nvcc(*target or ["-arch=sm_86"], "-rdc=true", "-c", SOURCES / f"{name}.cu", "-o", path)
        return path

    main, caller, callee, stray = (compiled(name, name) for name in ("main", "caller", "callee", "stray"))
    machine_code = compiled("stray", "machine_code", "-gencode=arch=compute_86,code=sm_86")
    run_tool("ar", "rcs", program.with_suffix(".a"), machine_code, stray, callee)
    objects = [main, caller, callee, machine_code]
    nvcc("-arch=sm_86", "-cudart=shared", *objects, f"-Xlinker={DRIVER}", "-o", program)


def test_nvccs_link_and_the_drivers(device, shared_folder):
    program = made_once(shared_folder / "separate", build)
    process = run(device, program, shared_folder / "separate_caller.o", program.with_suffix(".a"))
    assert process.stdout.splitlines() == [
        "nvcc: 2801 for 86",
        "stray: cudaErrorNoKernelImageForDevice",
        "parent: cudaErrorNotSupported",
        "driver: 2751 with 1 kernel",
    ], process.stderr
    assert "no PTX for the kernel stray" in process.stderr
    assert "dynamic parallelism" in process.stderr


@pytest.mark.parametrize(
    ("function", "remark"),
    [("__cudaCDP2LaunchDeviceV2", " (dynamic parallelism is not supported)"), ("absent", "")],
)
def test_a_failed_link_says_when_the_device_runtime_is_wanted(function, remark):
    link = Link()
    ptx = f"""
        .version 8.0 .target sm_86 .address_size 64
        .extern .func {function}();
        .visible .entry parent() {{ call {function}; ret; }}
    """
    link.add(InputType.PTX, ptx.encode(), "parent.ptx", thorough=True)
    with pytest.raises(CudaError) as failure:
        link.complete()
    assert failure.value.message == f"Undefined reference to '{function}'{remark}"


def test_kernels_reach_registered_host_variables(device, tmp_path):
    runtime = config.NATIVE_LIBRARIES / "libcudart.so.13"
    cc(f"-I{cuda_include()}", SOURCES / "host_variable.c", runtime, "-o", tmp_path / "program")
    assert succeed(device, tmp_path / "program") == "11 22\n"
