"""Long blocks are scheduled in parts."""

import numpy as np

from tests.amdgpu_backend.assembly import assembly, on_operands
from zluda_py.amdgpu_backend.regions import LONGEST_REGION

STEP = "mad.lo.u32 %d, %d, %a, %b; xor.b32 %d, %d, %c;"  # three operations


def test_only_a_long_block_is_cut():
    assert assembly(STEP * (LONGEST_REGION // 4), "gfx1100").count("sched_barrier") == 0
    assert assembly(STEP * (LONGEST_REGION - 20), "gfx1100").count("sched_barrier") == 2


def test_values_cross_the_cuts(gpu):
    given = np.random.default_rng(0).integers(0, 1 << 32, (32, 4), np.uint32)
    a, b, c, d = given.T
    for _ in range(LONGEST_REGION):
        d = (d * a + b) ^ c
    np.testing.assert_array_equal(gpu.run(on_operands(STEP * LONGEST_REGION), given), d)
