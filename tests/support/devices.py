"""A pytest plugin that gives `device`, a value for `zluda-py run --device`.

Without `--device`, every test runs on `cpu` and `sim`, and each other simulated GPU takes one slice of each
suite below. The commit chooses the slice.
"""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import avx512

DEFAULT_DEVICES = ("cpu", "sim")
OTHER_GPUS = ("sim:gfx1030", "sim:gfx1201", "sim:gfx942")
SLICES = 12
# For each processor that --processor takes, the flags of /proc/cpuinfo that mark a host which runs its code.
PROCESSOR_FLAGS = {
    "x86-64-v3": {"avx2"},
    "haswell": {"avx2"},
    "znver3": {"avx2", "sse4a", "vaes"},
    "x86-64-v4": {"avx512vl"},
    "x86-64-v4+avx512vnni": {"avx512vl", "avx512_vnni"},
    "skylake-avx512": {"avx512vl"},
    "znver4": {"avx512vl", "sse4a"},
}
SUITES = (
    ("tests/semantics/", "tests/lowering/", "tests/textures/", "tests/random_programs/"),
    ("tests/conformance/",),
    ("sweep_tests/",),  # one test, which is always kept and takes `part`
)


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        action="append",
        metavar="cpu|hip|sim[:gfxN]",
        help="run the tests that take a device on this one; repeatable",
    )
    parser.addoption("--slice", type=int, help="without --device: the slice for the other simulated GPUs")
    parser.addoption(
        "--processor", choices=PROCESSOR_FLAGS, help="`cpu` runs code for this one, not for the host's"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "always_on(*devices): runs on these too, in every run")
    config.addinivalue_line("markers", "needs_simulator: on AMD it holds only there, so `hip` leaves it out")
    config.addinivalue_line("markers", "sliced: set by this plugin, on a case that only some runs keep")
    if config.option.slice is None:
        config.option.slice = _commit_number(config.rootpath) % SLICES
    if processor := config.option.processor:
        _choose_processor(processor)


def _choose_processor(processor):
    os.environ["_ZLUDA_PY_TEST_PROCESSOR"] = processor
    if missing := missing_flags(processor):
        if processor not in avx512.PROCESSORS:
            raise pytest.UsageError(f"this host cannot run code for {processor}: it lacks {min(missing)}")
        os.environ.update(avx512.environment(processor))
        sys.path.insert(0, str(avx512.PACKAGES))


def missing_flags(processor):
    return PROCESSOR_FLAGS[processor].difference(Path("/proc/cpuinfo").read_text().split())


def _commit_number(folder):
    try:
        return int(subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True).stdout, 16)
    except (OSError, ValueError):  # not a clone
        return 0


def pytest_report_header(config):
    option, lines = config.option, []
    if not option.device:
        lines += [f"{', '.join(OTHER_GPUS)}: one slice in {SLICES}; repeat it with --slice {option.slice}"]
    if option.processor and missing_flags(option.processor):
        lines += [f"{option.processor}: simulated with AVX2"]
    return lines


def _suite_of(node):
    return next((suite for suite in SUITES if node.nodeid.startswith(suite)), None)


def _parameters_of(mark):
    names = mark.args[0]
    return names.replace(",", " ").split() if isinstance(names, str) else names


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    is_fixed = any("device" in _parameters_of(mark) for mark in test.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not is_fixed:
        always = [*DEFAULT_DEVICES, *(name for mark in test.iter_markers("always_on") for name in mark.args)]
        others = [name for name in OTHER_GPUS if name not in always and _suite_of(test)]
        sliced = [pytest.param(name, marks=pytest.mark.sliced) for name in others]
        metafunc.parametrize("device", metafunc.config.option.device or always + sliced)


def _slice_for(config, device):
    """The GPUs take different ones, so that a run covers more."""
    return (config.option.slice + OTHER_GPUS.index(device) * SLICES // len(OTHER_GPUS)) % SLICES


@pytest.fixture
def part(request, device):
    """For a test that slices its own work: which part it is to do, from 1, and of how many."""
    is_sliced = request.node.get_closest_marker("sliced")
    return (_slice_for(request.config, device) + 1, SLICES) if is_sliced else (1, 1)


def pytest_collection_modifyitems(config, items):
    left_out, groups = set(), defaultdict(list)
    for item in items:
        if item.get_closest_marker("needs_simulator") and item.callspec.params["device"] == "hip":
            left_out.add(item)
        if item.get_closest_marker("sliced") and "part" not in item.fixturenames:
            groups[item.callspec.params["device"], _suite_of(item)].append(item)
    for (device, _), group in groups.items():
        left_out |= set(group) - set(group[_slice_for(config, device) :: SLICES])
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]
