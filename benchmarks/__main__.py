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

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.cases import CASES, STREAMED_BYTES
from benchmarks.peers import PEERS, python_of, version_of
from tests.support.toolchain import cc, nvcc

FOLDER = Path(__file__).parent
OURS, ONE_THREAD, MEMORY, MEAN = "zluda-py", "one thread", "memory", "geometric mean"
# How many times as fast as each the CPU device should be, as a geometric mean.
TARGETS = {"intel": 1.25, "pocl": 4.0, ONE_THREAD: 1.7}
MOST_BEHIND_INTEL = 1.5
SHARE_OF_BANDWIDTH = 0.85


def start(command, cores):
    """Every runtime sizes its pool of threads by the cores that it may use."""
    settings = {
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_WAIT_POLICY": "passive",
        "POCL_CPU_MAX_CU_COUNT": str(len(cores)),
        "PYOPENCL_NO_CACHE": "1",
    }
    return subprocess.Popen(
        command,
        cwd=FOLDER.parent,
        env=os.environ | settings,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def best_of_rounds(contestants, names, rounds):
    """They take short turns, so that a busy spell on the machine does not fall on one alone."""
    best = {label: {} for label in contestants}
    with contextlib.ExitStack() as stack:
        processes = {label: stack.enter_context(start(*how)) for label, how in contestants.items()}
        for name, _, (label, process) in itertools.product(names, range(rounds), processes.items()):
            if label == MEMORY and name not in STREAMED_BYTES:
                continue
            print(name, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                sys.exit(f"{label} failed on {name}.")
            best[label][name] = min(best[label].get(name, math.inf), float(answer))
    return best


def contestants_for(peers, cores, scratch):
    ptx, bandwidth = scratch / "kernels.ptx", scratch / "bandwidth"
    nvcc("-ptx", "-arch=sm_86", "-o", ptx, FOLDER / "kernels.cu")
    cc("-O2", "-mavx2", "-fopenmp", "-o", bandwidth, FOLDER / "bandwidth.c", "-lm")
    measure = ["-m", "benchmarks.measure"]
    ours = [sys.executable, "-m", "zluda_py", "run", "--device", "cpu", "--", sys.executable, *measure, ptx]
    contestants = {OURS: (ours, cores), MEMORY: ([bandwidth], cores)}
    for peer in peers:
        is_ours = peer == ONE_THREAD
        command = ours if is_ours else [python_of(peer), *measure, FOLDER / "kernels.cl"]
        contestants[peer] = (command, cores[:1] if is_ours else cores)
    return contestants


def ratios_of(ours, theirs):
    ratios = {name: theirs[name] / ours[name] for name in ours}
    return ratios | {MEAN: statistics.geometric_mean(ratios.values())}


def print_table(seconds, ratios):
    table = Table("kernel", OURS, *ratios, box=box.MARKDOWN)
    for name, time in seconds[OURS].items():
        others = (f"{1e3 * seconds[label][name]:.2f} ({ratios[label][name]:.2f})" for label in ratios)
        table.add_row(name, f"{1e3 * time:.2f}", *others)
    table.add_row(MEAN, "", *(f"{each[MEAN]:.2f}" for each in ratios.values()))
    Console(width=120).print(table)


def verdicts(seconds, ratios):
    """Each target, and whether it is met."""
    for label, each in ratios.items():
        yield f"A mean of {TARGETS[label]} times {label}", each[MEAN] >= TARGETS[label]
    if "intel" in ratios:
        is_met = min(ratios["intel"].values()) >= 1 / MOST_BEHIND_INTEL
        yield f"No kernel over {MOST_BEHIND_INTEL} times intel's time", is_met
    for name, per_byte in seconds[MEMORY].items():
        share = per_byte * STREAMED_BYTES[name] / seconds[OURS][name]
        claim = f"{SHARE_OF_BANDWIDTH:.0%} of {1e-9 / per_byte:.1f} GB/s in {name}, which has {share:.0%}"
        yield claim, share >= SHARE_OF_BANDWIDTH


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--kernel", action="append", choices=CASES, help="default: all")
    parser.add_argument("--peer", action="append", choices=[*PEERS, ONE_THREAD], help="default: all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--chart", metavar="FILE", help="draws the ratios there")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[: options.threads]
    peers = options.peer or [*PEERS, *[ONE_THREAD] * (len(cores) > 1)]

    with tempfile.TemporaryDirectory() as scratch:
        contestants = contestants_for(peers, cores, Path(scratch))
        seconds = best_of_rounds(contestants, options.kernel or list(CASES), options.rounds)
    ratios = {peer: ratios_of(seconds[OURS], seconds[peer]) for peer in peers}
    print_table(seconds, ratios)
    releases = {peer: f"{PEERS[peer].title} {version_of(peer)}" for peer in peers if peer in PEERS}
    print(f"Milliseconds on {len(cores)} threads, and the ratio to ours", *releases.values(), sep="; ")
    if options.chart:
        from benchmarks.chart import draw

        title = f"CUDA kernels on the CPU device, beside their OpenCL twins ({len(cores)} cores)"
        draw({release: ratios[peer] for peer, release in releases.items()}, title, options.chart)
    results = dict(verdicts(seconds, ratios))
    for claim, is_met in results.items():
        print(f"{claim}: {'met' if is_met else 'MISSED'}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
