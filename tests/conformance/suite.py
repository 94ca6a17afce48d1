"""Builds and runs the cases in cases/, which use only the C ABI of libcuda and libcudart.

To run them on NVIDIA's driver: python -m tests.conformance.suite SCRATCH_FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.programs import DRIVER
from tests.support.toolchain import cc, cuda_include, cuda_root, nvcc

FOLDER = Path(__file__).parent
SOURCES = sorted((FOLDER / "cases").glob("*.c*"))
PASSED = "passed"


def _declared(macro):
    return [name for path in SOURCES for name in re.findall(rf"^{macro}\((\w+)\)", path.read_text(), re.M)]


SHARING_CASES = _declared("CASE")
ISOLATED_CASES = _declared("ISOLATED_CASE")


def build(folder):
    kernels = FOLDER / "kernels.cu"
    nvcc("-arch=compute_86", "-ptx", "-lineinfo", kernels, "-o", folder / "kernels.ptx")
    nvcc("-arch=sm_86", "-fatbin", folder / "kernels.ptx", "-o", folder / "kernels.fatbin")
    nvcc("-arch=sm_86", "-cubin", "-lineinfo", folder / "kernels.ptx", "-o", folder / "kernels.cubin")
    objects = []
    for source in [FOLDER / "harness.c", *SOURCES]:
        objects.append(folder / f"{source.stem}.o")
        options = ["-c", f"-I{FOLDER}", f"-I{cuda_include()}", source, "-o", objects[-1]]
        if source.suffix == ".cu":
            nvcc("-arch=compute_86", *options)
        else:
            cc("-Wall", "-Werror", *options)
    (runtime,) = (cuda_root() / "lib").glob("libcudart.so.??")
    linking = [f"-Wl,-rpath,{runtime.parent}", "-lstdc++", "-pthread"]
    cc(*objects, runtime, DRIVER, *linking, "-o", folder / "conformance")
    return folder / "conformance"


def run(program, launch):
    """Maps each case to PASSED or to what went wrong. `launch` runs a command and captures its output."""
    results = {}
    for pending in [SHARING_CASES, *([name] for name in ISOLATED_CASES)]:
        while pending:
            process = launch(program, program.parent, *pending)
            results.update(re.findall(r"^case (\w+): (.*)$", process.stdout, re.M))
            pending = [name for name in pending if name not in results]
            if pending:
                results[pending.pop(0)] = f"ended with status {process.returncode}\n{process.stderr}"
            elif process.returncode:
                results[next(reversed(results))] = f"exited with {process.returncode}\n{process.stderr}"
    return results


if __name__ == "__main__":
    outcome = run(
        build(Path(sys.argv[1])), lambda *words: subprocess.run(words, capture_output=True, text=True)
    )
    print(*(f"{name}: {result}" for name, result in outcome.items()), sep="\n")
    sys.exit(set(outcome.values()) != {PASSED})
