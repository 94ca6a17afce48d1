"""Legal CUDA that goes wrong if two warps, or the lanes of one, simply share a program counter.

Each case has a mirror image, since a compiler may run either side of a branch first.
"""

import numpy as np
import pytest

pytestmark = pytest.mark.always_on("sim:gfx942")

SHARED = ".shared .align 8 .b32 slots[1024];"
# %r3 is the thread's slot, %r5 that of the same lane in the other warp of its pair, and %r4 its warp.
START = """mov.u32 %r6, slots; mad.lo.u32 %r3, %t, 4, %r6; xor.b32 %r5, %t, 32; mad.lo.u32 %r5, %r5, 4, %r6;
    shr.u32 %r4, %t, 5; st.shared.u32 [%r3], 0; bar.sync 0;"""


@pytest.fixture(params=[0, 1], ids=["even first", "odd first"])
def side(request):
    return request.param


def run(gpu, side, body, threads=128, **options):
    """%p0 holds in one warp of each pair. Gives the results, and where it held."""
    choice = f"and.b32 %r6, %r4, 1; setp.eq.u32 %p0, %r6, {side};"
    results = gpu.run(START + choice + body, threads=threads, before=SHARED, **options)
    return results, np.arange(threads) // 32 % 2 == side


@pytest.mark.parametrize("threads", [80, 1024])
def test_specialised_warps_keep_their_values_across_their_own_barriers(gpu, side, threads):
    body = """mov.u32 %r7, 0; cvt.u64.u32 %rd0, %t; @%p0 bra produce;
    consume: bar.sync 0; ld.shared.u32 %r8, [%r5]; cvt.u64.u32 %rd1, %r8; mad.lo.u64 %rd0, %rd0, 1000, %rd1;
        bar.sync 0; add.u32 %r7, %r7, 1; setp.lt.u32 %p1, %r7, 3; @%p1 bra consume;
        bra done;
    produce: add.u32 %r7, %r7, 7; st.shared.u32 [%r3], %r7; bar.sync 0; bar.sync 0;
        setp.lt.u32 %p1, %r7, 21; @%p1 bra produce;
    done: st.u64 [%out], %rd0;"""
    results, produces = run(gpu, side, body, threads, dtype=np.uint64)
    t = np.arange(threads)
    has_partner = t ^ 32 < threads
    assert np.array_equal(results[has_partner], np.where(produces, t, t * 10**9 + 7_014_021)[has_partner])


def test_warps_stay_a_barrier_apart_after_their_paths_join(gpu, side):
    body = """@!%p0 bra joined; bar.sync 0;
    joined: ld.shared.u32 %r7, [%r5]; add.u32 %r7, %r7, 1; shfl.sync.bfly.b32 %r7, %r7, 1, 31, -1;
        st.shared.u32 [%r3], %r7; bar.sync 0; st.u32 [%out], %r7;"""
    results, is_late = run(gpu, side, body)
    assert np.array_equal(results, 1 + is_late)


def test_a_warp_finishes_and_exits_before_its_partner_passes_a_barrier(gpu, side):
    body = """@%p0 bra leave; bar.sync 0; ld.shared.u32 %r7, [%r5]; st.u32 [%out], %r7; ret;
    leave: st.shared.u32 [%r3], 9;"""
    results, leaves = run(gpu, side, body)
    assert np.array_equal(results, 9 * ~leaves)


def test_warps_drop_out_of_a_loop_of_barriers(gpu):
    body = """mov.u32 %r7, 0; mov.u32 %r8, 0;
    again: red.shared.add.u32 [slots], 1; bar.sync 0; ld.shared.u32 %r9, [slots]; add.u32 %r8, %r8, %r9;
        bar.sync 0; add.u32 %r7, %r7, 1; setp.le.u32 %p1, %r7, %r4; @%p1 bra again;
        st.u32 [%out], %r8;"""
    assert np.array_equal(run(gpu, 0, body)[0], np.cumsum(np.cumsum([128, 96, 64, 32])).repeat(32))


