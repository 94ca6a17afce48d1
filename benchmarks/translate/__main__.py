"""Times the translation of kernels, against a budget of 50 ms and 1 ms for each PTX instruction.

The kernels are those in the files at PATHS, or else the project's own benchmark kernels. Every kernel is
parsed, checked and lowered. A seeded sample is then compiled for each processor, and by NVIDIA's ptxas.
The exit status is 1 if a kernel fails or a target is missed.
"""

import ctypes
import faulthandler
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.translate import reports
from benchmarks.translate.kernels import FOLDER, Kernel, compile_source, kernels_of
from benchmarks.translate.timing import LOWERING, PEER, Result, measure, prepare
from zluda_py.amdgpu_backend import rocm
from zluda_py.compiler.worker import collect_garbage_rarely

STAGES = (LOWERING, "gfx1100", "gfx942", reports.AVX512, *reports.AVX2, PEER)
SCALES = (1, 10)


def run_stage(stage: str, kernels: list[Kernel], log: Path) -> Iterator[Result]:
    log.touch()
    earlier = (Result(*json.loads(line)) for line in log.read_text().splitlines())
    passed = {result.kernel: result for result in earlier if result.stage == stage and not result.failure}
    prepare(stage)
    for kernel in kernels:
        if (result := passed.get(str(kernel))) is None:
            result = measure(kernel, stage)
            with log.open("a") as file:
                print(json.dumps(result), file=file)
        yield result


def check_budget(kernels: list[Kernel], sample: list[Kernel], stages: tuple[str, ...], log: Path) -> bool:
    met, results = True, {}
    for stage in stages:
        results[stage] = list(run_stage(stage, kernels if stage == LOWERING else sample, log))
        met &= reports.report_stage(stage, results[stage])
    return reports.report_comparisons(results) and met


def check_growth(stages: tuple[str, ...], scratch: Path, log: Path) -> bool:
    source = FOLDER / "shapes.cu"
    files = [compile_source(source, scratch / f"shapes{n}.ptx", f"-DSCALE={n}") for n in SCALES]
    small, large = (list(kernels_of([file])) for file in files)
    print(
        "Growth: instructions, time (share of the budget), and an instruction's cost in the large kernel "
        f"over that in the small one, of at most {reports.MOST_GROWTH}"
    )
    met = True
    for stage in stages:
        for pair in zip(small, large, strict=True):
            met &= reports.report_growth(pair[0].name, *run_stage(stage, list(pair), log))
    return met


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--sample", default=500, show_default=True, type=click.IntRange(1), help="Kernels to compile.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--stage",
    "stages",
    multiple=True,
    default=STAGES,
    show_default=True,
    help=f"`{LOWERING}`, a processor to compile for, or `{PEER}`.",
)
@click.option(
    "--growth/--no-growth",
    default=None,
    help="Also times kernels of about 1,000 and 10,000 instructions. On if there is no PATH.",
)
@click.option(
    "--results",
    "log",
    type=click.Path(dir_okay=False, path_type=Path),
    default="/dev/null",
    help="Keeps results in this file as they come, and skips the kernels that it shows have passed.",
)
def main(
    paths: tuple[Path, ...], sample: int, seed: int, stages: tuple[str, ...], growth: bool | None, log: Path
) -> None:
    faulthandler.enable()
    collect_garbage_rarely()
    for library in rocm.preloads():
        ctypes.CDLL(str(library))
    with tempfile.TemporaryDirectory() as scratch:
        files = paths or [compile_source(FOLDER.parent / "kernels.cu", Path(scratch, "kernels.ptx"))]
        kernels = list(kernels_of(files))
        if not kernels:
            raise click.UsageError("there are no kernels there")
        shuffled = random.Random(seed).sample(kernels, len(kernels))
        met = check_budget(kernels, shuffled[:sample], stages, log)
        if growth or (growth is None and not paths):
            met &= check_growth(stages, Path(scratch), log)
    sys.exit(not met)


if __name__ == "__main__":
    main()
