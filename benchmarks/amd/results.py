"""Both sides' measurements of each kernel, and how they stand against the targets."""

import contextlib
import statistics
import sys
import tempfile
from typing import NamedTuple

from benchmarks.amd.machine_code import Resources
from benchmarks.amd.worker import Failure, Worker

COUNTS_VARIABLE = "ZLUDA_PY_SIM_COUNTS"
PATIENCE_SECONDS = 300

# Executed instructions, as a multiple of native's.
MEAN_TARGET, WORST_TARGET = 1.05, 1.3


class Options(NamedTuple):
    timed: bool = False
    assembly: bool = False
    any_block: bool = False  # our code for any shape of block, in place of that for the launch's shape


class Times(NamedTuple):
    kernel: float  # seconds on the GPU
    queueing: float  # seconds that a launch takes the host


class Measurement(NamedTuple):
    resources: Resources
    counts: dict | None  # as docs/simulator.md describes them
    times: Times | None
    assembly: str | None


class Pair(NamedTuple):
    ours: Measurement | Failure
    native: Measurement | Failure

    @property
    def count_ratio(self):
        return self.ours.counts["total"] / self.native.counts["total"]

    @property
    def time_ratio(self):
        return self.ours.times.kernel / self.native.times.kernel


def compare(device, names, options, *, case_files=(), patience=PATIENCE_SECONDS):
    """Each side has a process, and they take turns. Yields each name with its `Pair`."""
    with contextlib.ExitStack() as scope:
        counts = scope.enter_context(tempfile.TemporaryDirectory())

        def worker_for(side):
            run = [sys.executable, "-m", "zluda_py", "run", "--device", device, "--"]
            measure = [sys.executable, "-m", "benchmarks.amd.measure", side, *case_files]
            command = ["env", f"{COUNTS_VARIABLE}={counts}/{side}", *run, *measure]
            return scope.enter_context(contextlib.closing(Worker(command, patience)))

        workers = [worker_for(side) for side in Pair._fields]
        for name in names:
            yield name, Pair(*(worker.ask((name, options)) for worker in workers))


def failures_in(pairs):
    sides = ((name, side, each) for name, pair in pairs.items() for side, each in pair._asdict().items())
    return {f"{name}, {side}": each for name, side, each in sides if isinstance(each, Failure)}


def complete(pairs):
    return {name: pair for name, pair in pairs.items() if not failures_in({name: pair})}


def misses_in(pairs):
    """A sentence for each target that is missed. A kernel that failed misses them all."""
    misses = [f"{which}: {failure.reason}" for which, failure in failures_in(pairs).items()]
    pairs = complete(pairs)
    if pairs and (mean := statistics.geometric_mean(p.count_ratio for p in pairs.values())) > MEAN_TARGET:
        misses.append(f"the geometric mean is {mean:.3f} times native, above {MEAN_TARGET}")
    for name, pair in pairs.items():
        ours, native = pair.ours.resources, pair.native.resources
        if pair.count_ratio > WORST_TARGET:
            misses.append(f"{name} executes {pair.count_ratio:.2f} times native, above {WORST_TARGET}")
        if ours.spills > native.spills:
            misses.append(f"{name} spills {ours.spills} registers, and native {native.spills}")
        if ours.scratch > native.scratch:
            misses.append(f"{name} has {ours.scratch} bytes of scratch, and native {native.scratch}")
        if ours.occupancy < native.occupancy:
            misses.append(f"{name} has an occupancy of {ours.occupancy:g}, and native {native.occupancy:g}")
    return misses
