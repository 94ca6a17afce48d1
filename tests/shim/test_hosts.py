"""Python started inside a C program, and joined inside a Python one."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.toolchain import cc
from zluda_py import config
from zluda_py.cli.environment import settings_for

SETTINGS = settings_for("cpu", {})
VERSION, EXECUTABLE, LIBPYTHON, *PACKAGE_FOLDERS = SETTINGS["ZLUDA_PY_PYTHON"].split(":")


@pytest.fixture(scope="module")
def c_host(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "host"
    source = Path(__file__).with_name("host.c")
    cc(source, "-o", program, "-pthread", f"-L{config.NATIVE_LIBRARIES}", "-lcuda", "-ldl")
    return program


def succeed(*command, **variables):
    """Returns what the program said on stderr."""
    environment = SETTINGS | {"ZLUDA_PY_CACHE_DIR": os.environ["ZLUDA_PY_CACHE_DIR"]} | variables
    result = subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize("scene", ["threads", "forks", "exit_handler", "first_call_at_exit", "never_calls"])
def test_c_host(c_host, scene):
    assert succeed(c_host, scene) == ""


def test_exit_handlers_run_in_a_c_host(c_host):
    assert succeed(c_host, "python_at_exit").splitlines() == ["at_exit", "earlier C handler", "atexit"]


def test_a_call_from_a_static_constructor(c_host):
    assert succeed(c_host, "call", CALL_BEFORE_MAIN="1") == ""


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_the_hosts_locale_and_signals_are_left_alone(c_host, locale):
    succeed(c_host, "untouched", LANG=locale)


def test_the_environment_cannot_select_another_standard_library(c_host, tmp_path):
    for folder in (tmp_path, tmp_path / "lib" / f"python{VERSION}"):
        folder.mkdir(parents=True, exist_ok=True)
        for module in ("os", "typing", "sitecustomize"):
            (folder / f"{module}.py").write_text("raise SystemExit('the wrong library')")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python3").touch(0o755)
    hostile = {"PYTHONHOME": str(tmp_path), "PYTHONPATH": str(tmp_path), "PATH": str(tmp_path / "bin")}
    assert succeed(c_host, "call", **hostile) == ""


@pytest.mark.parametrize(
    ("python", "remedy"),
    [
        ("", "zluda-py run"),
        (f"{VERSION}:{EXECUTABLE}:", "has no shared libpython"),
        (f"{VERSION}:{EXECUTABLE}:/gone/libpython.so", "/gone/libpython.so"),
        (f"{VERSION}:{EXECUTABLE}:libm.so.6", "this Python lacks"),
    ],
)
def test_a_failed_start_is_an_error_with_one_message(c_host, python, remedy):
    [message] = succeed(c_host, "refused", ZLUDA_PY_PYTHON=python).splitlines()
    assert remedy in message


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """The interpreter of a virtual environment that has neither our package nor its dependencies."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return folder / "bin" / "python"


def python_program(body):
    return (
        f"import ctypes\ncuda = ctypes.CDLL('libcuda.so.1')\nversion = ctypes.byref(ctypes.c_int())\n{body}"
    )


def test_missing_dependencies_are_an_error_with_one_message(c_host, bare_python):
    python = f"{VERSION}:{bare_python}:{LIBPYTHON}"
    [message] = succeed(c_host, "refused", ZLUDA_PY_PYTHON=python).splitlines()
    assert "No module named" in message


def test_a_c_host_runs_no_pth_files(c_host, tmp_path):
    venv.create(tmp_path, symlinks=True)
    [packages] = tmp_path.glob("lib/python*/site-packages")
    (packages / "loud.pth").write_text("import os; os.write(2, b'loud')")
    assert "loud" in succeed(tmp_path / "bin/python", "-c", "pass")
    python = ":".join([VERSION, str(tmp_path / "bin/python"), LIBPYTHON, str(packages), *PACKAGE_FOLDERS])
    assert succeed(c_host, "threads", ZLUDA_PY_PYTHON=python) == ""


def test_a_host_python_from_another_environment(bare_python):
    assert succeed(bare_python, "-c", python_program("assert cuda.cuDriverGetVersion(version) == 0")) == ""


def test_a_host_python_of_another_version_is_told_the_fix():
    program = python_program("assert cuda.cuInit(0) == cuda.cuInit(0) == 3")
    [message] = succeed(sys.executable, "-c", program, ZLUDA_PY_PYTHON="3.1:/python:").splitlines()
    assert f"runs on Python {VERSION}." in message
    assert "Install zluda-py in the program's own environment" in message


def test_first_calls_from_python_threads_that_hold_the_gil():
    program = python_program("""
from concurrent.futures import ThreadPoolExecutor
libraries = [cuda, ctypes.PyDLL('libcuda.so.1')] * 4
assert not any(ThreadPoolExecutor(8).map(lambda library: library.cuDriverGetVersion(version), libraries))
""")
    assert succeed(sys.executable, "-c", program) == ""


def test_a_destructor_can_call_while_python_finalises():
    program = python_program("""
import os
class Buffer:
    def __del__(self, write=os.write, call=cuda.cuDeviceGetCount, count=version):
        write(2, b"result %d" % call(count))
assert cuda.cuInit(0) == 0
buffer = Buffer()
""")
    assert succeed(sys.executable, "-c", program).endswith("result 0")


@pytest.mark.parametrize(("earlier_call", "result"), [("cuda.cuDriverGetVersion(version)", 4), ("", 3)])
def test_a_call_after_python_has_finalised(tmp_path, earlier_call, result):
    source = tmp_path / "late.c"
    source.write_text("""
        #include <stdio.h>
        int cuDriverGetVersion(int *);
        __attribute__((destructor)) static void late(void) {
            int version;
            fprintf(stderr, "result %d", cuDriverGetVersion(&version));
        }
    """)
    cc("-shared", "-fPIC", source, "-o", tmp_path / "late.so")
    program = python_program(f"ctypes.CDLL('{tmp_path}/late.so')\n{earlier_call}")
    assert succeed(sys.executable, "-c", program).endswith(f"result {result}")


def test_an_exception_in_flight_survives_a_call(tmp_path):
    """As when a Cython object's destructor frees its buffer while the stack unwinds."""
    source, library = tmp_path / "unwinding.c", tmp_path / "unwinding.so"
    source.write_text("""
        void PyErr_SetString(void *, const char *); extern void *PyExc_KeyError; int cuInit(int), result = -1;
        void fail(void) { PyErr_SetString(PyExc_KeyError, "the host's"); result = cuInit(0); }
    """)
    cc("-shared", "-fPIC", source, "-o", library)
    program = python_program(f"""
import sys
library = ctypes.PyDLL({str(library)!r})
try:
    library.fail()
except KeyError as error:
    print(error, ctypes.c_int.in_dll(library, "result").value, file=sys.stderr)
""")
    assert succeed(sys.executable, "-c", program) == '"the host\'s" 0\n'
