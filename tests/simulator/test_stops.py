"""What the simulator cannot do, or a kernel must not, ends the process with a message."""

import os
import signal
import subprocess
import sys

import pytest

from tests.simulator.harness import build

# The assembly, whose last instruction is to blame, and the problem.
STOPS = {
    "opcode": ("v_cubeid_f32 v1, v2, v3, v4", "does not model this opcode"),
    "operand": ("s_mov_b32 s0, ttmp3", "does not model an operand"),
    "modifier": ("ds_add_u32 v1, v2 gds", "does not model an operand or modifier"),
    "mode": ("s_round_mode 0x1", "does not model MODE 0x3f1"),
    "address": (
        "v_mov_b32 v2, 64\\nv_mov_b32 v3, 0\\nglobal_store_b32 v[2:3], v1, off",
        "met an access to 0x40,",
    ),
    "lds": ("v_mov_b32 v2, 0\\nds_load_b32 v1, v2 offset:16", "met an access to LDS at 0x10,"),
    "scratch": ("scratch_load_b32 v1, off, off offset:8", "met an access to scratch at 0x8,"),
    "trap": ("s_trap 2", "met a trap"),
}

LAUNCH = """
import resource, sys
from tests.simulator.harness import *
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
start()
code = sys.stdin.buffer.read()
function = check(hip.hipModuleGetFunction(check(hip.hipModuleLoadData(code)), sys.argv[1].encode()))
check(hip.hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None))
check(hip.hipDeviceSynchronize())
"""


def run_python(request, *arguments, **options):
    command = [sys.executable, "-c", *arguments]
    return subprocess.run(command, capture_output=True, timeout=60, cwd=request.config.rootpath, **options)


@pytest.mark.parametrize("name", STOPS)
def test_a_stop_names_the_instruction_and_the_kernel(request, name):
    code = build(
        "".join(f'KERNEL bad_{key}() {{ asm volatile("{text}"); }}' for key, (text, _) in STOPS.items())
    )
    assembly, problem = STOPS[name]
    result = run_python(request, LAUNCH, f"bad_{name}", input=code)
    assert result.returncode == -signal.SIGABRT
    first, instruction, kernel = result.stderr.decode().splitlines()
    assert first.startswith(f"zluda-py: the simulator {problem}")
    assert instruction == "  instruction: " + assembly.split("\\n")[-1]
    assert kernel == f"  kernel: bad_{name}, work-group (0, 0, 0), wave 0"


def test_an_architecture_that_is_not_executed_gives_no_device(request):
    program = "from tests.simulator.harness import hip_runtime; print(hip_runtime.start(simulated=True))"
    result = run_python(request, program, env=os.environ | {"ZLUDA_PY_DEVICE": "sim:gfx803"}, text=True)
    assert (result.returncode, result.stdout) == (0, "0\n")
    assert result.stderr == "zluda-py: the simulator does not execute 'gfx803'; it executes gfx1100\n"
