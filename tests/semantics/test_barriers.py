import numpy as np
import pytest

SHARED = ".shared .align 4 .b32 slots[256];"
SLOT = "mov.u32 %r3, slots; mad.lo.u32 %r3, %t, 4, %r3;"


def test_a_barrier_does_not_wait_for_threads_that_have_exited(gpu):
    body = f"""{SLOT} setp.ge.u32 %p0, %t, 70; @%p0 exit;
        st.shared.u32 [%r3], %t; bar.sync 0;
        sub.u32 %r4, 69, %t; mov.u32 %r5, slots; mad.lo.u32 %r4, %r4, 4, %r5;
        ld.shared.u32 %r6, [%r4]; st.u32 [%out], %r6;"""
    assert gpu.run(body, threads=160, before=SHARED).tolist() == [*range(69, -1, -1)] + [0] * 90


def test_warps_meet_at_different_barrier_instructions(gpu):
    body = f"""{SLOT} setp.lt.u32 %p0, %t, 32; @%p0 bra first;
        st.shared.u32 [%r3], 2; barrier.sync 0; ld.shared.u32 %r4, [%r3+-128]; bra done;
    first: st.shared.u32 [%r3], 1; barrier.sync 0; ld.shared.u32 %r4, [%r3+128];
    done: st.u32 [%out], %r4;"""
    assert gpu.run(body, threads=64, before=SHARED).tolist() == [2] * 32 + [1] * 32


def test_reductions_over_a_block(gpu):
    body = """rem.u32 %r4, %t, 3; setp.eq.u32 %p0, %r4, 0; setp.lt.u32 %p1, %t, 100;
        bar.red.popc.u32 %r5, 0, %p0;
        bar.red.and.pred %p2, 0, %p0; selp.u32 %r6, 1, 0, %p2;
        bar.red.and.pred %p2, 0, %p1; selp.u32 %r7, 1, 0, %p2;
        bar.red.or.pred %p2, 0, !%p1; selp.u32 %r8, 1, 0, %p2;
        st.v4.u32 [%out], {%r5, %r6, %r7, %r8};"""
    assert gpu.run(body, threads=100, words=4).tolist() == [[34, 0, 1, 0]] * 100


def test_counted_barriers_join_only_their_own_warps(gpu):
    """Each pair of warps has a barrier to itself, and passes it a different number of times."""
    body = f"""{SLOT} shr.u32 %r4, %t, 6; add.u32 %r4, %r4, 1; xor.b32 %r5, %t, 32;
        mov.u32 %r6, slots; mad.lo.u32 %r5, %r5, 4, %r6; mov.u32 %r7, %t; mov.u32 %r8, 0;
    again:
        st.shared.u32 [%r3], %r7; bar.sync %r4, 64;
        ld.shared.u32 %r7, [%r5]; setp.lt.u32 %p0, %r7, 40; bar.red.popc.u32 %r9, %r4, 64, %p0;
        add.u32 %r8, %r8, 1; setp.lt.u32 %p0, %r8, %r4; @%p0 bra again;
        st.v2.u32 [%out], {{%r7, %r9}};"""
    expected = [[t if t // 64 % 2 else t ^ 32, 40 if t < 64 else 0] for t in range(256)]
    assert gpu.run(body, threads=256, words=2, before=SHARED).tolist() == expected


def test_a_producer_that_only_arrives(gpu):
    body = f"""{SLOT} mov.u32 %r4, 0; mov.u32 %r5, 0; setp.ge.u32 %p0, %t, 32; @%p0 bra produce;
    consume:
        bar.sync 1; ld.shared.u32 %r6, [%r3+128]; mad.lo.u32 %r5, %r5, 10, %r6; bar.arrive 2, 64;
        add.u32 %r4, %r4, 1; setp.lt.u32 %p0, %r4, 5; @%p0 bra consume;
        st.u32 [%out], %r5; ret;
    produce:
        add.u32 %r4, %r4, 1; st.shared.u32 [%r3], %r4; bar.arrive 1, 64; bar.sync 2, 64;
        setp.lt.u32 %p0, %r4, 5; @%p0 bra produce;"""
    assert gpu.run(body, threads=64, before=SHARED).tolist() == [12345] * 32 + [0] * 32


def test_a_warp_can_spin_on_a_later_one(gpu):
    body = """st.shared.u32 [slots], 0; bar.sync 0; setp.eq.u32 %p0, %t, 95;
        @%p0 st.release.cta.shared.u32 [slots], 7;
    wait: ld.acquire.cta.shared.u32 %r4, [slots]; setp.eq.u32 %p0, %r4, 0; @%p0 bra wait;
        st.u32 [%out], %r4;"""
    assert np.all(gpu.run(body, threads=96, before=SHARED) == 7)


@pytest.mark.parametrize("guard", ["", "@%p1"], ids=["all lanes read", "some lanes read"])
def test_slots_of_a_reduction_may_be_reused_without_a_second_barrier(gpu, guard):
    """A race that NVIDIA's timing hides. Lane `i` adds up what warp `i` puts in its slot in each round."""
    body = f"""mov.u32 %r9, %tid.x; shr.u32 %r4, %r9, 5;
        mov.u32 %r5, %laneid; setp.lt.u32 %p1, %r5, 4; and.b32 %r5, %r9, 3;
        mov.u32 %r3, slots; mad.lo.u32 %r6, %r4, 4, %r3; mad.lo.u32 %r5, %r5, 4, %r3; mov.u32 %r8, 0;
    again:
        st.shared.u32 [%r6], %r4; bar.sync 0;
        mov.u32 %r7, 0; {guard} ld.shared.u32 %r7, [%r5]; add.u32 %r8, %r8, %r7;
        add.u32 %r4, %r4, 10; setp.lt.u32 %p0, %r4, 30; @%p0 bra again;
        st.u32 [%out], %r8;"""
    lanes = [30, 33, 36, 39] + ([0] * 28 if guard else [30, 33, 36, 39] * 7)
    assert gpu.run(body, threads=128, before=SHARED).tolist() == lanes * 4


def test_warps_still_meet_when_only_one_of_their_barriers_precedes_such_a_race(gpu):
    body = """mov.u32 %r4, 0; setp.lt.u32 %p0, %t, 32; @%p0 bra first;
        st.shared.u32 [slots], 5; barrier.sync 0; ld.shared.u32 %r4, [slots]; st.shared.u32 [slots], 6;
        barrier.sync 0; bra done;
    first: barrier.sync 0; barrier.sync 0; ld.shared.u32 %r4, [slots];
    done: st.u32 [%out], %r4;"""
    assert gpu.run(body, threads=96, before=SHARED).tolist() == [6] * 32 + [5] * 64
