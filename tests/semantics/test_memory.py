import numpy as np
import pytest

from tests.support.launcher import DriverError

BYTES = np.random.default_rng(4).integers(0, 256, (32, 32), np.uint8)


def test_narrow_loads_extend_by_their_type(gpu):
    body = """ld.s8 %r4, [%in+1]; ld.u8 %r5, [%in+1]; ld.global.nc.s16 %r6, [%in+2]; ld.b16 %r7, [%in+2];
        ld.s32 %rd4, [%in+4]; mov.b64 {%r8, %r9}, %rd4; mov.u32 %r10, 0x1234; st.u8 [%out+24], %r10;
        st.v4.u32 [%out], {%r4, %r5, %r6, %r7}; st.v2.u32 [%out+16], {%r8, %r9};"""
    word = BYTES.view("i4")[:, 1]
    columns = [
        BYTES.view("i1")[:, 1],
        BYTES[:, 1],
        BYTES.view("i2")[:, 1],
        BYTES.view("u2")[:, 1],
        word,
        word >> 31,
    ]
    assert np.array_equal(gpu.run(body, BYTES, words=8, dtype="i4").T, [*columns, [0x34] * 32, [0] * 32])


def test_vectors_pass_through_every_space(gpu):
    before = ".shared .align 16 .b8 fixed[1024]; .extern .shared .align 16 .b8 dynamic[];"
    body = """.local .align 16 .b8 stack[64]; .reg .b128 %q;
        ld.global.v4.u64 {%rd4, %rd5, %rd6, %rd7}, [%in];
        mov.u32 %r4, fixed; mad.lo.u32 %r4, %t, 32, %r4; mov.u32 %r5, dynamic; mad.lo.u32 %r5, %t, 16, %r5;
        and.b32 %r6, %t, 3; mov.u64 %rd8, stack; mad.wide.u32 %rd8, %r6, 16, %rd8;
        st.shared.v2.u64 [%r4], {%rd4, %rd5}; st.shared.v2.u64 [%r5], {%rd6, %rd7};
        ld.shared.b128 %q, [%r4]; st.local.b128 [%rd8], %q;
        ld.local.v4.f32 {%f0, %f1, %f2, %f3}, [%rd8]; st.v4.f32 [%out], {%f0, %f1, %f2, %f3};
        ld.volatile.shared.v4.u16 {%h0, %h1, %h2, %h3}, [%r5]; st.v4.u16 [%out+16], {%h0, %h1, %h2, %h3};
        ld.shared.v4.u8 {%h0, %h1, %h2, %h3}, [%r5+8]; st.v4.u8 [%out+24], {%h0, %h1, %h2, %h3};
        ld.shared.u32 %r7, [%r5+12]; st.u32 [%out+28], %r7;"""
    out = gpu.run(body, BYTES, words=32, dtype=np.uint8, before=before, shared=512, target="sm_100")
    assert np.array_equal(out, BYTES)


def test_a_generic_address_knows_its_space(gpu):
    body = """.local .b32 mine; .shared .b32 ours;
        cvta.local.u64 %rd4, mine; cvta.shared.u64 %rd5, ours;
        rem.u32 %r4, %t, 3; setp.eq.u32 %p0, %r4, 0; setp.eq.u32 %p1, %r4, 1;
        selp.u64 %rd6, %rd5, %in, %p1; selp.u64 %rd6, %rd4, %rd6, %p0;
        isspacep.local %p2, %rd6; isspacep.shared %p3, %rd6; isspacep.global %p4, %rd6;
        selp.u32 %r5, 1, 0, %p2; selp.u32 %r6, 1, 0, %p3; selp.u32 %r7, 1, 0, %p4;
        st.u32 [%rd6], %r4; @%p0 ld.local.u32 %r8, [mine]; @!%p0 ld.u32 %r8, [%rd6];
        st.v4.u32 [%out], {%r5, %r6, %r7, %r8};"""
    assert gpu.run(body, threads=30, words=4).tolist() == [[1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 1, 2]] * 10


def test_a_struct_parameter_read_at_a_computed_offset(gpu):
    ptx = """.version 8.0 .target sm_80 .address_size 64
    .entry k(.param .u8 tag, .param .align 8 .b8 table[24], .param .u64 out) {
        .reg .b32 %r<4>; .reg .b64 %rd<4>;
        mov.u32 %r0, %tid.x; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r0, 4, %rd0;
        ld.param.u32 %r1, [%rd0]; cvta.param.u64 %rd0, %rd0; ld.u32 %r2, [%rd0]; ld.param.u8 %r3, [tag];
        mad.lo.u32 %r1, %r1, %r2, %r3;
        ld.param.u64 %rd1, [out]; mad.wide.u32 %rd1, %r0, 4, %rd1; st.u32 [%rd1], %r1;
    }"""
    table = np.void(np.arange(2, 8, dtype=np.uint32).tobytes())
    (out,) = gpu.launch(ptx, np.uint8(200), table, np.zeros(6, np.uint32), block=6)
    assert out.tolist() == [200 + n * n for n in range(2, 8)]


