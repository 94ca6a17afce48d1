"""Kinds of fault that users of other translation layers have reported, in whole kernels."""

import numpy as np
import pytest

from tests.support.launcher import kernel_text


def as_integers(rows):
    return [int.from_bytes(row.tobytes(), "little") for row in rows]


@pytest.mark.parametrize(("bits", "r"), [(32, "%r1"), (64, "%rd1")])
def test_carry_chains_belong_to_each_thread_and_cross_branches(gpu, bits, r):
    random, size = np.random.default_rng(6), bits // 8
    given = random.choice(np.array([0, 1, -1, -2, 1 << 31, 0x1234567]).astype(f"u{size}"), (128, 4))
    a, b, c, d, w, x, y, z = (f"{r}{n}" for n in range(8))
    body = f"""ld.v2.u{bits} {{{a}, {b}}}, [%in]; ld.v2.u{bits} {{{c}, {d}}}, [%in+{2 * size}];
        mul.lo.u{bits} {w}, {a}, {c}; mul.hi.u{bits} {x}, {a}, {c};
        mad.lo.cc.u{bits} {x}, {a}, {d}, {x}; madc.hi.u{bits} {y}, {a}, {d}, 0;
        mad.lo.cc.u{bits} {x}, {b}, {c}, {x};
        and.b32 %r4, %t, 1; setp.eq.u32 %p0, %r4, 0; @%p0 bra even;
        madc.hi.cc.u{bits} {y}, {b}, {c}, {y};
    even: @%p0 madc.hi.cc.u{bits} {y}, {b}, {c}, {y}; addc.u{bits} {z}, 0, 0;
        mad.lo.cc.u{bits} {y}, {b}, {d}, {y}; madc.hi.u{bits} {z}, {b}, {d}, {z};
        st.v2.u{bits} [%out], {{{w}, {x}}}; st.v2.u{bits} [%out+{2 * size}], {{{y}, {z}}};
        sub.cc.u{bits} {w}, {a}, {c}; subc.cc.u{bits} {x}, {b}, {d}; subc.u{bits} {y}, 0, 0;
        st.v2.u{bits} [%out+{4 * size}], {{{w}, {x}}}; st.v2.u{bits} [%out+{6 * size}], {{{y}, {y}}};"""
    out = gpu.run(body, given, words=8, dtype=given.dtype)
    pairs = list(zip(as_integers(given[:, :2]), as_integers(given[:, 2:]), strict=True))
    assert as_integers(out[:, :4]) == [left * right for left, right in pairs]
    assert as_integers(out[:, 4:]) == [(left - right) % 2 ** (4 * bits) for left, right in pairs]


def test_floats_saturate_to_integers_with_or_without_sat(gpu):
    given = np.array([0.5, 1.5, -0.5, 3e9, -3e9, np.nan, 1e-45], np.float32)
    body = """ld.f32 %f0, [%in]; cvt.rni.sat.s32.f32 %r4, %f0; cvt.rni.s32.f32 %r5, %f0;
        cvt.rpi.u8.f32 %r6, %f0; cvt.rmi.s16.f32 %r7, %f0; st.v4.u32 [%out], {%r4, %r5, %r6, %r7};"""
    nearest = [0, 2, 0, 2**31 - 1, -(2**31), 0, 0]
    expected = [nearest, nearest, [1, 2, 0, 255, 0, 0, 1], [0, 1, -1, 32767, -32768, 0, 0]]
    assert gpu.run(body, given, words=4, dtype=np.int32).T.tolist() == expected


