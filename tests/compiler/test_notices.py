"""What a program's user sees of a long compile."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.terminals import read_terminal, start_on_terminal

# The worker is held still for a while, so the wait is long on any machine.
PROGRAM = """
import ctypes, os, signal, sys, threading
from tests.support.worker import running_worker
from zluda_py.compiler import notices

def call(name, *arguments):
    assert getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments) == 0, name

notices.FIRST_SECONDS = 1000
context, module, function = (ctypes.c_void_p() for _ in range(3))
call("cuInit", 0)
call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
ptx = b".version 8.0 .target sm_86 .address_size 64 .entry slow_one() { ret; }"
call("cuModuleLoadData", ctypes.byref(module), ptx)
call("cuModuleGetFunction", ctypes.byref(function), module, b"slow_one")
call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, None, None, None)

os.kill(worker := running_worker(), signal.SIGSTOP)
notices.FIRST_SECONDS = notices._waited + 0.05
threading.Timer(0.5, os.kill, (worker, signal.SIGCONT)).start()
call("cuLaunchKernel", function, 1, 1, 1, 2, 1, 1, 0, None, None, None)
call("cuCtxSynchronize")
print("done")
"""


@pytest.fixture
def command(device, monkeypatch, tmp_path):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path))
    return [sys.executable, "-m", "zluda_py", "run", "--device", device, "--", sys.executable, "-c", PROGRAM]


def test_a_terminal_is_told_which_kernel_is_being_compiled(command):
    process, terminal = start_on_terminal(command)
    lines = read_terminal(terminal).splitlines()
    assert process.communicate()[0] == "done\n", lines
    assert lines
    assert all(line.startswith("zluda-py: compiling kernel slow_one for ") for line in lines)


@pytest.mark.parametrize("device", ["cpu"])
def test_a_pipe_is_told_nothing(command):
    process = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert (process.stdout, process.stderr) == ("done\n", "")
