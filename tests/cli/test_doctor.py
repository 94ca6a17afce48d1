"""`zluda-py doctor` on faults that are really set up. Those of /dev and /sys are in test_doctor_gpus.py."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.toolchain import cc
from zluda_py import cache
from zluda_py.amdgpu_backend import rocm
from zluda_py.cli.diagnosis import installation


def doctor(*arguments, before="", **environment):
    """`before` is Python that changes what the machine looks like."""
    script = f"{before}\nfrom zluda_py.cli import start; start()"
    process = subprocess.run(
        [sys.executable, "-c", script, "doctor", *arguments],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert process.stderr == ""
    assert process.returncode == bool(findings(process.stdout, "problem")), process.stdout
    return process.stdout


def findings(output, level):
    return [
        " ".join(text.split()) for text in re.findall(rf"^{level} +(.*(?:\n +.*)*)", output, re.MULTILINE)
    ]


def library(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n" + source
    )
    cc("-shared", "-fPIC", path.with_suffix(".c"), "-o", path)
    return path


def without_gpus(folder):
    return f"""
from pathlib import Path
from zluda_py.amdgpu_backend import device
from zluda_py.cli.diagnosis import kernel_driver
device.TOPOLOGY = kernel_driver.PCI_DEVICES = Path({str(folder)!r})
"""


def test_a_sound_machine_without_a_gpu(tmp_path):
    cache, trace = tmp_path / "cache", tmp_path / "trace"
    output = doctor(
        before=without_gpus(tmp_path), ZLUDA_PY_CACHE_DIR=cache, ZLUDA_PY_TRACE=trace, ZLUDA_PY_DEVICE=""
    )
    good = "\n".join(findings(output, "ok"))
    assert re.search(r"^cpu device 0, .*the test kernel passed", good, re.MULTILINE)
    assert re.search(r"^sim device 0, AMD gfx1100 \(simulated\).*the test kernel passed", good, re.MULTILINE)
    found = rocm.require()
    assert f"HIP {found.hip_release}." in good
    assert f"ABI of version {found.comgr.suffix[1:]}, {found.comgr}" in good
    assert "no AMD GPU" in findings(output, "note")[0]
    assert "ZLUDA_PY_TRACE is" in findings(output, "warning")[0]
    assert output.endswith("\nFound no problems and 1 warning.\n")
    assert not list(tmp_path.iterdir())


FAULTY_LAUNCH = """
int cuLaunchKernel(void) {
    int device = atoi(getenv("CUDA_VISIBLE_DEVICES"));
    if (device == 1) fputs("last \\033[2Jwords\\n", stderr), abort();
    if (device == 2) return 719;
    return 0;
}
"""


def test_each_device_is_tested_and_each_kind_of_failure_is_told(tmp_path):
    faulty = library(tmp_path / "faulty.so", FAULTY_LAUNCH)
    output = doctor("--device=cpu", LD_PRELOAD=faulty, ZLUDA_PY_DEVICE_COUNT=4, CUDA_VISIBLE_DEVICES="2,0,1")
    refused, wrong, crashed = findings(output, "problem")
    assert "device 0" in refused and "CUDA_ERROR_LAUNCH_FAILED" in refused
    assert "device 1" in wrong and "gave wrong results" in wrong and "pixels differ" in wrong
    assert "device 2" in crashed and "crashed (Aborted) | last \\x1b[2Jwords Fix:" in crashed


@pytest.fixture
def hanging(tmp_path):
    """An environment in which doctor's children hang, after they have written their number to a pipe."""
    source = """
    __attribute__((constructor)) static void hang(void) {
        if (!getenv("ZLUDA_PY_PYTHON")) return;
        FILE *pipe = fopen(getenv("PIPE"), "w");
        fprintf(pipe, "%d", getpid());
        fclose(pipe);
        pause();
    }"""
    os.mkfifo(tmp_path / "pipe")
    return {"LD_PRELOAD": str(library(tmp_path / "hang.so", source)), "PIPE": str(tmp_path / "pipe")}


def test_a_hang_is_a_finding(hanging):
    (problem,) = findings(doctor("--device=cpu", "--timeout=1", **hanging), "problem")
    assert "did not end within 1 s" in problem


def test_ending_the_doctor_ends_a_test_that_hangs(hanging):
    command = [sys.executable, "-m", "zluda_py", "doctor", "--device=cpu"]
    with subprocess.Popen(command, env=os.environ | hanging, stdout=subprocess.DEVNULL) as process:
        child = Path("/proc", Path(hanging["PIPE"]).read_text())
        assert child.exists()
        # Until it waits for the child, it may still be starting it.
        while Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2][0] != "S":
            time.sleep(0.01)
        process.terminate()
    assert not child.exists()


