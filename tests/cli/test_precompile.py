import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.launcher import kernel_text
from tests.support.programs import succeed
from tests.support.terminals import read_terminal, start_on_terminal
from tests.support.toolchain import made_once, nvcc
from tests.support.worker import wait_until_gone
from zluda_py.cli.launch import DEMO_PROGRAM, DEMO_PTX

PRECOMPILE = [sys.executable, "-m", "zluda_py", "precompile"]
HEADER = ".version 8.0\n.target sm_86\n.address_size 64\n"
RIGHT = "0 wrong, cudaSuccess\n"


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def program(shared_folder):
    source = Path(__file__).with_name("precompiled.cu")
    options = ["-cudart=shared", "-Xfatbin=-compress-all", "-gencode=arch=compute_86,code=compute_86"]
    return made_once(shared_folder / "precompiled", lambda path: nvcc(*options, source, "-o", path))


@pytest.fixture
def compiles(tmp_path):
    """Runs a program, and gives its output and whether it loaded the library that starts the compiler."""
    numbers = itertools.count()

    def run(device, *command):
        log = tmp_path / f"loader{next(numbers)}"
        output = succeed(device, *command, LD_DEBUG="files", LD_DEBUG_OUTPUT=str(log))
        loaded = "".join(path.read_text() for path in tmp_path.glob(f"{log.name}.*"))
        assert "libcuda.so.1" in loaded
        return output, "libzluda_py_spawn.so" in loaded

    return run


def precompile(*arguments, status=0, device="cpu", **environment):
    command = [*PRECOMPILE, "--device", device, *arguments]
    process = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )
    assert process.returncode == status, process.stderr
    assert "Traceback" not in process.stderr
    assert "\x1b" not in process.stdout + process.stderr
    assert status or not process.stderr
    return process


def test_a_run_after_precompiling_its_program_starts_no_compiler(device, program, compiles):
    report = precompile(program, device=device).stdout
    assert "4 compiled, 0 cached already, 0 failed" in report
    assert compiles(device, program) == (RIGHT, False)
    if device == "cpu":
        assert "was guessed for 4 kernels" in report
        assert compiles(device, program, "5") == (RIGHT, True)
        precompile(program, "--block", "6,2", "--block", "7x2")
    else:
        assert "any shape of block" in report
    assert compiles(device, program, "6", "7") == (RIGHT, False)


def test_a_trace_from_the_cpu_gives_the_kernels_and_shapes(device, program, compiles, cache_folder, tmp_path):
    trace, widths = tmp_path / "trace", "123456"
    assert succeed("cpu", program, *widths, ZLUDA_PY_TRACE=str(trace)) == RIGHT
    shutil.rmtree(cache_folder)
    report = precompile("--trace", trace, device=device).stdout
    assert report.startswith("3 kernels for ")
    assert report.count("\n") == 1
    assert compiles(device, program, *reversed(widths)) == (RIGHT, False)

    shutil.rmtree(f"{trace}.modules")
    assert "name the file that holds it" in precompile(trace, device=device, status=1).stderr
    assert "0 compiled, 3 cached already" in precompile(program, trace, device=device).stdout


def test_a_trace_picks_the_kernels_of_a_rebuilt_file(compiles, tmp_path):
    trace, rebuilt = tmp_path / "trace", tmp_path / "rebuilt.ptx"
    succeed("cpu", DEMO_PROGRAM, DEMO_PTX, ZLUDA_PY_TRACE=str(trace))
    rebuilt.write_text(DEMO_PTX.read_text() + ".entry other() { ret; }\n")
    assert "1 compiled, 1 cached already" in precompile(rebuilt, "--trace", trace).stdout
    output, has_compiled = compiles("cpu", DEMO_PROGRAM, rebuilt)
    assert ("Passed" in output, has_compiled) == (True, False)


def test_failures_are_named_and_the_rest_go_on(tmp_path):
    folder = tmp_path / "folder"
    (folder / "deep").mkdir(parents=True)
    kernels = ".entry bad() { nonsense; }\n.entry good() .reqntid 8, 8 { ret; }\n"
    (folder / "deep" / "mixed.ptx").write_text(HEADER + kernels)
    (folder / "copy.ptx").write_text(HEADER + kernels)
    (folder / "\x1b[31m.ptx").write_text("no PTX")
    (folder / "notes.txt").write_text("no PTX")
    shutil.copy("/bin/true", folder)
    os.mkfifo(folder / "pipe.ptx")
    process = precompile(folder, "/bin/false", status=1)
    assert process.stdout.endswith("1 compiled, 0 cached already, 1 failed\n")
    named = {line.split(": ")[1] for line in process.stderr.splitlines()}
    assert named == {"/bin/false", f"{folder}/copy.ptx", f"{folder}/\\x1b[31m.ptx"}
    (failure,) = [line for line in process.stderr.splitlines() if "kernel bad: " in line]
    assert "nonsense" in failure


def test_nothing_to_compile_is_a_failure(tmp_path):
    assert "no kernels were found" in precompile(tmp_path, status=1).stderr
    assert "give a PATH or --trace" in precompile(status=2).stderr
    assert "not a trace" in precompile("--trace", DEMO_PTX, status=1).stderr


@pytest.mark.parametrize(("block", "cause"), [("0", "not a shape"), ("64,32", "too large")])
def test_a_bad_block_is_refused(block, cause):
    assert cause in precompile(DEMO_PTX, "--block", block, status=2).stderr


@pytest.mark.parametrize(("limit", "cause"), [("0", "keeps nothing"), ("8K", "the cache lost"), ("x", "8G")])
def test_work_that_the_cache_does_not_keep_is_a_failure(limit, cause):
    process = precompile(DEMO_PTX, status=1, ZLUDA_PY_CACHE_SIZE=limit)
    assert (cause in process.stderr, process.stdout) == (True, "")


def workers_with(cache_folder):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_worker = b"zluda_py.compiler.worker" in (process / "cmdline").read_bytes()
            if is_worker and f"={cache_folder}\0".encode() in (process / "environ").read_bytes():
                yield int(process.name)
        except OSError:
            pass


def test_a_terminal_shows_progress_and_ctrl_c_leaves_no_worker(tmp_path, cache_folder):
    entries = "".join(f".entry k{number}() {{ ret; }}\n" for number in range(900))
    (tmp_path / "many.ptx").write_text(kernel_text("") + entries + "//" + " " * (2 << 20))
    process, terminal = start_on_terminal([*PRECOMPILE, "--device", "cpu", "-j", "2", tmp_path / "many.ptx"])
    with process:
        try:
            assert "/901" in read_terminal(terminal, until="/901")
            while len(workers := list(workers_with(cache_folder))) < 2:
                assert read_terminal(terminal, until="/901")
        finally:
            os.killpg(process.pid, signal.SIGINT)
        ending = read_terminal(terminal)
    assert process.returncode == -signal.SIGINT
    assert "interrupted" in ending
    assert "Traceback" not in ending
    assert "\x1b[?25h" in ending  # the cursor is back
    for pid in workers:
        wait_until_gone(pid)
    assert not list(workers_with(cache_folder))
