"""Threads that wait for each other. A wrong schedule hangs, so these run in a process that can be killed."""

import multiprocessing

import numpy as np
import pytest

from tests.support.cpu import launch, module_text

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def run(body, *, block, blocks=1):
    """Gives 16 words that all threads share through %a, and one for each thread, from %r0."""
    text = module_text(f"{body}\n mad.wide.u32 %b, %g, 4, %b; st.global.u32 [%b], %r0;")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(_run, (text, block, blocks)).get(timeout=60)


def _run(text, block, blocks):
    common, own = np.zeros(16, np.uint32), np.zeros(block * blocks, np.uint32)
    launch(text, common, own, block=(block, 1, 1), grid=(blocks, 1, 1))
    return common, own


LOCKED_INCREMENT = """
    SPIN: atom.global.cas.b32 %r1, [%a], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra SPIN;
    membar.gl; activemask.b32 %r3; shfl.sync.bfly.b32 %r4, %t, 0, 31, %r3;
    ld.volatile.global.u32 %r0, [%a+4]; add.u32 %r2, %r0, 1; st.volatile.global.u32 [%a+4], %r2;
    membar.gl; atom.global.exch.b32 %r1, [%a], 0;"""


def test_a_lock_among_lanes_warps_and_blocks():
    common, tickets = run(LOCKED_INCREMENT, block=70, blocks=6)
    assert common[1] == 420
    assert sorted(tickets) == list(range(420))


def test_lanes_meet_again_after_a_lock():
    rounds = f"""mov.u32 %r5, 0; mov.u32 %r6, 0; setp.eq.u32 %p2, %t, %t;
        ROUND: {LOCKED_INCREMENT}
        vote.sync.ballot.b32 %r7, %p2, -1; popc.b32 %r7, %r7; add.u32 %r6, %r6, %r7;
        add.u32 %r5, %r5, 1; setp.lt.u32 %p1, %r5, 3; @%p1 bra ROUND;
        mov.u32 %r0, %r6;"""
    common, seen = run(rounds, block=64)
    assert common[1] == 3 * 64
    assert (seen == 3 * 32).all()


@pytest.mark.parametrize("turn", ["mov.u32 %r2, %t;", "sub.u32 %r2, 95, %t;"])
def test_threads_take_turns_before_a_barrier(turn):
    body = f"""{turn}
        WAIT: ld.volatile.global.u32 %r1, [%a]; setp.ne.u32 %p0, %r1, %r2; @%p0 bra WAIT;
        add.u32 %r1, %r1, 1; st.volatile.global.u32 [%a], %r1;
        bar.sync 0; ld.volatile.global.u32 %r0, [%a];"""
    assert (run(body, block=96)[1] == 96).all()


def test_a_warp_waits_for_a_later_warp_while_another_is_at_a_barrier():
    body = """setp.eq.u32 %p0, %t, 95; @%p0 st.volatile.global.u32 [%a], 7;
        shr.u32 %r2, %t, 5; setp.ne.u32 %p0, %r2, 1; @%p0 bra MEET;
        WAIT: ld.volatile.global.u32 %r1, [%a]; setp.eq.u32 %p0, %r1, 0; @%p0 bra WAIT;
        st.global.u32 [%a+4], %r1;
        MEET: bar.sync 0; ld.global.u32 %r0, [%a+4];"""
    assert (run(body, block=96)[1] == 7).all()


def test_each_block_waits_for_the_one_before():
    body = """mov.u32 %r2, %ctaid.x; setp.ne.u32 %p1, %t, 0; @%p1 bra MEET;
        WAIT: ld.acquire.gpu.global.u32 %r1, [%a]; setp.ne.u32 %p0, %r1, %r2; @%p0 bra WAIT;
        add.u32 %r1, %r1, 1; st.release.gpu.global.u32 [%a], %r1;
        MEET: shfl.sync.idx.b32 %r0, %r1, 0, 31, -1;"""
    common, seen = run(body, block=32, blocks=50)
    assert common[0] == 50
    assert np.array_equal(seen, np.arange(1, 51).repeat(32))


def test_as_many_blocks_as_threads_run_at_once(monkeypatch):
    monkeypatch.setenv("ZLUDA_PY_CPU_THREADS", "5")
    body = """red.global.add.u32 [%a], 1;
        WAIT: ld.volatile.global.u32 %r0, [%a]; setp.lt.u32 %p0, %r0, 200; @%p0 bra WAIT;"""
    assert (run(body, block=40, blocks=5)[1] == 200).all()


def test_lanes_are_together_after_a_retry_loop():
    body = """RETRY: ld.volatile.global.u32 %r1, [%a]; add.u32 %r2, %r1, %t;
        atom.global.cas.b32 %r2, [%a], %r1, %r2; setp.ne.u32 %p0, %r1, %r2; @%p0 bra RETRY;
        activemask.b32 %r0;"""
    common, together = run(body, block=64)
    assert common[0] == sum(range(64))
    assert (together == 0xFFFFFFFF).all()


def test_lanes_that_exit_straight_after_a_barrier_stay_out():
    body = """mov.u32 %r0, 1; and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra STAY;
        barrier.sync 0; exit;
        STAY: barrier.sync 0;"""
    assert run(body, block=32)[1].tolist() == [1, 0] * 16


def test_a_volatile_pair_is_never_seen_half_written():
    body = """mov.u32 %r0, 0; mov.u32 %r1, 0; mov.u32 %r2, %ctaid.x;
        AGAIN: add.u32 %r1, %r1, 2; add.u32 %r3, %r1, %r2; st.volatile.global.v2.u32 [%a], {%r3, %r3};
        ld.volatile.global.v2.u32 {%r4, %r5}, [%a]; xor.b32 %r4, %r4, %r5; or.b32 %r0, %r0, %r4;
        setp.lt.u32 %p0, %r1, 4000000; @%p0 bra AGAIN;"""
    assert not run(body, block=1, blocks=2)[1].any()
