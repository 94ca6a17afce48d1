import sys
from pathlib import Path

from tests.support.programs import run, succeed

PROGRAM = Path(__file__).with_name("nvml_program.py")


def test_nvml_agrees_with_the_driver_and_leaves_it_unopened(device):
    environment = {"ZLUDA_PY_DEVICE_COUNT": "3", "CUDA_VISIBLE_DEVICES": "0"}
    assert succeed(device, sys.executable, PROGRAM, **environment) == "3 cards, and CUDA sees card 2\n"


def test_nvml_says_why_it_cannot_start():
    program = "import ctypes; print(ctypes.CDLL('libnvidia-ml.so.1').nvmlInit_v2())"
    process = run("cpu", "env", "ZLUDA_PY_DEVICE=abacus", sys.executable, "-c", program)
    assert process.stdout == "9\n"
    assert "not 'abacus'" in process.stderr
