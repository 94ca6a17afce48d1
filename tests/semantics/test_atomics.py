import functools

import numpy as np
import pytest

from tests.support.launcher import kernel_text

THREADS = 96
DTYPES = {
    "u32": "u4",
    "s32": "i4",
    "b32": "u4",
    "u64": "u8",
    "s64": "i8",
    "b64": "u8",
    "f32": "f4",
    "f64": "f8",
}
OPERATIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
}
FORMS = [
    *(f"add.{type}" for type in ("u32", "s32", "u64", "f32", "f64")),
    *(f"{op}.{type}" for op in ("min", "max") for type in ("u32", "s32", "u64", "s64")),
    *(f"{op}.{type}" for op in ("and", "or", "xor", "exch") for type in ("b32", "b64")),
    "inc.u32",
    "dec.u32",
]
SHARED = ".shared .align 8 .b64 slots[96];"


@pytest.mark.parametrize("form", FORMS)
def test_each_operation_in_each_space(gpu, form):
    """Gives the old value and leaves the new: in global memory, shared, and shared by generic address."""
    op, type = form.split(".")
    random = np.random.default_rng(3)
    given = random.integers(-(2**63), 2**63, (THREADS, 2)).astype(DTYPES[type])
    given[:16] = random.integers(0, 4, (16, 2))
    size = given.itemsize
    old, operand, result = (f"%{'r' if size == 4 else 'rd'}{n}" for n in (4, 5, 6))
    body = f"""ld.v2.{type} {{{old}, {operand}}}, [%in];
        mov.u64 %rd8, slots; mad.wide.u32 %rd8, %t, 8, %rd8; cvta.shared.u64 %rd9, %rd8;"""
    for index, (space, address) in enumerate([(".global", "%in"), (".shared", "%rd8"), ("", "%rd9")]):
        body += f"""st{space}.{type} [{address}], {old};
            atom{space}.{form} {result}, [{address}], {operand};
            st.{type} [%out+{2 * index * size}], {result};
            ld{space}.{type} {result}, [{address}]; st.{type} [%out+{(2 * index + 1) * size}], {result};"""
    expected = np.stack([given[:, 0], OPERATIONS[op](given[:, 0], given[:, 1])] * 3, axis=1)
    assert np.array_equal(gpu.run(body, given, words=6, dtype=given.dtype, before=SHARED), expected)


def contend(gpu, body, initial):
    ptx = kernel_text(body, record=(0, 0))
    return gpu.launch(ptx, np.zeros(1), initial, grid=5, block=THREADS)[1].tolist()


@pytest.mark.parametrize(
    ("instruction", "initial"),
    [
        ("red.add.u32 [%out], 1;", np.zeros(1, "u4")),
        ("red.release.sys.global.add.f32 [%out], 1.0;", np.zeros(1, "f4")),
        ("atom.acq_rel.gpu.add.f64 %fd0, [%out], 1.0;", np.zeros(1, "f8")),
        (
            "mov.b16 %h0, 0x3C00; red.add.noftz.f16 [%out], %h0; red.add.noftz.f16 [%out+2], %h0;",
            np.zeros(2, "f2"),
        ),
        ("mov.b32 %r4, 0x3C003C00; atom.add.noftz.f16x2 %r5, [%out], %r4;", np.zeros(2, "f2")),
        (
            """again: ld.volatile.u16 %h0, [%out]; add.u16 %h1, %h0, 1; atom.cas.b16 %h1, [%out], %h0, %h1;
            setp.ne.u16 %p0, %h0, %h1; @%p0 bra again; red.add.u32 [%out], 0x10000;""",
            np.zeros(2, "u2"),
        ),
    ],
)
def test_no_update_is_lost(gpu, instruction, initial):
    assert contend(gpu, instruction, initial) == [5 * THREADS] * len(initial)


def test_a_float_sum_rounds_at_each_addition(gpu):
    step = np.float32(0.1)
    expected = functools.reduce(np.add, [step] * (5 * THREADS))
    assert expected != step * (5 * THREADS)
    assert contend(gpu, "red.add.f32 [%out], 0f3DCCCCCD;", np.zeros(1, "f4")) == [expected]


def test_global_float_addition_flushes_subnormals_and_shared_does_not(gpu):
    given = np.array([[1, 1], [0x800001, 0x80800000], [1, 0x800000], [0x800000, 1]], np.uint32)
    body = """ld.v2.f32 {%f0, %f1}, [%in]; mov.u32 %r4, slots; mad.lo.u32 %r4, %t, 4, %r4;
        st.f32 [%out], %f0; red.global.add.f32 [%out], %f1;
        st.shared.f32 [%r4], %f0; red.shared.add.f32 [%r4], %f1;
        ld.shared.f32 %f2, [%r4]; st.f32 [%out+4], %f2;"""
    expected = [[0, 2], [0, 1], [0x800000, 0x800001], [0x800000, 0x800001]]
    assert gpu.run(body, given, words=2, before=SHARED).tolist() == expected


def test_vectors_are_updated_element_by_element(gpu):
    body = "red.global.add.v4.f32 [%out], {1.0, 2.0, 3.0, 4.0};"
    ptx = kernel_text(body, record=(0, 0), target="sm_90")
    assert gpu.launch(ptx, np.zeros(1), np.zeros(4, "f4"), block=50)[1].tolist() == [50, 100, 150, 200]


@pytest.mark.parametrize("fence", ["membar.gl;", "fence.sc.sys;", "fence.acq_rel.gpu;"])
def test_the_last_block_sees_what_the_others_wrote(gpu, fence):
    body = f"""mov.u32 %r3, %ctaid.x; mad.wide.u32 %rd4, %r3, 4, %in; st.global.u32 [%rd4], %r3; {fence}
        atom.global.inc.u32 %r4, [%out], 100; setp.ne.u32 %p0, %r4, 39; @%p0 ret; {fence}
        mov.u32 %r5, 0; mov.u32 %r6, 0;
    sum: mad.wide.u32 %rd4, %r5, 4, %in; ld.global.u32 %r7, [%rd4]; add.u32 %r6, %r6, %r7;
        add.u32 %r5, %r5, 1; setp.lt.u32 %p0, %r5, 40; @%p0 bra sum; st.global.u32 [%out+4], %r6;"""
    arrays = np.zeros(40, "u4"), np.zeros(2, "u4")
    assert gpu.launch(kernel_text(body, record=(0, 0)), *arrays, grid=40, block=1)[1].tolist() == [40, 780]