def test_one_lane_waits_for_the_other_warp_and_its_own_warp_waits_for_it(gpu, side):
    body = """mov.u32 %r7, 0; mov.u32 %r8, %laneid; setp.ne.u32 %p1, %r8, 5; setp.eq.u32 %p3, %r8, %r8;
    again: @%p1 bra joined; add.u32 %r9, %r7, %r7; selp.u32 %r10, 0, 1, %p0; add.u32 %r9, %r9, %r10;
    wait: ld.acquire.cta.shared.u32 %r11, [%r5]; setp.ne.u32 %p2, %r11, %r9; @%p2 bra wait;
    joined: shfl.sync.idx.b32 %r12, %r11, 5, 31, -1; vote.sync.ballot.b32 %r13, %p3, -1;
        add.u32 %r12, %r12, 1; st.release.cta.shared.u32 [%r3], %r12;
        add.u32 %r7, %r7, 1; setp.lt.u32 %p2, %r7, 4; @%p2 bra again;
        st.v2.u32 [%out], {%r12, %r13};"""
    results, starts = run(gpu, side, body, words=2)
    assert results.tolist() == [[7 if first else 8, 0xFFFFFFFF] for first in starts]


def test_a_wait_between_barriers_in_a_loop(gpu, side):
    body = """mov.u32 %r7, 0; mov.u32 %r9, 0;
    again: add.u32 %r7, %r7, 1; bar.sync 0; @%p0 bra tell;
    wait: ld.volatile.shared.u32 %r8, [%r5]; setp.ne.u32 %p1, %r8, %r7; @%p1 bra wait;
        add.u32 %r9, %r9, %r8; bra next;
    tell: st.volatile.shared.u32 [%r3], %r7; add.u32 %r9, %r9, 100;
    next: bar.sync 0; setp.lt.u32 %p1, %r7, 3; @%p1 bra again;
        st.u32 [%out], %r9;"""
    results, tells = run(gpu, side, body)
    assert np.array_equal(results, np.where(tells, 300, 6))


def test_named_barriers_between_a_producer_and_its_consumer(gpu, side):
    body = """and.b32 %r10, %r4, 2; add.u32 %r10, %r10, 1; add.u32 %r11, %r10, 1; mov.u32 %r7, 0;
        mov.u32 %r9, 0; @%p0 bra produce;
    consume: bar.sync %r10, 64; ld.shared.u32 %r8, [%r5]; mad.lo.u32 %r9, %r9, 10, %r8; bar.arrive %r11, 64;
        setp.lt.u32 %p1, %r8, 4; @%p1 bra consume;
        st.u32 [%out], %r9; ret;
    produce: add.u32 %r7, %r7, 1; st.shared.u32 [%r3], %r7; bar.arrive %r10, 64; bar.sync %r11, 64;
        setp.lt.u32 %p1, %r7, 4; @%p1 bra produce;"""
    results, produces = run(gpu, side, body)
    assert np.array_equal(results, 1234 * ~produces)


def test_an_mbarrier_that_the_other_warp_completes(gpu, side):
    body = """setp.eq.u32 %p1, %t, 0; @%p1 mbarrier.init.shared.b64 [slots+2048], 64; bar.sync 0;
        @%p0 bra produce;
    wait: mbarrier.try_wait.parity.shared.b64 %p2, [slots+2048], 0; @!%p2 bra wait;
        ld.shared.u32 %r7, [%r5]; st.u32 [%out], %r7; ret;
    produce: st.shared.u32 [%r3], %t; mbarrier.arrive.shared.b64 %rd0, [slots+2048];"""
    results, produces = run(gpu, side, body, target="sm_90")
    assert np.array_equal(results, (np.arange(128) ^ 32) * ~produces)


