import re
import subprocess
import sys

import pytest

from sweep_tests import sampled
from sweep_tests.driver import Driver, DriverError
from sweep_tests.forms import Form, legal_forms
from sweep_tests.kernels import answering_kernel
from sweep_tests.report import Report
from zluda_py.amdgpu_backend import codegen
from zluda_py.ptx_parser import Module


def test_every_form_passes(sweep, device, part):
    which, count = part
    run = sweep("quick", "--part", f"{which}/{count}", device=device)
    assert (run.returncode, run.stderr) == (0, ""), run.stdout + run.stderr
    batches = list(sampled.batches(legal_forms(), sampled.QUICK))[which - 1 :: count]
    assert f"sampled: {sum(map(len, batches)):,} forms" in run.stdout


def test_the_ftz_forms_pass_in_kernels_of_their_own(sweep, device):
    """A device leaves the flushes to its hardware only if all of a kernel's forms allow that."""
    pattern = r"^(?!set\.|\S*\.(r[zmp]|and|or|xor|f64|bf16)\b)\S*\.ftz\S*\.f32 "
    run = sweep("quick", "--only", pattern, device=device)
    assert (run.returncode, run.stderr) == (0, ""), run.stdout + run.stderr
    forms = [form for form in legal_forms() if re.search(pattern, str(form))]
    for batch in sampled.batches(forms, sampled.QUICK):
        llvm_ir = codegen.emit(Module(answering_kernel(batch)), ["sweep"], "gfx1100", "llvm")
        assert b"preserve-sign" in llvm_ir, batch
    assert len(forms) > 100


def test_the_sweeps_import_only_numpy(pytestconfig):
    script = """
import sys
before = set(sys.modules)
import sweep_tests.__main__
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True)
    assert imported.split() == ["numpy", "sweep_tests"]


@pytest.mark.parametrize(
    ("capability", "target", "has"),
    [
        (86, "sm_86", True),
        (86, "sm_89", False),
        (120, "sm_100", True),
        (120, "sm_120a", True),
        (121, "sm_120a", False),
    ],
)
def test_another_driver_is_asked_only_for_what_its_device_has(capability, target, has):
    driver = object.__new__(Driver)
    driver.is_ours, driver.capability = False, capability
    assert driver.has(target) == has


def test_a_resumed_run_repeats_only_what_failed(tmp_path):
    good, bad, refused = forms = [Form(f"{opcode}.s32", "d, a") for opcode in ("mov", "abs", "neg")]
    asked = []

    def sweep(batch):
        asked.extend(batch)
        if refused in batch:
            raise DriverError("refused")
        return [sampled.Outcome(1, "wrong" if form == bad else "") for form in batch]

    for expected in ({good, bad, refused}, {bad, refused}):
        asked.clear()
        report = Report(tmp_path / "progress")
        report.run("sampled", [forms], sweep)
        assert (set(asked), report.failure_count) == (expected, 2)
