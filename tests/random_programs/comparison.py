"""Builds a batch of programs for the host and for CUDA, runs them, and compares the outputs."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.programs import DRIVER
from tests.support.toolchain import cuda_include, nvcc, run_tool

NATIVE = Path(__file__).parent / "native"

_DEFINITION = re.compile(
    r"(?:entry kernel|func .*function\d+_)(\d+)\w*\([^;{]*\{((?s:.*?))^\}$", re.MULTILINE
)
_INSTRUCTION = re.compile(r"^\t(?:@\S+ )?(?!param\d|retval\d)[a-z]", re.MULTILINE)


def _cxx(*arguments):
    run_tool(os.environ.get("CXX", "c++"), "-std=c++17", "-O0", "-w", f"-I{NATIVE}", *arguments)


class Runners:
    """The two programs that launch kernels: one on fibers, one through libcuda."""

    def __init__(self, folder):
        self.host, self.driver = folder / "host", folder / "driver"
        main = folder / "runner.o"
        _cxx("-c", NATIVE / "runner.cpp", "-o", main)
        _cxx(main, NATIVE / "host.cpp", "-rdynamic", "-ldl", "-o", self.host)
        _cxx(main, NATIVE / "driver.cpp", f"-I{cuda_include()}", DRIVER, "-o", self.driver)


class Batch:
    """Programs share translation units, because starting a compiler costs more than a program does."""

    def __init__(self, programs, folder, runners):
        self.programs = programs
        self._folder = folder
        self._runners = runners

    def run_on_host(self, *options):
        """Gives each seed's output. A program that fails here is the generator's fault."""
        library = self._folder / "programs.so"
        source = self._write("programs.cpp", self.programs)
        _cxx("-shared", "-fPIC", "-fno-strict-aliasing", *options, source, "-o", library)
        outputs = _run([self._runners.host], self.programs, lambda program: library)
        failures = {seed: output for seed, output in outputs.items() if isinstance(output, str)}
        assert not failures, f"ill-formed programs: {failures}"
        return outputs

    def ptx_file(self, program):
        return self._folder / ("debug.ptx" if program.is_debug_build else "optimized.ptx")

    def compile_to_ptx(self):
        for ptx in set(map(self.ptx_file, self.programs)):
            programs = [program for program in self.programs if self.ptx_file(program) == ptx]
            options = ["-G"] if programs[0].is_debug_build else []
            source = self._write(f"{ptx.stem}.cu", programs)
            nvcc("-ptx", "-arch=sm_86", "-fmad=false", "-w", f"-I{NATIVE}", *options, source, "-o", ptx)

    def instruction_counts(self):
        """For each program, the PTX instructions in its kernel and its own functions."""
        counts = dict.fromkeys((program.seed for program in self.programs), 0)
        for ptx in set(map(self.ptx_file, self.programs)):
            for seed, body in _DEFINITION.findall(ptx.read_text()):
                counts[int(seed)] += len(_INSTRUCTION.findall(body))
        return list(counts.values())

    def disagreements(self, device, expected):
        """Says what is wrong for each seed whose output on `device` is not the expected one."""
        command = [sys.executable, "-m", "zluda_py", "run", "--device", device, "--", self._runners.driver]
        outputs = _run(command, self.programs, self.ptx_file, ZLUDA_PY_CACHE_DIR=str(self._folder / "cache"))
        return {
            seed: _describe(got, expected[seed]) for seed, got in outputs.items() if got != expected[seed]
        }

    def _write(self, name, programs):
        path = self._folder / name
        path.write_text("\n".join(['#include "program.h"', *(program.source for program in programs)]))
        return path


def _run(command, programs, module_of, **environment):
    """Gives each seed's words, or else why its process ended. A new process takes the remaining programs."""
    outputs = {}
    while remaining := programs[len(outputs) :]:
        launches = [(module_of(p), p.kernel, p.blocks, *p.block, *p.inputs) for p in remaining]
        text = "".join(" ".join(map(str, launch)) + "\n" for launch in launches)
        process = subprocess.run(
            command, input=text, env=os.environ | environment, capture_output=True, text=True
        )
        results = [list(map(int, line.split())) for line in process.stdout.split("\n")[:-1]]
        if process.returncode:
            results[len(remaining) - 1 :] = []
            results.append(f"ended with {process.returncode}: {process.stderr.strip()}")
        outputs.update(zip((program.seed for program in remaining), results, strict=False))
    return outputs


def _describe(got, expected):
    if isinstance(got, str):
        return got
    wrong = [index for index, pair in enumerate(zip(got, expected, strict=True)) if pair[0] != pair[1]]
    first = wrong[0]
    return (
        f"{len(wrong)} of {len(got)} words differ; word {first} is {got[first]:#x}, not {expected[first]:#x}"
    )
