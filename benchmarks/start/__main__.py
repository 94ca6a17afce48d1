"""Times programs from their start to their first result. Exits with 1 if a target is missed."""

import argparse
import compileall
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.start import programs
from zluda_py import config
from zluda_py.amdgpu_backend import hip_runtime, rocm

LAUNCHER = Path(sys.executable).with_name("zluda-py")
RIGHT_SUMS = 4096
EMPTY_SECONDS, WARM_SECONDS, LARGE_SECONDS, WARM_MEGABYTES = 0.7, 0.25, 1.0, 60


class Row(NamedTuple):
    title: str
    command: list
    settings: dict
    limits: tuple = (None, None, None)  # seconds with an empty cache and a warm one; megabytes


class Result(NamedTuple):
    seconds: float
    megabytes: float


def rows_for(device, folder):
    run = [LAUNCHER, "run", "--device", device, "--"]
    exports = subprocess.check_output([LAUNCHER, "env", "--device", device], text=True)
    settings = dict(word.split("=", 1) for word in shlex.split(exports) if word != "export")
    has_targets = device == "cpu"
    name = "cpu" if has_targets else "simulated"
    small = (EMPTY_SECONDS, WARM_SECONDS, WARM_MEGABYTES) if has_targets else (None, None, None)
    large = (LARGE_SECONDS, None, WARM_MEGABYTES) if has_targets else (None, None, None)
    for api, command in (
        ("driver", [folder / "driver", folder / "small.ptx"]),
        ("runtime", [folder / "runtime"]),
    ):
        yield Row(f"{name}: {api} API, `run`", [*run, *command], {}, small)
        yield Row(f"{name}: {api} API, `env`", command, settings, small)
    for form, file in (("PTX", "large.ptx"), ("compressed fatbin", "large.fatbin")):
        yield Row(f"{name}: 30 MB of {form}, `run`", [*run, folder / "driver", folder / file], {}, large)


def native_row(folder):
    preloads = ":".join(map(str, [*rocm.preloads(), hip_runtime.SIMULATOR]))
    settings = {"LD_PRELOAD": preloads, "ZLUDA_PY_DEVICE": f"sim:{programs.PROCESSOR}"}
    return Row("simulated: native HIP, compiled ahead", [folder / "hip", folder / "small.hsaco"], settings)


def time_to_result(row, cache):
    environment = os.environ | row.settings | {"ZLUDA_PY_CACHE_DIR": cache}
    start = time.perf_counter()
    with subprocess.Popen(row.command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        words = process.stdout.readline().split()
        seconds = time.perf_counter() - start
    if process.returncode or words[:1] != [str(RIGHT_SUMS)]:
        raise SystemExit(f"{row.title}: exit status {process.returncode}, and the result {words}")
    return Result(seconds, int(words[1]) * 1024 / 1e6)


def empty_then_warm(row):
    with tempfile.TemporaryDirectory() as cache:
        return time_to_result(row, cache), time_to_result(row, cache)


def time_python(interpreter):
    start = time.perf_counter()
    subprocess.run([interpreter, "-c", "pass"], check=True)
    return time.perf_counter() - start


def measure(rows, rounds):
    """The medians of each row's three figures, and of a bare Python's time, taken by turns."""
    figures, bare = [[] for _ in rows], []
    for _ in range(rounds):
        for row, own in zip(rows, figures, strict=True):
            # Outside the virtual environment, whose .pth files would slow it and flatter the ratios.
            bare.append(time_python(os.path.realpath(sys.executable)))
            empty, warm = empty_then_warm(row)
            own.append((empty.seconds, warm.seconds, warm.megabytes))
    return [list(map(statistics.median, zip(*own, strict=True))) for own in figures], statistics.median(bare)


def report(rows, figures, bare):
    """Prints the table, and returns the misses."""
    print(
        f"Seconds to the result, and in brackets as a multiple of `python -c pass`, which takes {bare:.3f}.\n"
    )
    print("| Program | Empty cache | Warm cache | The whole process, warm (MB) |\n|---|---|---|---|")
    misses = []
    for row, own in zip(rows, figures, strict=True):
        times = " | ".join(f"{seconds:.3f} ({seconds / bare:.1f})" for seconds in own[:2])
        print(f"| {row.title} | {times} | {own[2]:.0f} |")
        for unit, figure, limit in zip(("s, empty", "s, warm", "MB"), own, row.limits, strict=True):
            if limit and figure > limit:
                misses.append(f"{row.title}: {figure:.3f} {unit}, and the target is {limit}")
    return misses


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.start", description=__doc__)
    parser.add_argument("--device", action="append", choices=["cpu", "sim"], help="the default is both")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the built programs between runs")
    options = parser.parse_args()
    devices = options.device or ["cpu", "sim"]

    compileall.compile_dir(config.NATIVE_LIBRARIES.parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = (options.keep or Path(scratch)).resolve(), []
        folder.mkdir(exist_ok=True)
        if not (folder / "large.fatbin").exists():
            programs.build_cuda(folder)
        if "cpu" in devices:
            rows += rows_for("cpu", folder)
        if "sim" in devices:
            if not (folder / "small.hsaco").exists():
                programs.build_hip(folder)
            rows += [*rows_for(f"sim:{programs.PROCESSOR}", folder), native_row(folder)]
        misses = report(rows, *measure(rows, options.rounds))
    if misses:
        raise SystemExit("\nMissed:\n" + "\n".join(misses))


if __name__ == "__main__":
    main()
