import sys
from pathlib import Path

from tests.support.programs import succeed
from tests.support.toolchain import cuda_tool


def test_a_cubin_made_at_run_time_is_launched_as_pycuda_does(device):
    program = Path(__file__).with_name("pycuda_pattern.py")
    assert succeed(device, sys.executable, program, cuda_tool("nvcc")) == "10.0 10.5 11.0 11.5\n"
