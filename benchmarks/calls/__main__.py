"""Times calls from a C host, beside PoCL on `cpu` and HIP itself on `sim`, against the targets."""

import argparse
import collections
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.peers import python_of
from tests.support.programs import DRIVER
from tests.support.toolchain import cc, nvcc

FOLDER = Path(__file__).parent
PROCESSOR = "gfx1100"
PEERS = {"cpu": "PoCL", "sim": "HIP"}
PEER, GRAPH, NODES = "peer: ", "graph launch", 200  # BATCH in timing.h
LAUNCHES = [
    "cuLaunchKernel, legacy stream",
    "cuLaunchKernel",
    "cuLaunchKernel, both in turn",
    "<<<>>>, legacy stream",
    "<<<>>>",
]
WITHOUT_TARGET = [
    "cudaMemcpyAsync, 256 pinned bytes",
    "cudaMemcpyAsync, new addresses",
    "cudaMemsetAsync",
    "cudaEventRecord",
    "launch with assert and synchronize",
    "launch and synchronize",
]
# In microseconds.
SIMPLE_CALL, LAUNCH, SHARE_OF_LAUNCH = 2, 10, 8
GRAPH_GAIN = 3  # "far less"


def medians(*command):
    process = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True)
    if process.returncode:
        sys.exit(f"{command[-1]} failed with {process.returncode}.")
    rounds = collections.defaultdict(list)
    for line in process.stdout.splitlines():
        name, time = line.split("\t")
        rounds[name].append(float(time))
    return {name: statistics.median(times) for name, times in rounds.items()}


def run_on(device):
    return sys.executable, "-m", "zluda_py", "run", "--device", device, "--"


def measure_cpu(host, rounds):
    libraries, peer = python_of("pocl").parent.parent / "lib", host.with_name("opencl")
    cc("-O2", "-o", peer, FOLDER / "opencl.c", libraries / "libOpenCL.so.1", f"-Wl,-rpath,{libraries}")
    return medians(*run_on("cpu"), host, rounds) | medians(peer, rounds)


def measure_sim(host, rounds):
    from benchmarks.amd.build import native_code_of
    from zluda_py.amdgpu_backend import rocm

    code_object = host.with_name("kernel.hsaco")
    case = SimpleNamespace(native_source=FOLDER / "kernel.cu", fast_math=False)
    code_object.write_bytes(native_code_of(case, PROCESSOR))
    return medians(*run_on(f"sim:{PROCESSOR}"), host, rounds, rocm.require().hip, code_object)


def names_in(times):
    return [name for name in times if not name.startswith(PEER)]


def peer_of(name, times):
    return times.get(PEER + name, times[PEER + "launch"] if name in LAUNCHES else None)


def print_table(results):
    columns = (title for device in results for title in (device, PEERS[device]))
    table = Table("call", *columns, box=box.MARKDOWN)
    for name in names_in(next(iter(results.values()))):
        cells = (time for times in results.values() for time in (times[name], peer_of(name, times)))
        title = f"{name}, {NODES} kernels" if name == GRAPH else name
        table.add_row(title, *("" if time is None else f"{time:.2f}" for time in cells))
    Console(width=120).print(table)
    print("Microseconds of the caller's time, the median of the rounds. The GPU under HIP is simulated.")


def verdicts(device, times):
    """Each target, and whether it is met."""
    simple = set(names_in(times)) - {*LAUNCHES, *WITHOUT_TARGET, GRAPH}
    slowest = max(simple, key=times.get)
    claim = f"a simple call in {SIMPLE_CALL} us (the slowest, {slowest}, takes {times[slowest]:.2f})"
    yield claim, times[slowest] <= SIMPLE_CALL
    launch = max(times[name] for name in LAUNCHES)
    if device == "cpu":
        yield f"a launch in {LAUNCH} us (the slowest takes {launch:.2f})", launch <= LAUNCH
    else:
        share = max(times[name] - peer_of(name, times) for name in LAUNCHES)
        yield f"our share of a launch in {SHARE_OF_LAUNCH} us (it is {share:.2f})", share <= SHARE_OF_LAUNCH
    gain = NODES * times["cuLaunchKernel"] / times[GRAPH]
    yield f"a graph {GRAPH_GAIN} times as cheap as its nodes (it is {gain:.1f})", gain >= GRAPH_GAIN


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--device", action="append", choices=PEERS, help="default: both")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    measure = {"cpu": measure_cpu, "sim": measure_sim}
    with tempfile.TemporaryDirectory() as scratch:
        host = Path(scratch, "host")
        nvcc("-O2", "-arch=sm_86", "-cudart", "shared", "-o", host, FOLDER / "host.cu", "-Xlinker", DRIVER)
        results = {device: measure[device](host, options.rounds) for device in options.device or PEERS}
    print_table(results)
    outcomes = [(device, *each) for device, times in results.items() for each in verdicts(device, times)]
    for device, claim, is_met in outcomes:
        print(f"On {device}, {claim}: {'met' if is_met else 'MISSED'}")
    sys.exit(not all(is_met for *_, is_met in outcomes))


if __name__ == "__main__":
    main()