def test_a_lock_that_one_lane_takes_for_its_warp(gpu):
    body = """mov.u32 %r8, %laneid; setp.ne.u32 %p1, %r8, 0; @%p1 bra held;
    spin: atom.acquire.cta.shared.cas.b32 %r7, [slots], 0, 1; setp.ne.u32 %p2, %r7, 0; @%p2 bra spin;
    held: bar.warp.sync -1; ld.volatile.shared.u32 %r9, [slots+4]; bar.warp.sync -1;
        add.u32 %r10, %r9, 1; st.volatile.shared.u32 [slots+4], %r10; bar.warp.sync -1;
        @!%p1 st.release.cta.shared.u32 [slots], 0; st.u32 [%out], %r9;"""
    assert sorted(run(gpu, 0, body)[0].reshape(4, 32).tolist()) == [[turn] * 32 for turn in range(4)]


def test_a_lock_that_every_lane_takes_twice(gpu):
    body = """mov.u32 %r8, 0; setp.eq.u32 %p3, %t, %t;
    spin: atom.acquire.cta.shared.cas.b32 %r7, [slots], 0, 1; setp.ne.u32 %p2, %r7, 0; @%p2 bra spin;
        ld.volatile.shared.u32 %r9, [slots+4]; add.u32 %r10, %r9, 1; st.volatile.shared.u32 [slots+4], %r10;
        st.release.cta.shared.u32 [slots], 0; vote.sync.ballot.b32 %r11, %p3, -1;
        mad.wide.u32 %rd0, %r8, 8, %out; st.v2.u32 [%rd0], {%r9, %r11};
        add.u32 %r8, %r8, 1; setp.lt.u32 %p1, %r8, 2; @%p1 bra spin;"""
    tickets, lanes = run(gpu, 0, body, 96, words=4)[0].reshape(-1, 2).T
    assert sorted(tickets) == list(range(192)) and np.all(lanes == 0xFFFFFFFF)


def test_threads_take_turns_from_the_last_to_the_first(gpu):
    body = """sub.u32 %r8, 95, %t;
    wait: ld.acquire.cta.shared.u32 %r7, [slots]; setp.ne.u32 %p1, %r7, %r8; @%p1 bra wait;
        add.u32 %r7, %r7, 1; st.release.cta.shared.u32 [slots], %r7;
        bar.sync 0; ld.shared.u32 %r7, [slots]; st.u32 [%out], %r7;"""
    assert np.all(run(gpu, 0, body, 96)[0] == 96)


@pytest.mark.parametrize("guard", ["", "@%p0"], ids=["together", "one warp of each pair"])
def test_each_warp_sees_only_its_own_lanes(gpu, side, guard):
    """The warps have 32, 32 and 20 lanes, and get different answers from one instruction."""
    body = f"""{guard and guard.replace("@", "@!") + " ret;"} activemask.b32 %r10; mov.u32 %r11, %laneid;
        setp.le.u32 %p1, %r11, %r4; vote.sync.ballot.b32 %r12, %p1, %r10;
        shfl.sync.idx.b32 %r13, %t, %r4, 31, %r10; redux.sync.add.u32 %r14, %t, %r10;
        rem.u32 %r7, %t, 3; match.any.sync.b32 %r15, %r7, %r10; match.all.sync.b32 %r16, %r4, %r10;
        mov.u32 %r17, 0;
    count: add.u32 %r17, %r17, 1; shfl.sync.idx.b32 %r8, %r4, 0, 31, %r10; setp.le.u32 %p1, %r17, %r8;
        @%p1 bra count;
        st.v4.u32 [%out], {{%r10, %r11, %r12, %r13}}; st.v4.u32 [%out+16], {{%r14, %r15, %r16, %r17}};"""
    results, is_chosen = run(gpu, side, body, 84, words=8)
    for t in np.flatnonzero(is_chosen | (not guard)).tolist():
        warp, lane = divmod(t, 32)
        peers = range(32 * warp, min(32 * warp + 32, 84))
        lanes, matching = (1 << len(peers)) - 1, sum(1 << peer % 32 for peer in peers if peer % 3 == t % 3)
        expected = [lanes, lane, (2 << warp) - 1, 33 * warp, sum(peers), matching, lanes, warp + 1]
        assert results[t].tolist() == expected
