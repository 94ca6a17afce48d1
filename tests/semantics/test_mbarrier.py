BARRIER = ".shared .align 8 .b64 barrier; .shared .align 4 .b32 slots[128];"
START = """setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [barrier], {}; bar.sync 0;
    mov.u32 %r3, slots; mad.lo.u32 %r4, %t, 4, %r3;"""


def test_phases_order_the_warps(gpu):
    """Three times, a thread takes the value of one in another warp, waiting by state and by parity."""
    body = f"""{START.format(96)} add.u32 %r5, %t, 33; rem.u32 %r5, %r5, 96; mad.lo.u32 %r5, %r5, 4, %r3;
        mov.u32 %r6, %t; mov.u32 %r7, 0; cvta.shared.u64 %rd5, barrier;
    round:
        st.shared.u32 [%r4], %r6; mbarrier.arrive.shared.b64 %rd4, [barrier];
    written: mbarrier.test_wait.b64 %p1, [%rd5], %rd4; @!%p1 bra written;
        ld.shared.u32 %r6, [%r5]; mbarrier.arrive.b64 _, [%rd5];
    read: mbarrier.test_wait.parity.shared.b64 %p1, [barrier], 1; @!%p1 bra read;
        add.u32 %r7, %r7, 1; setp.lt.u32 %p1, %r7, 3; @%p1 bra round;
        st.u32 [%out], %r6;"""
    assert gpu.run(body, threads=96, before=BARRIER).tolist() == [(t + 99) % 96 for t in range(96)]


def test_counts_drops_and_transactions(gpu):
    def completed(parity, offset):
        return f"""mbarrier.try_wait.parity.shared.b64 %p1, [barrier], {parity};
            selp.u32 %r9, 1, 0, %p1; st.u32 [%out+{offset}], %r9;"""

    body = f"""{START.format(7)}
        mbarrier.arrive.noComplete.shared.b64 %rd4, [barrier], 2;
        mbarrier.arrive_drop.noComplete.shared.b64 %rd4, [barrier], 4;
        mbarrier.pending_count.b64 %r5, %rd4; st.u32 [%out], %r5;
        mbarrier.complete_tx.relaxed.cta.shared.b64 [barrier], 6;
        mbarrier.expect_tx.relaxed.cta.shared.b64 [barrier], 4;
        mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 12; {completed(0, 4)}
        mbarrier.complete_tx.relaxed.cta.shared.b64 [barrier], 10; {completed(0, 8)}
        cp.async.mbarrier.arrive.shared.b64 [barrier];
        mbarrier.arrive.shared.b64 _, [barrier], 2; {completed(1, 12)}
        cp.async.mbarrier.arrive.noinc.shared.b64 [barrier]; {completed(1, 16)}
        mbarrier.inval.shared.b64 [barrier];"""
    assert gpu.run(body, threads=1, words=5, before=BARRIER, target="sm_90").tolist() == [[5, 0, 1, 0, 1]]
