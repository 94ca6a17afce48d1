"""The benchmark against native HIP: its checks must be able to fail."""

import re
import subprocess
import sys

import pytest

from benchmarks.amd import machine_code, results
from benchmarks.amd.machine_code import Resources
from benchmarks.amd.worker import ROOT, Failure
from zluda_py.amdgpu_backend import comgr
from zluda_py.amdgpu_backend.targets import PROCESSORS

CASES = """
from pathlib import Path
import numpy as np
from benchmarks.amd.case import Launch, Shape, case, equal_to

@case(folder=Path(__file__).parent)
def squares(setting):
    return Launch(Shape(2, 64), (np.zeros(128, np.int32),), equal_to(np.arange(128) ** 2))
"""
SQUARES = "KERNEL squares(int *out) { int i = blockIdx.x * 64 + threadIdx.x; out[i] = i * i; }"


def test_a_twins_wrong_result_is_caught(tmp_path):
    (tmp_path / "cases.py").write_text(CASES)
    (tmp_path / "squares.cu").write_text(SQUARES)
    (tmp_path / "squares.hip").write_text(SQUARES.replace("i * i", "i * i + (i == 127)"))
    options = results.Options(assembly=True, any_block=True)
    pairs = dict(results.compare("sim:gfx1100", ["squares"], options, case_files=[tmp_path / "cases.py"]))
    assert results.misses_in(pairs) == ["squares, native: wrong result"]
    # Without a branch, each of the four waves executes each instruction once.
    ours = pairs["squares"].ours
    assert ours.counts["total"] == 4 * len(ours.assembly.splitlines())


def test_the_command_gives_a_verdict(tmp_path):
    command = [sys.executable, "-m", "benchmarks.amd", "saxpy", "--target", "gfx942", "--assembly", tmp_path]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    ours, native, ratio = re.search(r"\| saxpy +\| (\d+) +\| (\d+) +\| ([\d.]+)", process.stdout).groups()
    assert f"{int(ours) / int(native):.2f}" == ratio
    assert "simulated gfx942: counts, not times" in process.stdout
    assert process.returncode == ("MISSED" in process.stdout) == (int(ours) > 1.05 * int(native))
    assert (tmp_path / "saxpy.gfx942.txt").read_text().count("s_endpgm") == 2


def measurement(total=100, **resources):
    usual = Resources(vgprs=8, sgprs=8, spills=0, scratch=0, lds=0, occupancy=16)
    return results.Measurement(usual._replace(**resources), {"total": total}, None, None)


@pytest.mark.parametrize(
    ("ours", "others", "miss"),
    [
        (measurement(130, vgprs=9), 80, None),
        (measurement(131), 80, "k executes 1.31 times native, above 1.3"),
        (measurement(106), 106, "the geometric mean is 1.060 times native, above 1.05"),
        (measurement(spills=1), 100, "k spills 1 registers, and native 0"),
        (measurement(scratch=4), 100, "k has 4 bytes of scratch, and native 0"),
        (measurement(occupancy=12), 100, "k has an occupancy of 12, and native 16"),
        (Failure("wrong result"), 100, "k, ours: wrong result"),
    ],
)
def test_each_target_can_be_missed(ours, others, miss):
    pairs = {
        "k": results.Pair(ours, measurement()),
        "other": results.Pair(measurement(others), measurement()),
    }
    assert results.misses_in(pairs) == ([miss] if miss else [])


USING_REGISTERS = """
define amdgpu_kernel void @k{last}() "amdgpu-flat-work-group-size"="1,32" {{
    call void asm sideeffect "", "~{{v{last}}}"()
    ret void
}}
"""


def test_occupancy_by_registers_is_llvms():
    counts = (24, 25, 64, 65, 96, 97, 129, 169, 256)
    kernels = "".join(USING_REGISTERS.format(last=count - 1) for count in counts)
    for processor in sorted(comgr.load().processors & set(PROCESSORS)):
        text = comgr.load().assembly(f'target triple = "amdgcn-amd-amdhsa"\n{kernels}', processor)
        ours = [machine_code.occupancy(processor, count, 16, 0, block_waves=1) for count in counts]
        assert ours == [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", text)], processor


def test_only_whole_blocks_are_resident():
    assert machine_code.occupancy("gfx1100", 97, 16, 0, block_waves=32) == 8  # there is room for 12
    assert machine_code.occupancy("gfx942", 8, 16, 20 << 10, block_waves=4) == 3