def test_initializers_and_static_variables(gpu):
    before = """.const .u16 grid[2][3] = {{1, 2}, {4, 5, 6}}; .global .f32 numbers[] = {1.5, 0f40000000};
        .global .u64 pointers[2] = {generic(numbers)+4, grid};"""
    body = """.global .u32 counter = 40;
        ld.const.u16 %r4, [grid+4]; ld.const.u16 %r5, grid[4]; ld.global.u64 %rd4, [pointers];
        ld.u32 %r6, [%rd4];
        atom.global.add.u32 %r7, [counter], 1; st.v4.u32 [%out], {%r4, %r5, %r6, %r7};"""
    assert gpu.run(body, threads=1, words=4, before=before).tolist() == [[0, 5, 0x40000000, 40]]


def test_an_asynchronous_copy_fills_the_rest_with_zeros(gpu):
    body = """.shared .align 16 .b8 tile[512]; mov.u32 %r4, tile; mad.lo.u32 %r4, %t, 16, %r4;
        st.shared.v4.u32 [%r4], {-1, -1, -1, -1}; min.u32 %r5, %t, 16;
        cp.async.cg.shared.global [%r4], [%in], 16, %r5; cp.async.commit_group; cp.async.wait_group 0;
        ld.shared.v2.u64 {%rd4, %rd5}, [%r4]; st.v2.u64 [%out], {%rd4, %rd5};
        setp.gt.u32 %p0, %t, 20; cp.async.ca.shared.global [%r4], [%in+16], 8, %p0; cp.async.wait_all;
        ld.shared.u64 %rd4, [%r4]; st.u64 [%out+16], %rd4;"""
    threads, columns = np.ogrid[:32, :32]
    kept = np.where(columns < 16, columns < threads, (columns < 24) & (threads <= 20))
    assert np.array_equal(gpu.run(body, BYTES, words=32, dtype=np.uint8), BYTES * kept)


def test_alloca_gives_aligned_room_until_the_stack_is_restored(gpu):
    body = """mov.u32 %r4, 0; mov.u32 %r6, 0; cvt.u64.u32 %rd4, %t; mad.lo.u64 %rd4, %rd4, 4, 2000;
        alloca.u64 %rd7, 4; st.local.u32 [%rd7], %t;
    again:
        stacksave.u64 %rd5; alloca.u64 %rd6, %rd4, 64; st.local.u32 [%rd6+1996], %r4;
        cvta.local.u64 %rd6, %rd6; ld.u32 %r5, [%rd6+1996]; add.u32 %r6, %r6, %r5; stackrestore.u64 %rd5;
        add.u32 %r4, %r4, 1; setp.lt.u32 %p0, %r4, 100; @%p0 bra again;
        ld.local.u32 %r7, [%rd7]; cvt.u32.u64 %r8, %rd6; and.b32 %r8, %r8, 63;
        st.v4.u32 [%out], {%r6, %r7, %r8, 0};"""
    assert gpu.run(body, words=4).tolist() == [[4950, thread, 0, 0] for thread in range(32)]


def test_a_trap_fails_the_launch(gpu):
    with pytest.raises(DriverError, match="LAUNCH_FAILED"):
        gpu.run("setp.eq.u32 %p0, %t, 40; @%p0 trap; bar.sync 0;", threads=64)


def test_a_breakpoint_fails_the_launch(gpu):
    with pytest.raises(DriverError, match="LAUNCH_FAILED"):
        gpu.run("brkpt;")


def test_hints_change_no_result(gpu):
    body = """prefetch.global.L2 [%in]; prefetchu.L1 [%in]; pmevent 1; nanosleep.u32 10;
        and.b64 %rd5, %in, -128; applypriority.global.L2::evict_normal [%rd5], 128;
        griddepcontrol.wait; griddepcontrol.launch_dependents; setmaxnreg.dec.sync.aligned.u32 40;
        createpolicy.fractional.L2::evict_first.b64 %rd4, 0.5;
        ld.global.L1::evict_last.L2::cache_hint.L2::128B.u32 %r4, [%in], %rd4;
        ld.param.u64 %rd6, [in]; ldu.global.u32 %r5, [%rd6];
        st.global.cs.L2::cache_hint.v2.u32 [%out], {%r4, %r5}, %rd4;
        bar.sync 0; discard.global.L2 [%rd5], 128;"""
    words = np.arange(100, 228, dtype=np.uint32)
    assert gpu.run(body, words, words=2, target="sm_90a").tolist() == [[word, 100] for word in words.tolist()]
