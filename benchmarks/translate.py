"""Translates the kernels of real programs, and times it: `python -m benchmarks.translate PATH...`.

Every kernel is parsed, checked and lowered. A seeded sample is then compiled for each processor.
"""

import ctypes
import faulthandler
import functools
import importlib
import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from zluda_py import images, lowering
from zluda_py.amdgpu_backend import rocm
from zluda_py.artifacts import Target
from zluda_py.compiler.worker import collect_garbage_rarely
from zluda_py.kernel_ir.nodes import WARP_SIZE
from zluda_py.lowering.declarations import walk
from zluda_py.ptx_parser import Module, ast

LOWERING = "lowering"
USUAL_THREADS = 128


class Kernel(NamedTuple):
    file: Path
    module: int
    name: str

    def __str__(self) -> str:
        return f"{self.file.name}:{self.module}:{self.name}"


class Result(NamedTuple):
    stage: str
    kernel: str
    instructions: int
    seconds: float
    failure: str


@functools.lru_cache(maxsize=1)
def texts_of(file: Path) -> list[bytes]:
    return images.find_ptx(file)


@functools.lru_cache(maxsize=1)
def module_of(file: Path, index: int) -> Module:
    return Module(texts_of(file)[index])


def kernels_of(paths: tuple[Path, ...]) -> Iterator[Kernel]:
    for path in paths:
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            for index in range(len(texts_of(file))):
                yield from (Kernel(file, index, name) for name in module_of(file, index).kernel_names)


def translate(module: Module, name: str, stage: str) -> None:
    if stage == LOWERING:
        for symbol in lowering.lower(module, name).symbols:
            if symbol in module.variable_names:
                lowering.describe_variable(module, symbol)
        return
    # Code for the CPU is made for one block shape, which only a launch would tell.
    signature = lowering.describe_kernel(module, name)
    warps = max((signature.max_threads or USUAL_THREADS) // WARP_SIZE, 1)
    backend = "amdgpu" if stage.startswith("gfx") else "cpu"
    target = Target(backend, stage, block=signature.required_block or (WARP_SIZE, warps, 1))
    importlib.import_module(f"zluda_py.{backend}_backend.codegen").compile_kernel(module, name, target)


def measure(kernel: Kernel, stage: str) -> Result:
    module, instructions, failure = module_of(kernel.file, kernel.module), 0, ""
    start = time.process_time()
    try:
        body = module.function(kernel.name).body
        instructions = sum(isinstance(statement, ast.Instruction) for statement in walk(body)) if body else 0
        translate(module, kernel.name, stage)
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"
    return Result(stage, str(kernel), instructions, time.process_time() - start, failure)


def report(stage: str, results: list[Result]) -> None:
    for result in results:
        if result.failure:
            print(f"{stage}: {result.kernel}: {result.failure}")
    seconds = [result.seconds for result in results]
    instructions = sum(result.instructions for result in results)
    print(
        f"{stage}: {sum(not result.failure for result in results):,} of {len(results):,} kernels, "
        f"{instructions:,} instructions, {sum(seconds):.0f} s, "
        f"{1e6 * sum(seconds) / max(instructions, 1):.0f} µs an instruction; "
        f"a kernel's median {statistics.median(seconds):.2f} s, worst {max(seconds):.1f} s",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--sample", default=500, show_default=True, type=click.IntRange(1), help="Kernels to compile.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--stage",
    "stages",
    multiple=True,
    default=(LOWERING, "gfx1100", "x86-64-v4"),
    show_default=True,
    help=f"`{LOWERING}`, or a processor to compile for.",
)
@click.option(
    "--results",
    "log",
    type=click.Path(dir_okay=False, path_type=Path),
    default="/dev/null",
    help="Keeps results in this file as they come, and skips the kernels that it shows have passed.",
)
def main(paths: tuple[Path, ...], sample: int, seed: int, stages: tuple[str, ...], log: Path) -> None:
    faulthandler.enable()
    collect_garbage_rarely()
    for library in rocm.preloads():
        ctypes.CDLL(str(library))
    kernels = list(kernels_of(paths))
    if not kernels:
        raise click.UsageError("there are no kernels there")
    shuffled = random.Random(seed).sample(kernels, len(kernels))
    log.touch()
    earlier = (Result(*json.loads(line)) for line in log.read_text().splitlines())
    passed = {(result.stage, result.kernel): result for result in earlier if not result.failure}
    any_failed = False
    for stage in stages:
        results = []
        for kernel in kernels if stage == LOWERING else shuffled[:sample]:
            if (result := passed.get((stage, str(kernel)))) is None:
                result = measure(kernel, stage)
                with log.open("a") as file:
                    print(json.dumps(result), file=file)
            results.append(result)
        report(stage, results)
        any_failed |= any(result.failure for result in results)
    sys.exit(any_failed)


if __name__ == "__main__":
    main()
