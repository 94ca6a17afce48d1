"""Whole kernels: work-item numbering, LDS, barriers, divergence, atomics, scratch and calls."""

import numpy as np
import pytest

from tests.simulator.harness import ALL_TARGETS, check, hip, sample_kernels, use
from tests.simulator.samples import TYPES

# Unoptimised code lives in scratch, which these three reach in different ways.
BUILDS = [*ALL_TARGETS, "gfx1100 -O0", "gfx1030 -O0", "gfx942 -O0", "gfx1100 -mwavefrontsize64"]


@pytest.fixture(params=BUILDS)
def kernels(request):
    target, *options = request.param.split()
    use(target)
    return sample_kernels(*options, target=target)


@pytest.fixture
def random():
    return np.random.default_rng(7)


def test_work_items_know_their_place(kernels):
    out = np.zeros((2 * 3, 3 * 5, 4 * 7), np.uint32)
    kernels.run("positions", (4, 3, 2), (7, 5, 3), out)
    z, y, x = np.indices(out.shape)
    assert (out == x | y << 8 | z << 16).all()


def test_tiled_matrix_product(kernels, random):
    a, b = random.integers(-50, 50, (2, 64, 64)).astype(np.float32)
    c = np.zeros_like(a)
    kernels.run("multiply", (4, 4), (16, 16), c, a, b, 64)
    assert (c == a @ b).all()


def test_reduction_by_shuffles_and_dynamic_lds(kernels, random):
    values, total = random.integers(-(2**31), 2**31, 1 << 15, np.int32), np.zeros(1, np.int64)
    kernels.run("reduce", values.size // 1024, 1024, total, values, shared=256)
    assert total[0] == values.sum(dtype=np.int64)


def test_lanes_leave_a_loop_apart(kernels):
    def steps_from(n):
        return 0 if n == 1 else 1 + steps_from(3 * n + 1 if n % 2 else n // 2)

    steps = np.zeros(1000, np.uint32)
    kernels.run("collatz", 10, 100, steps)
    assert steps.tolist() == [steps_from(n) for n in range(1, 1001)]


@pytest.mark.parametrize("name", ["i32", "u32", "i64", "u64"])
def test_integer_atomics_in_every_space(kernels, random, name):
    dtype = TYPES[name]
    values = np.frombuffer(random.bytes(200 * dtype.itemsize), dtype).copy()
    cells = np.zeros((4, 10), dtype)
    cells[:, 2:5] = values[0], values[0], ~dtype.type(0)
    kernels.run(f"atomics_{name}", 1, values.size, cells, values)

    total, negated = values.sum(dtype=dtype), (-values).sum(dtype=dtype)
    logic = (
        np.bitwise_and.reduce(values | 0x55),
        np.bitwise_or.reduce(values & 0x55),
        np.bitwise_xor.reduce(values),
    )
    for row in cells:
        assert list(row[:7]) == [total, negated, values.min(), values.max(), *logic]
        # Each value was swapped in once, and all but the last swapped out.
        assert row[7:9].sum(dtype=dtype) == row[9] == total


def test_float_and_wrapping_atomics_across_groups(kernels):
    floats, counters = np.zeros(3, np.float32), np.zeros(2, np.uint32)
    kernels.run("other_atomics", 500, 125, floats, counters)
    assert floats.tolist() == [62500 / 2, -7, 62499 - 7]
    assert counters.tolist() == [62500 % 1000, -62500 % 1000]


def test_narrow_loads_in_every_space(kernels, random):
    data, out = random.integers(0, 256, (128, 32), np.uint8), np.zeros((128, 6, 4), np.uint32)
    kernels.run("narrow_loads", 2, 64, out, data, 0)
    signed, shorts = data.view(np.int8), data.view(np.int16)
    pairs = np.stack([signed[:, 1], data[:, 2], data[:, 3], signed[:, 0], shorts[:, 5], shorts[:, 3]], axis=1)
    assert (out[:, :, :3] == pairs.view(np.uint32)[:, None]).all()
    assert (out[:, :, 3] == np.bitwise_xor.reduce(data.view(np.uint32)[:, 4:7], axis=1)[:, None]).all()


def test_recursion_function_pointers_and_module_variables(kernels):
    address, size = hip.hipModuleGetGlobal(kernels.handle, b"bias")[1:]
    assert size == 4
    check(hip.hipMemsetD32(address, 1000, 1))
    out = np.zeros(100, np.uint32)
    kernels.run("call", 1, 100, out)
    fibonacci = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]
    assert out.tolist() == [1000 + ((i % 11) ** 2 if i % 2 else fibonacci[i % 11]) for i in range(100)]


def test_waves_and_groups_that_wait_for_later_ones_make_progress(kernels):
    groups_done = np.zeros(1, np.uint32)
    kernels.run("relay", 12, 256, groups_done)
    assert groups_done[0] == 12


def test_a_cooperative_launch_can_synchronise_its_grid(kernels):
    values = np.arange(8 * 256, dtype=np.uint32)
    kernels.run("rotate_across_grid", 8, 256, values, cooperative=True)
    assert (values == np.roll(np.arange(values.size), -256)).all()


def test_clocks_advance(kernels):
    times = np.zeros(2, np.uint64)
    kernels.run("clocks", 1, 1, times)
    assert 0 < times[0] <= times[1] - 100
