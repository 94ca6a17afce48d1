import pytest

from tests.blas.kernels.bench import Bench, Device
from tests.support.toolchain import cuda_tool, run_tool


@pytest.fixture(scope="session")
def kernel_devices():
    started = {}
    yield started
    for device in started.values():
        device.close()


@pytest.fixture
def bench(device, kernel_devices, tmp_path):
    """NVIDIA's assembler must accept every kernel that a test makes us write."""
    if device not in kernel_devices:
        kernel_devices[device] = Device(device)
    yield Bench(kernel_devices[device])
    if device in ("sim", "sim:gfx1100"):
        for text in kernel_devices[device].ask("take_new_ptx"):
            (source := tmp_path / "kernel.ptx").write_bytes(text)
            run_tool(cuda_tool("ptxas"), "-O0", "-arch=sm_90", source, "-o", tmp_path / "kernel.cubin")
