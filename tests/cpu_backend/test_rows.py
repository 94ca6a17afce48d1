"""Accesses of four words a lane at addresses that the compiler cannot foresee."""

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text

pytestmark = pytest.mark.parametrize("processor", PROCESSORS)
ROWS, IDLE = 256, -1
LANE = np.arange(32)
# Each is the rows of one warp.
PATTERNS = np.concatenate(
    [
        LANE * 37 % ROWS,
        LANE + 64,
        LANE * 3 % 8 + 8 * (LANE // 16 * 5),  # each half within a line
        LANE % 8 + 1,  # one row too far for that
        np.where(LANE == 31, 7, LANE % 8 + 8),
        LANE % 16 * 9,  # both halves alike
        np.where(LANE == 17, 200, LANE % 16 * 9),
        np.where(LANE % 5, LANE % 8, IDLE),
        np.where(LANE < 16, IDLE, LANE * 7),
    ]
).astype(np.int32)
THREADS = len(PATTERNS)
FOUR = "{%r4, %r5, %r6, %r7}"
OWN_ROW = "mad.wide.u32 %rd0, %t, 4, %a; ld.global.s32 %r0, [%rd0]; setp.lt.s32 %p0, %r0, 0;"


@pytest.mark.parametrize("space", ["shared", "global"])
def test_loads(processor, space):
    """The table is the first rows of `memory`, and each thread's two results follow it."""
    memory = np.zeros((ROWS + 2 + 2 * THREADS, 4), np.uint32)
    table = memory[: ROWS + 2]
    table.flat = np.arange(table.size) + 1
    start = "mov.u64 %rd1, tile;" if space == "shared" else "mov.u64 %rd1, %b;"
    body = f"""{OWN_ROW} mad.wide.u32 %rd2, %t, 16, %b; ld.global.v4.b32 {FOUR}, [%rd2];
        mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 16, %r1; st.shared.v4.b32 [%r1], {FOUR}; bar.sync 0;
        @%p0 ret; {start} mad.wide.s32 %rd1, %r0, 16, %rd1; mad.wide.u32 %b, %t, 32, %b;
        ld.{space}.v4.b32 {FOUR}, [%rd1]; st.global.v4.b32 [%b+{table.nbytes}], {FOUR};
        ld.{space}.v4.f32 {FOUR}, [%rd1+32]; st.global.v4.b32 [%b+{table.nbytes + 16}], {FOUR};"""
    text = module_text(body, f".shared .align 16 .b8 tile[{16 * THREADS}];")
    launch(text, PATTERNS, memory, processor=processor, block=(THREADS, 1, 1))
    expected = np.hstack([table[PATTERNS], table[PATTERNS + 2]]) * (PATTERNS != IDLE)[:, None]
    assert np.array_equal(memory[len(table) :].reshape(THREADS, 8), expected)


def test_stores(processor):
    rows = np.random.default_rng(0).permutation(ROWS)[:96].astype(np.int32)
    rows[70::3] = IDLE
    memory, expected = np.zeros((2, ROWS, 4), np.uint32)
    body = f"""{OWN_ROW} @%p0 ret; add.u32 %r4, %t, 100; add.u32 %r5, %t, 200; add.u32 %r6, %t, 300;
        add.u32 %r7, %t, 400; mad.wide.s32 %b, %r0, 16, %b; st.global.v4.b32 [%b], {FOUR};"""
    launch(module_text(body), rows, memory, processor=processor, block=(96, 1, 1))
    (running,) = np.nonzero(rows != IDLE)
    expected[rows[running]] = running[:, None] + [100, 200, 300, 400]
    assert np.array_equal(memory, expected)


@pytest.mark.parametrize("branch", ["@%p0 bra AGAIN;", "@!%p0 bra DONE; bra AGAIN;"])
def test_lanes_take_many_values_out_of_a_loop_at_different_times(processor, branch):
    times = np.concatenate([np.full(32, 5), LANE % 3 * 4 + 2]).astype(np.uint32)
    results, sums = np.zeros((64, 12), np.uint32), range(4, 16)
    body = f"""{OWN_ROW} {"".join(f"mov.u32 %r{n}, %t;" for n in sums)}
        AGAIN: {"".join(f"mad.lo.u32 %r{n}, %r{n}, {n}, 1;" for n in sums)}
        sub.u32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0; {branch}
        DONE: mad.wide.u32 %b, %t, 48, %b;
        {"".join(f"st.global.u32 [%b+{4 * n - 16}], %r{n};" for n in sums)}"""
    launch(module_text(body), times, results, processor=processor, block=(64, 1, 1))
    expected = np.arange(64, dtype=np.uint32)[:, None].repeat(12, 1)
    for turn in range(times.max()):
        expected = np.where(turn < times[:, None], expected * np.uint32(sums) + 1, expected)
    assert np.array_equal(results, expected)