def test_one_kernel_divides_in_every_mode(gpu):
    given = np.array([[2, 3], [-2, 3], [2.0**-126, 3], [3e38, 0.5]], np.float32)
    body = "ld.v2.f32 {%f0, %f1}, [%in];" + "".join(
        f"div.{mode}.f32 %f2, %f0, %f1; st.f32 [%out+{4 * index}], %f2;"
        for index, mode in enumerate(["rn", "rz", "rm", "rp", "rn.ftz"])
    )
    assert gpu.run(body, given, words=5).tolist() == [
        [0x3F2AAAAB, 0x3F2AAAAA, 0x3F2AAAAA, 0x3F2AAAAB, 0x3F2AAAAB],
        [0xBF2AAAAB, 0xBF2AAAAA, 0xBF2AAAAB, 0xBF2AAAAA, 0xBF2AAAAB],
        [0x002AAAAB, 0x002AAAAA, 0x002AAAAA, 0x002AAAAB, 0],
        [0x7F800000, 0x7F7FFFFF, 0x7F7FFFFF, 0x7F800000, 0x7F800000],
    ]


def test_halves_saturate_order_zeros_and_round_once(gpu):
    """13 * 237 = 3081 is a tie between two halves, which only the tiny addend breaks."""
    given = np.array([[np.nan, 2, 0, 0], [-0.0, 0, 0, 0], [13, 237, 2.0**-24, 0]], np.float16)
    body = """ld.v4.b16 {%h0, %h1, %h2, %h3}, [%in]; add.sat.f16 %h4, %h0, %h1; min.f16 %h5, %h0, %h1;
        max.f16 %h6, %h0, %h1; fma.rn.sat.f16 %h7, %h0, %h1, %h2; fma.rn.f16 %h8, %h5, %h6, %h2;
        st.v4.b16 [%out], {%h4, %h5, %h6, %h7}; st.b16 [%out+8], %h8;"""
    expected = np.array([[0, 2, 2, 0, 4], [0, -0.0, 0, 0, 0], [1, 13, 237, 1, 3082]], np.float16)
    assert np.array_equal(gpu.run(body, given, words=8, dtype=np.uint16)[:, :5], expected.view(np.uint16))


def test_debug_directives_braces_and_pointer_attributes_change_nothing(gpu):
    body = """.reg .b32 first, second; .loc 1 4 0
    $L__start: mov.pred %p0, 5; setp.ne.u32 %p1, %t, 1; mov.u32 first, 9; mov.u32 second, 8;
        @%p1 ld.global.b32 { first }, [ %in + 0 ];
        .loc 1 6 2, function_name $L__inlined, inlined_at 1 4 0
        @!%p0 mov.u32 second, 0; st.global.v2.b32 [ %out + 0 ], { first, 3 };
        st.global.b32 [%out+8], { second };"""
    ptx = kernel_text(body, record=(4, 16)).replace(".u64 in", ".u64 .ptr .global .align 16 in")
    ptx = ptx.replace(".u64 out", ".u64 .ptr.align 1 out")
    ptx += '.file 1 "a.cu"\n.section .debug_str {\n$L__inlined:\n.b8 102,0\n}\n.section .debug_loc { }'
    _, out = gpu.launch(ptx, np.array([20, 21], np.uint32), np.zeros((2, 4), np.uint32), block=2)
    assert out.tolist() == [[20, 3, 8, 0], [9, 3, 8, 0]]


def test_a_vector_of_parameters_is_read_in_several_blocks(gpu):
    ptx = """.version 8.7\n.target sm_86\n.address_size 64
    .entry k(.param .align 8 .b8 pair[8], .param .u64 out) {
        .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %out;
        ld.param.v2.u32 {%r1, %r2}, [pair]; ld.param.u64 %out, [out];
        mov.u32 %r0, %tid.x; setp.eq.u32 %p, %r0, 0; @%p bra first;
        st.u32 [%out+4], %r2; ret;
    first:
        add.u32 %r3, %r1, %r2; st.u32 [%out], %r3; ret;
    }"""
    (out,) = gpu.launch(ptx, np.uint64(5 << 32 | 3), np.zeros(2, np.uint32), block=2)
    assert out.tolist() == [8, 5]
