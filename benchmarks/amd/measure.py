"""Runs kernels one of the two ways. `python -m benchmarks.amd.measure SIDE` is the worker for that side."""

import contextlib
import json
import os
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.amd import machine_code, runtimes, worker
from benchmarks.amd.case import Setting
from benchmarks.amd.cases import CASES
from benchmarks.amd.results import COUNTS_VARIABLE, Measurement, Times
from zluda_py import config
from zluda_py.amdgpu_backend.device import open_devices
from zluda_py.amdgpu_backend.targets import processor_named

RUNTIMES = {"ours": runtimes.Ours, "native": runtimes.Native}


class Timing(NamedTuple):
    rounds: int
    launches: int


# A simulated time means nothing, so it is taken as cheaply as may be.
REAL_TIMING, SIMULATED_TIMING = Timing(rounds=5, launches=20), Timing(rounds=1, launches=1)


def measure(runtime, name, options):
    """The first launch is checked, and on the simulator it is counted."""
    case, simulated = CASES[name], runtime.device.simulated
    processor = processor_named(runtime.device.general_target.processor)
    launch = case.prepare(
        Setting(np.random.default_rng(0), not simulated, processor.name, processor.wave_size)
    )
    shape = runtime.shape_of(launch)
    with contextlib.ExitStack() as scope:
        values = [runtime.value_of(argument, scope) for argument in launch.arguments]
        function = runtime.function(runtime.image_of(case), name)
        start = runtime.launcher(function, shape, values)
        code = runtime.first_launch(start, options.any_block)
        runtime.call("DeviceSynchronize")
        counts = take_counts(name) if simulated else None
        if not launch.is_right(runtime.download(values[0], launch.arguments[0])):
            return worker.Failure("wrong result")
        times = (
            times_of(runtime, start, SIMULATED_TIMING if simulated else REAL_TIMING)
            if options.timed
            else None
        )
    resources = machine_code.resources_of(code, name, processor.name, shape)
    text = machine_code.disassemble(code, processor.name) if options.assembly else None
    return Measurement(resources, counts, times, text)


def take_counts(name):
    """The simulator appends a line for each launch, also for those of HIP's own kernels."""
    lines = Path(os.environ[COUNTS_VARIABLE]).read_text().splitlines()
    return [counts for counts in map(json.loads, lines) if counts["kernel"] == name][-1]


def times_of(runtime, start, timing):
    rounds = [runtime.time(start, timing.launches) for _ in range(timing.rounds)]
    return Times(*map(min, zip(*rounds, strict=True)))


def main(side, *case_files):
    server = worker.Server()
    for path in case_files:
        runpy.run_path(path)
    devices = open_devices(simulated=config.device_choice().startswith("sim"))
    if not devices:
        sys.exit("HIP finds no GPU.")
    runtime = RUNTIMES[side](devices[0])
    server.serve(lambda request: measure(runtime, *request))


if __name__ == "__main__":
    main(*sys.argv[1:])
