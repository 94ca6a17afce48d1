"""Shuffles whose operands are constants, which become DPP, permlane or swizzles on AMD."""

import numpy as np
import pytest

from tests.semantics.test_warp import shuffle_source

THREADS = 64
SHUFFLES = [
    (mode, delta, (32 - width) << 8 | (0 if mode == "up" else 31))
    for mode in ("up", "down", "bfly", "idx")
    for width in (32, 16, 8, 2)
    for delta in (0, 1, 2, 4, 7, 8, 15, 16, 21)
]
RUNNING = {
    "all": np.ones(THREADS, bool),
    "second warp": np.arange(THREADS) >= 32,
    "scattered": np.random.default_rng(6).random(THREADS) < 0.7,
}


@pytest.mark.always_on("sim:gfx942")
@pytest.mark.parametrize("running", RUNNING)
def test_a_running_lane_gets_the_value_of_its_source(gpu, running):
    """Every second shuffle is added to the lane's own value, so that it is folded into the addition."""
    steps = [
        f"""shfl.sync.{mode}.b32 %f2, %f1, {delta}, {control}, %r5; {"add.f32 %f2, %f2, %f1;" * (index % 2)}
        st.global.f32 [%out+{4 * index}], %f2;"""
        for index, (mode, delta, control) in enumerate(shuffle for shuffle in SHUFFLES for _ in range(2))
    ]
    body = f"""ld.global.u32 %r4, [%in]; setp.ne.u32 %p0, %r4, 0; vote.sync.ballot.b32 %r5, %p0, -1;
        @!%p0 bra idle; cvt.rn.f32.u32 %f1, %r4; {"".join(steps)} idle:"""
    runs = RUNNING[running]
    values = (100 + np.arange(THREADS, dtype=np.uint32)) * runs
    got = gpu.run(body, values, words=len(steps), dtype=np.float32).reshape(THREADS, -1, 2)

    sources = np.array(
        [
            [t // 32 * 32 + shuffle_source(mode, t % 32, b, c)[0] for mode, b, c in SHUFFLES]
            for t in range(THREADS)
        ]
    )
    expected = np.stack([values[sources], values[sources] + values[:, None]], axis=2)
    is_defined = runs[:, None] & runs[sources]
    assert np.array_equal(got[is_defined], expected[is_defined])
    assert not got[~runs].any()
