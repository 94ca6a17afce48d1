"""Builds and runs the cases in cases/, which use only the C ABI of libcuda and libcudart.

Each file there is a program. To run them on NVIDIA's driver: python -m tests.conformance.suite SCRATCH_FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.programs import DRIVER
from tests.support.toolchain import cc, cuda_include, cuda_root, made_once, nvcc

FOLDER = Path(__file__).parent
SOURCES = sorted((FOLDER / "cases").glob("*.c*"))
PASSED = "passed"

_INCLUDES = (f"-I{FOLDER}", f"-I{cuda_include()}")


def _declared(macro, source):
    return re.findall(rf"^{macro}\((\w+)\)", source.read_text(), re.M)


def _compile(source, output):
    if source.suffix == ".cu":
        nvcc("-arch=compute_86", "-c", *_INCLUDES, source, "-o", output)
    else:
        cc("-Wall", "-Werror", "-c", *_INCLUDES, source, "-o", output)


def _build_harness(output):
    ptx = output.with_name("kernels.ptx")
    nvcc("-arch=compute_86", "-ptx", "-lineinfo", FOLDER / "kernels.cu", "-o", ptx)
    nvcc("-arch=sm_86", "-fatbin", ptx, "-o", ptx.with_suffix(".fatbin"))
    nvcc("-arch=sm_86", "-cubin", "-lineinfo", ptx, "-o", ptx.with_suffix(".cubin"))
    _compile(FOLDER / "harness.c", output)


def build(source, folder):
    def link(program):
        cases = program.with_suffix(".o")
        _compile(source, cases)
        harness = made_once(folder / "harness.o", _build_harness)
        (runtime,) = (cuda_root() / "lib").glob("libcudart.so.??")
        linking = [f"-Wl,-rpath,{runtime.parent}", "-lstdc++", "-lm", "-pthread"]
        cc(harness, cases, runtime, DRIVER, *linking, "-o", program)

    return made_once(folder / source.stem, link)


def run(source, folder, launch):
    """Maps each case to PASSED or to what went wrong. `launch` runs a command and captures its output."""
    program, results = build(source, folder), {}
    for pending in [_declared("CASE", source), *([name] for name in _declared("ISOLATED_CASE", source))]:
        while pending:
            process = launch(program, folder, *pending)
            results.update(re.findall(r"^case (\w+): (.*)$", process.stdout, re.M))
            pending = [name for name in pending if name not in results]
            if pending:
                results[pending.pop(0)] = f"ended with status {process.returncode}\n{process.stderr}"
            elif process.returncode:
                results[next(reversed(results))] = f"exited with {process.returncode}\n{process.stderr}"
    return results


def _launch_natively(*words):
    return subprocess.run(words, capture_output=True, text=True)


if __name__ == "__main__":
    outcomes = [
        each for source in SOURCES for each in run(source, Path(sys.argv[1]), _launch_natively).items()
    ]
    print(*(f"{name}: {result}" for name, result in outcomes), sep="\n")
    sys.exit(any(result != PASSED for _, result in outcomes))
