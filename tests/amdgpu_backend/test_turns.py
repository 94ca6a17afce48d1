"""Which kernels pay for taking turns. tests/semantics/test_paired_warps.py runs those that need it."""

import pytest

from tests.support.launcher import kernel_text
from zluda_py.amdgpu_backend.turns.need import find_need
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

BEFORE = """.shared .align 4 .b32 slots[64]; .global .b8 format[2] = {10, 0};
    .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);"""
FLAG = "ld.param.u64 %rd1, [in];"
SPIN = "wait: ld.volatile.global.u32 %r4, [%rd1]; setp.eq.u32 %p1, %r4, 0; @%p1 bra wait;"
NONE, WAVE64, ALL = (False, False), (False, True), (True, True)

CASES = {
    "an early exit": (NONE, "setp.gt.u32 %p0, %t, 40; @%p0 ret; bar.sync 0; st.u32 [%out], 1;"),
    "a result stored by those that leave": (
        NONE,
        "setp.gt.u32 %p0, %t, 40; @%p0 bra end; bar.sync 0; end: st.global.u32 [%out], 1;",
    ),
    "shared memory stored by those that leave": (
        WAVE64,
        "setp.gt.u32 %p0, %t, 40; @%p0 bra end; bar.sync 0; ret; end: st.shared.u32 [slots], 1;",
    ),
    "a loop of barriers around a divergent loop": (
        NONE,
        f"""{FLAG} ld.global.u32 %r4, [%rd1];
        outer: mov.u32 %r5, %t;
        inner: st.shared.u32 [slots], %r5; add.u32 %r5, %r5, 32; setp.lt.u32 %p0, %r5, 99; @%p0 bra inner;
            bar.sync 0; sub.u32 %r4, %r4, 1; setp.gt.s32 %p0, %r4, 0; @%p0 bra outer;
            bar.sync 0;""",
    ),
    "a barrier that a vote decides": (
        WAVE64,
        "setp.eq.u32 %p0, %t, 3; vote.sync.any.pred %p0, %p0, -1; @%p0 bar.sync 0; bar.sync 0;",
    ),
    "an atomic that retries": (NONE, "atom.global.add.noftz.f16 %h0, [%in], %h1; st.global.u16 [%out], %h0;"),
    "printf": (
        NONE,
        """setp.eq.u32 %p0, %t, 3; @%p0 bra end; cvta.global.u64 %rd1, format;
        { .param .b64 a; .param .b64 b; .param .b32 c; st.param.b64 [a], %rd1; st.param.b64 [b], 0;
          call (c), vprintf, (a, b); }
        end: bar.sync 0; st.global.u32 [%out], 1;""",
    ),
    "a whole wave that spins": (NONE, f"{FLAG} {SPIN} st.global.u32 [%out], 1;"),
    "the grid's barrier": (
        NONE,
        f"""{FLAG} bar.sync 0; setp.ne.u32 %p0, %t, 0; @%p0 bra end; red.global.add.u32 [%rd1], 1; {SPIN}
        end: bar.sync 0; st.global.u32 [%out], 1;""",
    ),
    "threads that each wait for a flag": (WAVE64, f"mov.u64 %rd1, %in; {SPIN} st.global.u32 [%out], 1;"),
    "a lock": (
        ALL,
        """spin: atom.global.exch.b32 %r4, [%in], 1; setp.ne.u32 %p0, %r4, 0; @%p0 bra spin;
        st.volatile.global.u32 [%in], 0;""",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_kernels_that_need_it_take_turns(case):
    expected, body = CASES[case]
    kernel = lower(Module(kernel_text(body, before=BEFORE)), "k")
    assert tuple(bool(find_need(kernel, pairs_warps)) for pairs_warps in (False, True)) == expected


@pytest.mark.parametrize(
    ("test", "block", "is_needed"),
    [
        ("setp.lt.u32 %p0, %r2, 128;", (256, 1, 1), False),
        ("setp.gt.u32 %p0, %r2, 63;", (100, 1, 1), False),
        ("setp.gt.u32 %p0, %r2, 64;", (256, 1, 1), True),
        ("setp.lt.u32 %p0, %r2, 64;", (96, 2, 1), True),
        ("setp.lt.u32 %p0, %r2, 64;", None, True),
        ("shr.u32 %r4, %r2, 6; setp.eq.u32 %p0, %r4, 1;", (256, 1, 1), False),
        ("shr.u32 %r4, %r2, 5; setp.eq.u32 %p0, %r4, 1;", (256, 1, 1), True),
        ("mov.u32 %r4, %tid.y; setp.eq.u32 %p0, %r4, 1;", (64, 4, 1), False),
        ("mov.u32 %r4, %tid.y; setp.eq.u32 %p0, %r4, 1;", (32, 4, 1), True),
    ],
)
def test_roles_that_go_to_whole_waves_need_no_turns(test, block, is_needed):
    kernel = lower(Module(kernel_text(f"{test} @%p0 bar.sync 0; bar.sync 0;")), "k", block=block)
    assert bool(find_need(kernel, pairs_warps=True)) == is_needed
