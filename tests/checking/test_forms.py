"""The default check of kernels, against compiling each of them."""

import pytest

from zluda_py.checking import compiling, forms, kernels
from zluda_py.ptx_parser import Module

HEADER = """.version 8.4
.target sm_90
.address_size 64
.extern .func elsewhere();
.extern .global .u32 foreign;
.global .u32 own;
.global .u64 to_foreign = foreign;
.func good() { ret; }
.func bad() { wgmma.fence.sync.aligned; ret; }
.func leads_to_bad() { call bad; ret; }
.func pointed_at(.param .u32 x) { barrier.cluster.arrive; ret; }
"""
KERNEL = """.entry {name}(.param .u64 {name}_param_0) {directive}
{{
    .reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .pred %p<3>;
    ld.param.u64 %rd1, [{name}_param_0]; // a comment; with a semicolon
    .loc 1 2 3
    mov.u32 %r1, %tid.x;
    setp.eq.u32 %p1, %r1, 100;
    @%p1 bra $L__BB0_1;
    {{ .reg .b32 t; add.u32 t, %r1, 1; mov.b32 %r2, t; }}
    {{ .reg .b32 t; add.u32 t, %r1, 1; mov.b32 %r3, t; }}
    ld.global.u32 %r4, [own];
    call good;
    {planted}
$L__BB0_1:
    st.global.u32 [%rd1+4], %r1;
    ret;
}}
"""
FAULTS = {
    "instruction": "wgmma.fence.sync.aligned;",
    "guarded": "@%p1 barrier.cluster.arrive;",
    "in_scope": "{ .reg .b32 t; getctarank.u64 t, %rd1; }",
    "after_label": "$L__BB0_2: mapa.u64 %rd2, %rd1, 1;",
    "after_comment": "/* add.u32 %r1, %r1, 1; // */ wgmma.fence.sync.aligned;",
    "modifier": "st.global.u31 [%rd1+4], %r1;",
    "register_type": "st.global.u32 [%rd1+4], %p1;",
    "special_register": "mov.u32 %r1, %no_such;",
    "syntax": "add.u32 %r1, , 1;",
    "undefined_function": "call elsewhere;",
    "callee": "call\nleads_to_bad;",
    "pointer": "mov.u64 %rd2, pointed_at; { .param .u32 a; proto : .callprototype _ (.param .u32 _); "
    "call %rd2, (a), proto; }",
    "undefined_variable": "ld.global.u32 %r4, [foreign];",
    "initializer": "ld.global.u64 %rd2, [to_foreign];",
}


def kernel(name, planted="", directive=""):
    return KERNEL.format(name=name, planted=planted, directive=directive)


def quickly(text):
    return list(kernels.lower_new_forms(text.encode(), Module(text)))


def thoroughly(text, arch="cpu"):
    target = compiling.target_named(arch)
    return list(compiling.compile_each(target, lambda share: None, text.encode(), Module(text)))


@pytest.mark.parametrize("arch", ["cpu", "gfx1100"])
@pytest.mark.parametrize("names", [[name for name in FAULTS if name != "syntax"], ["syntax"]], ids=len)
def test_planted_faults_are_found_with_their_causes_and_lines(arch, names):
    # Each twice, and between sound kernels that have all its other forms.
    planted = {f"{name}{copy}": FAULTS[name] for name in names for copy in (1, 2)}
    text = HEADER + kernel("first") + "".join(kernel(*each) for each in planted.items())
    text += kernel("clustered", directive=".explicitcluster") + kernel("last", "mul.lo.u32 %r1, %r1, %r2;")
    faults = quickly(text)
    assert [fault.kernel for fault in faults] == [*planted, "clustered"]
    assert faults == thoroughly(text, arch)


def test_what_passes_in_one_module_is_not_presumed_of_another():
    assert quickly(HEADER + kernel("k")) == []
    for sound, broken in [
        (".global .u32 own", ".extern .global .u32 own"),
        (".func good() { ret; }", ".extern .func good();"),
        (".address_size 64", ".address_size 32"),
    ]:
        assert [fault.kernel for fault in quickly(HEADER.replace(sound, broken) + kernel("k"))] == ["k"]


def test_repeats_are_skipped():
    text = HEADER + kernel("_Z6kernel1v") + kernel("_Z6kernel2v").replace("%r4", "%r5").replace("100", "7000")
    module = forms.ShortenedModule(text.encode())
    module.note_passed(module.new_forms("_Z6kernel1v"))
    assert module.new_forms("_Z6kernel2v") == set()
    statements = module.function("_Z6kernel2v").body.statements
    assert [each.opcode for each in statements if hasattr(each, "opcode")] == ["ld", "call"]


def test_a_wrong_name_in_a_repeat_is_the_documented_miss():
    text = HEADER + kernel("_Z6kernel1v") + kernel("_Z6kernel2v").replace("%r2", "%r99")
    assert quickly(text) == []
    assert [fault.kernel for fault in thoroughly(text)] == ["_Z6kernel2v"]
