"""The counts of executed instructions that ZLUDA_PY_SIM_COUNTS asks for."""

import json
import os
import subprocess
import sys

import pytest

from tests.simulator.harness import Module, np  # numpy must come after its preloads
from tests.support.programs import run

ROUNDS, GROUPS = 100, 50  # enough for the launch to spread over threads

# The body of a loop, with its instructions' classes.
BODIES = {
    "gfx1100": {
        "v_dual_mov_b32 v1, 0 :: v_dual_mov_b32 v2, 0": "vector_alu",
        "v_wmma_i32_16x16x16_iu4 v[8:15], v[4:5], v[4:5], 0": "matrix",
        "ds_load_b32 v3, v1": "lds",
        "scratch_load_b32 v3, off, off": "scratch",
        "global_load_b32 v3, v1, %0": "vector_memory",
        "s_load_b32 s21, %0, 0": "scalar_memory",
        "s_waitcnt 0": "wait",
        "s_barrier": "wait",
    },
    "gfx942": {
        "v_accvgpr_write_b32 a0, 0": "vector_alu",
        "v_mfma_f32_16x16x4_f32 v[8:11], v1, v1, 0": "matrix",
        "s_load_dword s21, %0, 0": "scalar_memory",
        "s_nop 1": "wait",
    },
}


def launch_loops(target):
    body = "\\n".join(BODIES[target])
    clobbers = ', "a0"' if target == "gfx942" else ""
    source = f"""KERNEL loop(u32 *memory, u32 rounds) {{
        volatile u32 in_scratch = 0;
        asm volatile("s_mov_b32 s20, %1\\n1: {body}\\ns_sub_u32 s20, s20, 1\\ns_cbranch_scc0 1b"
                     :: "s"(memory), "s"(rounds) : "s20", "s21", "scc", "v1", "v2", "v3", "v15"{clobbers});
    }}"""
    for rounds in (0, ROUNDS):
        Module(source, target=target).run("loop", GROUPS, 65, np.zeros(1, np.uint32), rounds, shared=4)


@pytest.fixture(scope="module")
def lines(tmp_path_factory, pytestconfig):
    """From a process of their own, since the variable is read when HIP starts."""
    path = tmp_path_factory.mktemp("counts") / "lines"
    program = "from tests.simulator.test_counts import *; list(map(launch_loops, BODIES))"
    environment = os.environ | {"ZLUDA_PY_SIM_COUNTS": str(path)}
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=pytestconfig.rootpath, check=True)
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(("target", "waves_in_group"), [("gfx1100", 3), ("gfx942", 2)])
def test_each_launch_gets_a_line_with_its_counts(lines, target, waves_in_group):
    short, long = (line for line in lines if (line["kernel"], line["target"]) == ("loop", target))
    assert long["waves"] == GROUPS * waves_in_group
    assert long["total"] == sum(long["classes"].values()) == sum(long["mnemonics"].values())
    extra, classes = ROUNDS * long["waves"], [*BODIES[target].values(), "scalar_alu", "branch"]
    added = {name: count - short["classes"][name] for name, count in long["classes"].items()}
    assert added == {name: extra * classes.count(name) for name in {*added, *classes}}
    assert long["dual"] - short["dual"] == extra * (target == "gfx1100")
    assert long["mnemonics"]["s_cbranch_scc0"] == extra + long["waves"]


def test_a_file_that_cannot_be_written_gives_no_device(tmp_path):
    program = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    process = run("sim", sys.executable, "-c", program, ZLUDA_PY_SIM_COUNTS=str(tmp_path))
    assert process.stdout == "100\n"
    assert f"the simulator cannot write its counts to {tmp_path}: Is a directory" in process.stderr
