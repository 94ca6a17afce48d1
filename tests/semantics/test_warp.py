import numpy as np
import pytest


def mask_of(lanes):
    return sum(1 << int(lane) for lane in lanes)


def shuffle_source(mode, lane, b, c):
    """The manual's rule: the lane that is read, and whether it was in range."""
    b, clamp, segment = b & 31, c & 31, (c >> 8) & 31
    bound = (lane & segment) | (clamp & ~segment)
    source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": (lane & segment) | (b & ~segment)}[
        mode
    ]
    in_range = source >= bound if mode == "up" else source <= bound
    return (source if in_range else lane), in_range


@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_shuffles_take_five_bits_of_the_lane_and_respect_segments(gpu, mode):
    random = np.random.default_rng(1)
    controls = np.repeat([0, 31, 0x181F, 0x1800, 0x1C03, 0x100F, 7, 0xFFFF1F1F], 32)
    given = np.stack([random.integers(0, 2**32, 256), controls], axis=1).astype(np.uint32)
    body = f"""ld.v2.u32 {{%r4, %r5}}, [%in];
        shfl.sync.{mode}.b32 %r6|%p0, %t, %r4, %r5, -1;
        selp.u32 %r7, 1, 0, %p0; st.v2.u32 [%out], {{%r6, %r7}};"""
    expected = []
    for thread, (b, c) in enumerate(given.tolist()):
        source, in_range = shuffle_source(mode, thread % 32, b, c)
        expected.append([thread // 32 * 32 + source, in_range])
    assert gpu.run(body, given, words=2).tolist() == expected


def test_votes_count_only_their_members(gpu):
    given = np.array([lane % 3 == 0 or lane >= 16 for lane in range(32)], np.uint32)
    body = """ld.u32 %r4, [%in]; setp.ne.u32 %p0, %r4, 0;
        setp.lt.u32 %p1, %t, 16; selp.b32 %r5, 0xFFFF, 0xFFFF0000, %p1;
        vote.sync.ballot.b32 %r6, %p0, %r5;
        vote.sync.all.pred %p2, %p0, %r5; selp.u32 %r7, 1, 0, %p2;
        vote.sync.any.pred %p2, !%p0, %r5; selp.u32 %r8, 1, 0, %p2;
        vote.sync.uni.pred %p2, %p0, %r5; selp.u32 %r9, 1, 0, %p2;
        st.v4.u32 [%out], {%r6, %r7, %r8, %r9};"""
    low = [mask_of(range(0, 16, 3)), 0, 1, 0]
    assert gpu.run(body, given, words=4).tolist() == [low] * 16 + [[0xFFFF0000, 1, 0, 1]] * 16


def test_lanes_meet_again_after_a_divergent_loop(gpu):
    body = """mov.u32 %r4, 0;
    again: add.u32 %r4, %r4, 1; and.b32 %r5, %t, 7; setp.le.u32 %p0, %r4, %r5; @%p0 bra again;
        shfl.sync.bfly.b32 %r6, %r4, 1, 31, -1; activemask.b32 %r7;
        st.v2.u32 [%out], {%r6, %r7};"""
    assert gpu.run(body, threads=40, words=2).tolist() == [
        [(thread ^ 1) % 8 + 1, 0xFFFFFFFF if thread < 32 else 0xFF] for thread in range(40)
    ]


def test_special_registers_in_a_three_dimensional_launch(gpu):
    ptx = """.version 8.0 .target sm_80 .address_size 64
    .entry k(.param .u64 out) {
        .reg .b32 %r<16>; .reg .b64 %a; .reg .v4 .u32 %v;
        mov.u32 %r0, %ctaid.z; mov.u32 %r1, %nctaid.y; mov.u32 %r2, %ctaid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %nctaid.x; mov.u32 %r2, %ctaid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %ntid.z; mov.u32 %r2, %tid.z; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %ntid.y; mov.u32 %r2, %tid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
        ld.param.u64 %a, [out]; mad.wide.u32 %a, %r0, 16, %a;
        mov.u32 %v.x, %laneid; mov.u32 %v.y, %lanemask_lt; mov.u32 %v.z, %lanemask_ge;
        mov.u32 %v.w, %dynamic_smem_size;
        st.v4.u32 [%a], %v;
    }"""
    (out,) = gpu.launch(ptx, np.zeros((12, 70, 4), np.uint32), grid=(2, 3, 2), block=(5, 7, 2), shared=48)
    below = [(1 << (thread % 32)) - 1 for thread in range(70)]
    assert out.tolist() == [[[t % 32, below[t], 0xFFFFFFFF ^ below[t], 48] for t in range(70)]] * 12


@pytest.mark.parametrize("bits", [32, 64])
def test_match_groups_equal_values(gpu, bits):
    given = (np.arange(48, dtype=np.uint64) % 5 * (np.arange(48) < 32)).astype(np.uint64) << np.uint64(
        bits - 3
    )
    register = "%r4" if bits == 32 else "%rd4"
    body = f"""ld.b{bits} {register}, [%in]; activemask.b32 %r5;
        match.any.sync.b{bits} %r6, {register}, %r5; match.all.sync.b{bits} %r7|%p0, {register}, %r5;
        selp.u32 %r8, 1, 0, %p0; st.v4.u32 [%out], {{%r6, %r7, %r8, 0}};"""
    first_warp = [[mask_of(range(lane % 5, 32, 5)), 0, 0, 0] for lane in range(32)]
    assert gpu.run(body, given, words=4).tolist() == first_warp + [[0xFFFF, 0xFFFF, 1, 0]] * 16


@pytest.mark.parametrize(
    ("form", "combine"),
    [
        ("add.s32", np.add),
        ("min.s32", np.minimum),
        ("max.u32", np.maximum),
        ("and.b32", np.bitwise_and),
        ("or.b32", np.bitwise_or),
        ("xor.b32", np.bitwise_xor),
    ],
)
def test_redux_over_whole_and_split_warps(gpu, form, combine):
    dtype = np.int32 if form.endswith("s32") else np.uint32
    values = np.random.default_rng(2).integers(0, 2**32, 64).astype(dtype)
    groups = [np.arange(32), np.arange(32, 64, 2), np.arange(33, 64, 2)]
    members, expected = np.zeros(64, np.uint32), np.zeros(64, dtype)
    for group in groups:
        members[group], expected[group] = mask_of(group % 32), combine.reduce(values[group], dtype=dtype)
    body = f"ld.v2.u32 {{%r4, %r5}}, [%in]; redux.sync.{form} %r6, %r4, %r5; st.u32 [%out], %r6;"
    given = np.stack([values.view(np.uint32), members], axis=1)
    assert gpu.run(body, given, dtype=dtype).tolist() == expected.tolist()


def test_the_old_forms_without_a_member_mask(gpu):
    body = """setp.ge.u32 %p0, %t, 20; @%p0 ret; setp.lt.u32 %p1, %t, 4;
        shfl.idx.b32 %r4, %t, 3, 31; shfl.up.b32 %r5|%p2, %t, 1, 0; vote.ballot.b32 %r6, !%p1;
        vote.any.pred %p3, %p1; selp.u32 %r7, 1, 0, %p3; st.v4.u32 [%out], {%r4, %r5, %r6, %r7};"""
    expected = [[3, max(lane - 1, 0), 0xFFFF0, 1] for lane in range(20)]
    assert gpu.run(body, words=4, target="sm_60")[:20].tolist() == expected


def test_a_warp_elects_its_lowest_member(gpu):
    body = """setp.lt.u32 %p0, %t, 5; @%p0 ret; elect.sync %r4|%p1, 0xFFFFFFE0; selp.u32 %r5, 1, 0, %p1;
        st.v2.u32 [%out], {%r4, %r5};"""
    assert gpu.run(body, words=2, target="sm_90")[5:].tolist() == [[5, 1]] + [[5, 0]] * 26


def test_lanes_exchange_through_shared_memory_after_a_warp_barrier(gpu):
    body = """.shared .b32 slots[32]; mov.u32 %r3, slots; mad.lo.u32 %r4, %t, 4, %r3;
        and.b32 %r5, %t, 1; setp.eq.u32 %p0, %r5, 0; @%p0 bra even; st.shared.u32 [%r4], 11; bra met;
    even: st.shared.u32 [%r4], 22;
    met: bar.warp.sync -1; xor.b32 %r5, %t, 1; mad.lo.u32 %r4, %r5, 4, %r3;
        ld.shared.u32 %r6, [%r4]; st.u32 [%out], %r6;"""
    assert gpu.run(body).tolist() == [11, 22] * 16