@pytest.mark.parametrize(
    ("variable", "value", "fix"),
    [
        ("CUDA_VISIBLE_DEVICES", "7", "Correct CUDA_VISIBLE_DEVICES"),
        ("ZLUDA_PY_CPU_THREADS", "many", "Correct ZLUDA_PY_CPU_THREADS"),
        ("ZLUDA_PY_DEVICE", "sim:gfx900", "Choose one of those processors"),
    ],
)
def test_a_setting_that_keeps_the_device_from_opening(variable, value, fix):
    (problem,) = findings(doctor(**{"ZLUDA_PY_DEVICE": "cpu", variable: value}), "problem")
    assert fix in problem


@pytest.mark.parametrize(
    ("variable", "level"),
    [("ZLUDA_PY_DEVICE", "problem"), ("ZLUDA_PY_HIPBLAS", "problem"), ("ZLUDA_PY_CACHE_SIZE", "warning")],
)
def test_other_bad_settings(variable, level, monkeypatch):
    monkeypatch.setenv(variable, "gpu")
    (finding,) = installation.settings()
    assert finding.level == level and variable in finding.text and "'gpu'" in finding.text


@pytest.mark.parametrize(
    ("comgr", "message"),
    [
        ("void amd_comgr_get_version(long *a, long *b) { *a = 4, *b = 1; }", "comgr 4.1 is not supported"),
        ("void amd_comgr_get_version(void) { abort(); }", "crashed (Aborted)"),
        ("", "amd_comgr_get_version"),
    ],
)
def test_a_broken_rocm(tmp_path, comgr, message):
    library(tmp_path / "lib/libamd_comgr.so.3", comgr)
    (tmp_path / "lib/libamdhip64.so.6").write_text("cut short")
    output = doctor("--device=sim", ROCM_PATH=tmp_path)
    of_hip, of_comgr = findings(output, "problem")
    assert "libamdhip64.so.6: file too short" in of_hip and "set ROCM_PATH" in of_hip
    assert message in of_comgr
    assert findings(output, "note") == ["sim not tested, until ROCm is mended"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "no libamdhip64"),
        (["libamdhip64.so.6"], "no libamd_comgr"),
        (["libamdhip64.so.5", "libamd_comgr.so.2"], "release 5"),
    ],
)
def test_a_rocm_that_is_passed_over_and_no_other(tmp_path, files, cause):
    (tmp_path / "lib").mkdir()
    for name in files:
        (tmp_path / "lib" / name).touch()
    hide = f"""
import pathlib, zluda_py.amdgpu_backend.rocm as rocm
rocm.SYSTEM_PREFIX = rocm.LOADER_CACHE = pathlib.Path({str(tmp_path / "absent")!r})
"""
    output = doctor(
        "--device=sim", before=hide, ROCM_PATH=tmp_path, ZLUDA_PY_DATA_DIR=tmp_path, LD_LIBRARY_PATH=""
    )
    (warning,), (problem,) = findings(output, "warning"), findings(output, "problem")
    assert f"{tmp_path}/lib is passed over" in warning and cause in warning
    assert "`zluda-py setup`" in problem


def test_no_rocm_is_no_problem_without_a_gpu_and_a_warning_does_not_fail(tmp_path):
    before = without_gpus(tmp_path) + "import zluda_py.amdgpu_backend.rocm as r; r.find = lambda: None"
    tmp_path.chmod(0o777)
    output = doctor("--device=auto", before=before, ZLUDA_PY_CACHE_DIR=tmp_path)
    assert findings(output, "note")[1].startswith("ROCm not found")
    assert f"`chmod go-w {tmp_path}`" in findings(output, "warning")[0]
    assert output.endswith("the test kernel passed\n\nFound no problems and 1 warning.\n")


def python_in(folder):
    return f"""
import sys, sysconfig
sysconfig.get_config_vars()["LIBDIR"] = sys.base_prefix = {str(folder)!r}
"""


def test_no_libpython(tmp_path):
    output = doctor("--device=cpu", before=python_in(tmp_path))
    (problem,) = findings(output, "problem")
    assert "no shared libpython" in problem and f"libpython3.{sys.version_info.minor} on Debian" in problem
    assert "not tested" in findings(output, "note")[0]


def test_a_libpython_that_does_not_load(tmp_path):
    (tmp_path / f"libpython3.{sys.version_info.minor}.so.1.0").write_text("cut short")
    (problem,) = findings(doctor("--device=cpu", before=python_in(tmp_path)), "problem")
    assert "cannot load Python" in problem and "Fix: Install Python and its shared library" in problem


def test_missing_libraries_of_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(installation.config, "NATIVE_LIBRARIES", tmp_path)
    (finding,) = installation.files()
    assert finding.level == "problem" and "lacks libcuda.so.1" in finding.text


def test_the_cache_is_measured(tmp_path, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path))
    cache.put("key", bytes(3 << 19))
    (finding,) = installation.cache_folder()
    assert finding.level == "ok" and finding.text.endswith("entries: 1, 1.5 MiB")


def test_a_cache_that_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "file" / "cache"))
    (finding,) = installation.cache_folder()
    assert finding.level == "warning" and f"{tmp_path}/file (Not a directory)" in finding.text


def test_a_cache_of_another_user(tmp_path, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    (finding,) = installation.cache_folder()
    assert finding.level == "warning" and "belongs to another user" in finding.text
