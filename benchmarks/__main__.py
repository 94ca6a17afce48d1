"""Times the CPU device and its peers on the same kernels, and says whether the targets are met."""

import argparse
import contextlib
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.cases import CASES
from benchmarks.peers import PEERS, python_of, version_of
from tests.support.toolchain import nvcc

FOLDER = Path(__file__).parent
OURS, ONE_THREAD = "zluda-py", "one thread"
# How many times as fast as each the CPU device should be, as a geometric mean.
TARGETS = {"pocl": 2.0, ONE_THREAD: 1.7}


def start(command, source, cores):
    """Every runtime sizes its pool of threads by the cores that it may use."""
    settings = {
        "OPENBLAS_NUM_THREADS": "1",
        "POCL_CPU_MAX_CU_COUNT": str(len(cores)),
        "PYOPENCL_NO_CACHE": "1",
    }
    return subprocess.Popen(
        [*command, "-m", "benchmarks.measure", source],
        cwd=FOLDER.parent,
        env=os.environ | settings,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def best_of_rounds(contestants, names, rounds):
    """They take short turns, so that a busy spell on the machine does not fall on one alone."""
    best = {label: dict.fromkeys(names, math.inf) for label in contestants}
    with contextlib.ExitStack() as stack:
        processes = {label: stack.enter_context(start(*how)) for label, how in contestants.items()}
        for name, _, (label, process) in itertools.product(names, range(rounds), processes.items()):
            print(name, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                sys.exit(f"{label} failed on {name}.")
            best[label][name] = min(best[label][name], float(answer))
    return best


def report(seconds, caption):
    """Says whether the targets are met."""
    ours = seconds.pop(OURS)
    ratios = {label: {name: times[name] / ours[name] for name in ours} for label, times in seconds.items()}
    means = {label: statistics.geometric_mean(each.values()) for label, each in ratios.items()}
    table = Table("kernel", OURS, *seconds, caption=caption)
    for name, time in ours.items():
        others = (f"{1e3 * seconds[label][name]:.2f} ({ratios[label][name]:.2f}x)" for label in seconds)
        table.add_row(name, f"{1e3 * time:.2f}", *others)
    table.add_section()
    table.add_row("geometric mean", "", *(f"{mean:.2f}x" for mean in means.values()))
    Console(width=120).print(table)
    met = {label: means[label] >= target for label, target in TARGETS.items() if label in means}
    for label, is_met in met.items():
        print(f"Target of {TARGETS[label]} times {label}: {'met' if is_met else 'MISSED'}")
    return all(met.values())


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--kernel", action="append", choices=CASES, help="default: all")
    parser.add_argument("--peer", action="append", choices=PEERS, help="default: pocl")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    peers = options.peer or ["pocl"]
    cores = sorted(os.sched_getaffinity(0))[: options.threads]

    with tempfile.TemporaryDirectory() as scratch:
        ptx = Path(scratch, "kernels.ptx")
        nvcc("-ptx", "-arch=sm_86", "-o", ptx, FOLDER / "kernels.cu")
        ours = [sys.executable, "-m", "zluda_py", "run", "--device", "cpu", "--", sys.executable]
        contestants = {OURS: (ours, ptx, cores)}
        if len(cores) > 1:
            contestants[ONE_THREAD] = (ours, ptx, cores[:1])
        contestants |= {peer: ([python_of(peer)], FOLDER / "kernels.cl", cores) for peer in peers}
        seconds = best_of_rounds(contestants, options.kernel or list(CASES), options.rounds)
    versions = ", ".join(f"{peer} {version_of(peer)}" for peer in peers)
    sys.exit(not report(seconds, f"Milliseconds on {len(cores)} threads, and the ratio to ours; {versions}"))


if __name__ == "__main__":
    main()
