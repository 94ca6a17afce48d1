"""What cannot work gives one clear message and an error code."""

import sys

from tests.support.programs import run
from zluda_py.amdgpu_backend.device import gpu_present
from zluda_py.images import find_ptx


def only_message(process):
    (message,) = process.stderr.splitlines()
    assert message.startswith("zluda-py: ")
    return message


def test_invalid_ptx(device, driver_host, tmp_path):
    ptx = tmp_path / "bad.ptx"
    ptx.write_text(".version 8.0\n.target sm_70\n.address_size 64\n.entry k() {\n  frobnicate.u32;\n}\n")
    process = run(device, driver_host, ptx)
    assert process.stdout == "CUDA_ERROR_INVALID_PTX\n"
    assert "line 5, column 3" in only_message(process)
    assert "frobnicate" in only_message(process)


def test_a_kernel_that_cannot_be_translated_fails_alone(device, driver_host, scale_fatbin, tmp_path):
    (good,) = find_ptx(scale_fatbin)
    ptx = tmp_path / "mixed.ptx"
    text = good.decode().replace("sm_75", "sm_90a") + ".entry exotic() {\nwgmma.fence.sync.aligned;\n}"
    ptx.write_text(text)
    process = run(device, driver_host, ptx, "exotic", "scale", "exotic")
    assert process.stdout == "CUDA_ERROR_NOT_SUPPORTED\n0 wrong\nCUDA_ERROR_NOT_SUPPORTED\n"
    for part in ["exotic", f"line {len(text.splitlines()) - 1},", "wgmma"]:
        assert part in only_message(process)


def test_a_binary_without_ptx(device, built):
    process = run(device, built("scale.cu", "-cudart=shared", "-gencode=arch=compute_86,code=sm_86"))
    assert process.stdout == 2 * "cudaErrorNoKernelImageForDevice\n"
    assert "has no PTX" in only_message(process)


def test_nvidias_runtime_linked_statically(device, built):
    process = run(device, built("scale.cu"))
    assert process.stdout.startswith("cudaError")
    assert "`-cudart shared`" in only_message(process)


def test_an_unimplemented_call(device):
    script = "import ctypes; f = ctypes.CDLL('libcuda.so.1').cuGraphicsUnregisterResource; print(f(0), f(0))"
    process = run(device, sys.executable, "-c", script)
    assert process.stdout == "801 801\n"
    assert only_message(process).endswith("cuGraphicsUnregisterResource is not implemented")


def test_a_missing_rocm():
    script = """
import ctypes
from zluda_py.amdgpu_backend import rocm
rocm.find = lambda: None
init = ctypes.CDLL("libcuda.so.1").cuInit
print(init(0), init(0))
"""
    process = run("hip", sys.executable, "-c", script)
    assert process.stdout == "303 303\n"
    assert "`zluda-py setup`" in only_message(process)


def test_the_automatic_choice_is_announced(driver_host, scale_fatbin):
    process = run("auto", driver_host, scale_fatbin, "scale")
    assert process.stdout == "0 wrong\n"
    assert ("running on AMD" if gpu_present() else "running on the CPU") in only_message(process)
