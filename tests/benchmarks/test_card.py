"""The report for a real card, tried on the simulator."""

import getpass
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.amd.worker import ROOT, Failure, Worker
from benchmarks.card import __main__ as command
from benchmarks.card.report import Report

SAMPLE_TESTS = """
import getpass, os, pathlib, pytest

def test_crashes(device):
    print("last words", flush=True)
    os.abort()

def test_passes(device):
    assert device == "sim"

def test_tells_all(device):
    print(*os.environ.values(), sep="\\n")
    print(pathlib.Path.home() / "notes", f"<{getpass.getuser()}>")
    assert 6 * 9 == 42

def test_skips(device):
    pytest.skip()

def test_uses_no_device():
    pass

@pytest.mark.needs_simulator
def test_needs_the_simulator(device):
    pass
"""


def run(*words, **environment):
    words = [sys.executable, "-m", "benchmarks.card", *words]
    return subprocess.run(words, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


def test_the_report_tells_what_happened_and_nothing_private(tmp_path):
    tests, output = tmp_path / "test_sample.py", tmp_path / "report.md"
    tests.write_text(SAMPLE_TESTS)
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -p tests.support.devices\n")
    process = run("--device", "sim", "--tests", tests, "--kernel", "saxpy", "--output", output, KEY="hunter2")
    assert process.returncode == 1, process.stderr
    report = output.read_text()
    for expected in (
        "The device is simulated, and so are the times, which mean nothing",
        "Tests: 2 failed, 1 passed, 1 skipped or expected to fail. Kernels: 1 of 1 right both ways.",
        "2 other tests need the simulator or use no GPU, and were not run",
        *("| zluda-py ", "| ROCm ", "| HIP ", "| comgr ", "gfx1100 (simulated)", "| saxpy "),
        *("test_crashes[sim]`: the process ended with signal 6", "last words", "assert (6 * 9) == 42"),
    ):
        assert expected in report
    for unwanted in ("hunter2", f"{Path.home()}/", str(ROOT), f"<{getpass.getuser()}>", "did not finish"):
        assert unwanted not in report


def test_without_a_card_nothing_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "gpu_present", lambda: False)
    monkeypatch.setattr(sys, "argv", ["card", "--output", str(tmp_path / "report.md")])
    with pytest.raises(SystemExit, match="There is no AMD card here"):
        command.main()
    assert not list(tmp_path.iterdir())


def test_a_hung_worker_is_replaced():
    program = "from benchmarks.amd.worker import Server; Server().serve(eval)"
    worker = Worker([sys.executable, "-c", program], patience=120)
    first = worker.ask("os.getpid()")
    worker.patience = 0.1
    assert worker.ask("signal.pause()") == Failure("no answer in 0.1 s")
    worker.patience = 120
    second = worker.ask("os.getpid()")
    worker.close()
    assert isinstance(second, int) and second != first and not Path(f"/proc/{first}").exists()


def test_an_unfinished_report_says_so(tmp_path):
    report = Report(tmp_path / "report.md", str, simulated=False)
    report.tests = {"a": "passed", "b": "not reached"}
    report.save("the test `b`")
    text = (tmp_path / "report.md").read_text()
    assert "did not finish. It had reached the test `b`" in text and "1 not reached, 1 passed" in text
    assert "simulated" not in text
