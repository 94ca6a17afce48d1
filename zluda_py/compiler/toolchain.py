"""What the worker is made of, and stamps that change whenever one of those parts does.

A stamp comes from files' sizes and times, because asking a library for its version means loading it.
"""

import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

import zluda_py
from zluda_py.amdgpu_backend import rocm
from zluda_py.errors import CudaError
from zluda_py.status import Status

PACKAGE = Path(zluda_py.__file__).parent
_NO_PART_OF_THE_COMPILER = {
    "__pycache__",
    "checking",
    "cli",
    "core",
    "driver_api",
    "lib",
    "libraries",
    "runtime_api",
    "shim",
    "simulator",
    "tracing",
    "verifying",
}


def interpreter() -> Path:
    """The program of the Python that we run in. Where it is embedded, `sys.executable` may be the host."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"
    candidates = [Path(sys.base_exec_prefix, "bin", name), Path(sys.executable or "")]
    for path in candidates:
        if path.name.startswith("python") and os.access(path, os.X_OK):
            return path
    raise CudaError(Status.JIT_COMPILER_NOT_FOUND, f"the compiler needs {candidates[0]}, which is missing")


def import_path() -> list[str]:
    """Where the worker finds us and our dependencies. It leaves out the folders of the host's own code."""
    installed = (entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages"))
    return [str(PACKAGE.parent), *installed]


def command_for(module: str) -> list[str]:
    """Runs the `main` of one of our modules, in a Python that holds nothing of the host's."""
    # Imports make little garbage, and looking for it takes a tenth of their time.
    imports = f"gc.disable(); from {module} import main; gc.enable()"
    start = f"import gc, sys; sys.path += sys.argv[1:]; {imports}; main()"
    return [str(interpreter()), "-I", "-S", "-c", start, *import_path()]


@functools.cache
def source_stamp() -> str:
    stamps = sorted(map(file_stamp, _compiler_sources(str(PACKAGE))))
    return hashlib.sha256(repr((zluda_py.__version__, stamps)).encode()).hexdigest()


@functools.cache
def code_generator_stamp(backend: str) -> str:
    if backend == "amdgpu":
        return file_stamp(os.path.realpath(rocm.require().comgr))
    llvmlite = PathFinder.find_spec("llvmlite", import_path())
    if not llvmlite or not llvmlite.origin:
        raise CudaError(Status.JIT_COMPILER_NOT_FOUND, "the CPU device needs llvmlite, which is missing")
    return file_stamp(llvmlite.origin)


def _compiler_sources(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.is_file():
            yield entry.path
        elif entry.is_dir() and entry.name not in _NO_PART_OF_THE_COMPILER:
            yield from _compiler_sources(entry.path)


def file_stamp(path: str) -> str:
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"
