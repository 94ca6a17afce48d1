"""Each fault is written into a copy of zluda_py, which the sweeps must then fail."""

import re
import shutil
from pathlib import Path

import pytest

import zluda_py

# The file under semantics/, its right text, the wrong text, a form that must fail and one that must pass.
FAULTS = {
    "wrong rounding": ("rounding.py", 'add(-a, -b, "rp")', 'add(-a, -b, "rz")', "add.rm.f32", "add.rp.f32"),
    "tie rounded up": ("formats.py", "((bits >> dropped) & 1)", "1", "cvt.rn.bf16.f32", "cvt.rz.bf16.f32"),
    "missed flush of a result": (
        "instructions/floating.py",
        "flush(operation(*(flush(x, ftz) for x in elements)), ftz)",
        "operation(*(flush(x, ftz) for x in elements))",
        "mul.rn.ftz.f32",
        "mul.rn.f32",
    ),
    "swapped lane": (
        "instructions/conversion.py",
        "[a] if b is None else [b, a]",
        "[a] if b is None else [a, b]",
        "cvt.rn.f16x2.f32",
        "cvt.rn.relu.f16.f32",
    ),
    "short polynomial": (
        "approximations.py",
        "n in range(8)]",
        "n in range(6)]",
        "ex2.approx.f32",
        "lg2.approx.f32",
    ),
    "forgotten form": (
        "instructions/bitwise.py",
        '"popc.type d, a", type="b32 b64"',
        '"popc.type d, a", type="b32"',
        "popc.b64",
        "popc.b32",
    ),
}


def plant(folder, file, right, wrong):
    shutil.copytree(Path(zluda_py.__file__).parent, folder / "zluda_py")
    path = folder / "zluda_py" / "semantics" / file
    assert path.read_text().count(right) == 1
    path.write_text(path.read_text().replace(right, wrong))


def only(*names):
    return "--only", f"^({'|'.join(map(re.escape, names))}) "


def failures(run):
    assert run.returncode == bool("FAILED" in run.stdout), run.stdout + run.stderr
    return re.findall(r"FAILED (\w+: \S+)", run.stdout)


@pytest.mark.parametrize(
    ("fault", "device"), [*((fault, "cpu") for fault in FAULTS), ("missed flush of a result", "sim")]
)
def test_the_quick_sweep_catches(fault, device, sweep, tmp_path):
    *change, broken, sound = FAULTS[fault]
    plant(tmp_path, *change)
    run = sweep("quick", *only(broken, sound), device=device, folder=tmp_path)
    assert failures(run) == [f"sampled: {broken}"]
    assert "sampled: 2 forms" in run.stdout


def test_the_full_sweep_catches_one_wrong_answer_in_four_billion(sweep, tmp_path):
    right = "return a.apply(Op.BITREVERSE)"
    plant(tmp_path, "instructions/bitwise.py", right, f"{right} ^ a.eq(0xC0FFEE42).to(a.type)")
    run = sweep("full", *only("brev.b32", "not.b32"), folder=tmp_path)
    assert failures(run) == ["exhaustive: brev.b32"]
    assert "1 wrong; (0xc0ffee42)" in run.stdout
