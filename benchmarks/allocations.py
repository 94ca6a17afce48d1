"""Times calls on memory with few and with many live allocations, and measures the CPU time of idle threads.

The peer is AMD's HIP on the simulator. Calls go through ctypes, which adds about a microsecond to each.
"""

import argparse
import ctypes
import json
import mmap
import random
import subprocess
import sys
import time
import timeit

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.amd.runtimes import Native, Ours

FEW, MANY, SIZE = 100, 100_000, 1000
MOST_SLOWING = 3.0  # with many, the tables are out of the processor's caches
MOST_IDLE_SHARE = 0.001
CONTESTANTS = {"cpu": ("cpu", Ours), "sim": ("sim", Ours), "native HIP on sim": ("sim", Native)}
IDLE = "idle"
Size = ctypes.c_size_t


def operations(runtime, live):
    """Each is a function of no arguments, which leaves things as they were."""
    is_ours = isinstance(runtime, Ours)
    page = mmap.mmap(-1, mmap.PAGESIZE)
    host = ctypes.byref(ctypes.c_char.from_buffer(page))

    def look_up():
        start = random.choice(live).value
        base, size = ctypes.c_void_p(), Size()
        name = "MemGetAddressRange_v2" if is_ours else "MemGetAddressRange"
        runtime.call(name, ctypes.byref(base), ctypes.byref(size), ctypes.c_void_p(start + SIZE // 2))
        if base.value != start:
            sys.exit("a pointer was traced to the wrong allocation")

    def allocate_and_free():
        runtime.call("Free", runtime.make("Malloc", Size(SIZE)))

    def use_the_pool():
        runtime.call("MemFreeAsync", runtime.make("MemAllocAsync", Size(SIZE), None), None)
        runtime.call("DeviceSynchronize")

    def register():
        runtime.call("MemHostRegister_v2" if is_ours else "HostRegister", host, Size(len(page)), 0)
        runtime.call("MemHostUnregister" if is_ours else "HostUnregister", host)

    return {
        "Look up a pointer": look_up,
        "Allocate and free": allocate_and_free,
        "Register and unregister": register,
    } | ({"Allocate and free in a pool, and wait": use_the_pool} if is_ours else {})


def grow(runtime, live, count):
    """Half of ours are a pool's, with a gap after each."""
    gaps = []
    while len(live) < count:
        if isinstance(runtime, Ours) and len(live) % 2:
            block, gap = (runtime.make("MemAllocAsync", Size(SIZE), None) for _ in range(2))
            gaps.append(gap)
        else:
            block = runtime.make("Malloc", Size(SIZE))
        live.append(block)
    for gap in gaps:
        runtime.call("MemFreeAsync", gap, None)
    runtime.call("DeviceSynchronize")


def idle_share(runtime):
    """Of one core, in a second after eight streams have had work."""
    buffer = runtime.make("Malloc", Size(SIZE))
    for _ in range(8):
        stream = runtime.make("StreamCreate", *[0] * isinstance(runtime, Ours))
        runtime.call("MemsetD8Async", buffer, 1, Size(SIZE), stream)
    kernel = ".version 7.0\n.target sm_52\n.address_size 64\n.entry nothing() { ret; }"
    if isinstance(runtime, Ours):
        function = runtime.function(kernel.encode(), "nothing")
        runtime.call("ModuleLaunchKernel", function, 1000, 1, 1, 32, 1, 1, 0, None, None, None)
    runtime.call("DeviceSynchronize")
    time.sleep(0.1)
    start = time.process_time()
    time.sleep(1)
    return time.process_time() - start


def measure(label):
    ctypes.CDLL("libcuda.so.1").cuInit(0)  # puts the simulator under HIP
    runtime, live = CONTESTANTS[label][1](device=None), []
    results = {IDLE: idle_share(runtime)}
    for count in (FEW, MANY):
        grow(runtime, live, count)
        for name, operation in operations(runtime, live).items():
            results.setdefault(name, []).append(min(timeit.repeat(operation, number=50, repeat=10)) / 50)
    return results


def in_own_process(label):
    launcher = [sys.executable, "-m", "zluda_py", "run", "--device", CONTESTANTS[label][0], "--"]
    command = [*launcher, sys.executable, "-m", __spec__.name, "--only", label]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.allocations", description=__doc__)
    parser.add_argument("--only", choices=CONTESTANTS, help="measures in this process, and prints JSON")
    if label := parser.parse_args().only:
        print(json.dumps(measure(label)))
        return
    results = {label: in_own_process(label) for label in CONTESTANTS}
    idle = {label: each.pop(IDLE) for label, each in results.items()}
    table = Table(f"Microseconds with {FEW:,} / {MANY:,} live", *results, box=box.MARKDOWN)
    for name in results["cpu"]:
        cells = (" / ".join(f"{1e6 * time:.1f}" for time in each.get(name, ())) for each in results.values())
        table.add_row(name, *cells)
    table.add_row("CPU time of an idle second", *(f"{1e6 * seconds:.0f}" for seconds in idle.values()))
    Console(width=120).print(table)
    ours = [label for label, (_, runtime) in CONTESTANTS.items() if runtime is Ours]
    misses = [f"idle threads on {label}" for label in ours if idle[label] > MOST_IDLE_SHARE]
    for label in ours:
        misses += [
            f"{name} on {label}" for name, (few, many) in results[label].items() if many > MOST_SLOWING * few
        ]
    sys.exit(f"MISSED: {'; '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
