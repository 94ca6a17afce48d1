import pytest

from tests.support.launcher import DriverError, kernel_text
from zluda_py.errors import UnsupportedPtx
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

SUM_DOWN = """.func (.reg .b32 total) sum_down(.reg .b32 n) {
    .reg .pred last, odd; .reg .b32 rest;
    mov.b32 total, 0; setp.eq.u32 last, n, 0; @last ret;
    and.b32 rest, n, 1; setp.ne.u32 odd, rest, 0; sub.u32 rest, n, 1;
    call (total), sum_down, (rest);
    @odd add.u32 total, total, n;
}"""


def test_registers_and_predicates_survive_recursion(gpu):
    out = gpu.run("call (%r4), sum_down, (%t); st.u32 [%out], %r4;", threads=64, before=SUM_DOWN)
    assert out.tolist() == [sum(range(1, thread + 1, 2)) for thread in range(64)]


def test_endless_recursion_fails_the_launch(gpu):
    with pytest.raises(DriverError, match="HARDWARE_STACK_ERROR"):
        gpu.run("call (%r4), sum_down, (-1); st.u32 [%out], %r4;", before=SUM_DOWN)


def test_caller_and_callee_may_cut_a_parameter_differently(gpu):
    before = """.func (.param .align 4 .b8 result[8]) swap(.param .align 8 .b8 given[8]) {
        .reg .b16 %h<3>; .reg .b32 word;
        ld.param.b32 word, [given]; ld.param.u8 %h0, [given+5]; ld.param.b16 %h1, [given+6];
        st.param.v2.b16 [result], {%h1, %h0}; st.param.b32 [result+4], word;
    }"""
    body = """{ .param .align 8 .b8 a[8]; .param .align 8 .b8 r[8];
        st.param.b64 [a], 0x8877665544332211; call (r), swap, (a); ld.param.b64 %rd4, [r]; }
        st.u64 [%out], %rd4;"""
    assert gpu.run(body, threads=1, dtype="u8", before=before).tolist() == [0x4433221100668877]


def test_a_pointer_to_no_function_fails_the_launch(gpu):
    with pytest.raises(DriverError, match="INVALID_PC"):
        gpu.run("shape: .callprototype _ (); mov.u64 %rd4, 8; call %rd4, shape;")


def test_indexed_branches(gpu):
    body = """table: .branchtargets zero, one, two, one, zero;
        rem.u32 %r4, %t, 5; mov.u32 %r5, 0; brx.idx %r4, table;
        two: add.u32 %r5, %r5, 1; one: add.u32 %r5, %r5, 1; zero: st.u32 [%out], %r5;"""
    assert gpu.run(body, threads=35).tolist() == [0, 1, 2, 1, 0] * 7


def doubling_calls(levels):
    """Each level calls the one below it twice."""
    text = ".func (.reg .b32 y) f0(.reg .b32 x) { mad.lo.u32 y, x, x, 1; }"
    for level in range(1, levels + 1):
        calls = f"call (y), f{level - 1}, (x); call (y), f{level - 1}, (y);"
        text += f"\n.func (.reg .b32 y) f{level}(.reg .b32 x) {{ {calls} }}"
    return {"body": f"call (%r4), f{levels}, (%t); st.u32 [%out], %r4;", "before": text}


def test_inlining_cannot_grow_a_kernel_without_limit():
    kernel = lower(Module(kernel_text(**doubling_calls(18))), "k")
    assert sum(1 for _ in kernel.nodes()) < 20_000


def test_a_shared_subroutine_returns_to_each_caller(gpu):
    expected = list(range(32))
    for _ in range(2**11):
        expected = [(x * x + 1) % 2**32 for x in expected]
    assert gpu.run(**doubling_calls(11)).tolist() == expected


def call_chain(depth):
    text = ".func (.reg .b32 y) f0(.reg .b32 x) { mov.b32 y, x; }"
    for level in range(1, depth + 1):
        text += (
            f"\n.func (.reg .b32 y) f{level}(.reg .b32 x) {{ call (y), f{level - 1}, (x); add.u32 y, y, x; }}"
        )
    return {"body": f"call (%r4), f{depth}, (%t); st.u32 [%out], %r4;", "before": text}


def test_a_long_chain_of_calls(gpu):
    assert gpu.run(**call_chain(300)).tolist() == [301 * thread for thread in range(32)]


def test_nesting_without_end_is_refused_by_name():
    with pytest.raises(UnsupportedPtx, match="nest too deeply"):
        lower(Module(kernel_text("{" * 11_000 + "}" * 11_000)), "k")
