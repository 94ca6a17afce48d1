"""What we call invalid, ptxas rejects too; what we call unsupported, it accepts."""

import subprocess

import pytest

from tests.support.launcher import kernel_text
from tests.support.toolchain import cuda_tool
from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.lowering import check_module, lower
from zluda_py.ptx_parser import Module

BEFORE = ".func takes_word(.param .b32 x) { } .extern .func elsewhere(); .shared .b32 ours;"


def ptxas_accepts(text, target, folder, options=("-c",)):
    (folder / "k.ptx").write_text(text)
    command = [cuda_tool("ptxas"), *options, f"-arch={target}", folder / "k.ptx", "-o", folder / "k.o"]
    return subprocess.run(command, capture_output=True).returncode == 0


def line_of(text, statement):
    return text[: text.index(statement)].count("\n") + 1


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("addd.u32 %r1, %r2, %r3;", "unknown instruction 'addd'; did you mean 'add"),
        ("add.wide.u32 %r1, %r2, %r3;", "'add' has no modifier .wide"),
        ("add.sat.u32 %r1, %r2, %r3;", "'add.sat.u32' is not a form of 'add'"),
        ("add.u32 %r1, %r2;", "does not take 2 operands"),
        ("add.u32 %r1, %r2, %r64;", "'%r64' is not declared"),
        ("add.u32 %r1, %r2, %rd3;", "'%rd3' is a .b64 register, not a .u32"),
        ("add.u32 7, %r2, %r3;", "the destination must be a register"),
        ("@%r1 ret;", "'%r1' is a .b32 register, not a .pred"),
        ("bra nowhere;", "there is no label 'nowhere'"),
        ("twice: twice:", "'twice' is declared twice"),
        ("ld.u32 %r1, %rd1;", "expected an address"),
        ("ld.global.u32 %r1, [ours];", "'ours' is in the .shared space"),
        ("ld.v2.u32 {%r1, %r2, %r3}, [%in];", "expected 2 destination registers, but found 3"),
        ("st.param.u64 [in], %rd1;", "parameters cannot be written"),
        ("call missing;", "there is no function 'missing'"),
        ("call takes_word, (%rd1);", "does not match the parameters"),
        ("mov.u32 %r1, %tid;", "needs one of .x"),
        (".local .pred odd;", "must be a register"),
        (".reg .b32 one = 1;", "is .reg, and takes no initializer"),
        (".local .b32 open[];", "'open' needs a size"),
        (".reg .b32 %r7;", "'%r7' is declared twice"),
        ("mov.f32 %f1, 1;", "an integer constant cannot have the type .f32"),
        ("mov.u32 %r1, 1.0;", "a floating-point constant cannot have the type .u32"),
        ("add.u32 %r1, %f1, 1;", "'%f1' is a .f32 register, not a .u32"),
        ("ld.f32 %fd1, [%in];", "'%fd1' is a .f64 register, not a .f32"),
        ("ld.global.u32 %r1, [%r1];", "too narrow for a global address"),
        ("ld.u64 %rd1, [in];", "'in' is in the .param space"),
        ("cvta.global.u64 %rd1, ours;", "'ours' is in the .shared space"),
        ("mov.u64 %rd1, ours.y;", "has no part .y"),
        ("mov.v4.u32 {%r1, %r2}, {%r1, %r2};", "expected 4 values"),
        ("st.v2.u32 [%out], {%r1, _};", "only a store of 256 bits"),
        ("alloca.u64 %rd1, 16, 3;", "a power of two"),
        ("exit.uni;", "'exit.uni' is not a form of 'exit'"),
        ("call takes_word, (%p1);", "does not match the parameters"),
        ("call %rd1, nothing;", "'nothing' is not declared"),
        ("shape: .callprototype _ (.param .b32 _); call %rd1, shape;", "does not match the parameters"),
    ],
)
def test_invalid_statements(statement, cause, tmp_path):
    text = kernel_text(statement, before=BEFORE)
    assert not ptxas_accepts(text, "sm_86", tmp_path)
    for attempt in (check_module, lambda module: lower(module, "k")):
        with pytest.raises(InvalidPtx, match=cause) as raised:
            attempt(Module(text))
        assert raised.value.position.line == line_of(text, statement)


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        (".global .u32 a[2][] = {{1}, {2}};", "'a' needs a size"),
        (".global .u32 a[2] = {1, 2, 3};", "does not fit its shape"),
        (".global .f32 a = 1;", "an integer constant cannot"),
        (".global .u64 a = ours;", "the address of the .shared variable 'ours' is not constant"),
        (".global .u16 a = takes_word;", "an address cannot have the type .u16"),
        (".extern .global .u32 a = 1;", "is .extern, and takes no initializer"),
        (".func f() { .global .u64 a = nothing; }", "'nothing' is not declared"),
        (".func f(.param .b8 a[], .param .b32 b) { }", "'a' needs a size"),
        (".func f(.reg .pred p) { .reg .b8 c; call f, (c); }", "does not match the parameters"),
        (".entry e(.reg .b32 a) { }", "must be a single .param variable"),
        (".entry e(.param .b32 a, .param .b32 a) { }", "'a' is declared twice"),
        (".entry e() .maxntid 0 { }", "one to three sizes above zero"),
    ],
)
def test_invalid_declarations(declaration, cause, tmp_path):
    text = kernel_text("", before=f"{BEFORE}\n{declaration}")
    assert not ptxas_accepts(text, "sm_86", tmp_path)
    with pytest.raises(InvalidPtx, match=cause) as raised:
        check_module(Module(text))
    assert raised.value.position.line == line_of(text, declaration)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("wgmma.fence.sync.aligned;", "'wgmma.fence.sync.aligned' is not supported"),
        ("barrier.cluster.arrive;", r"\(clusters\)"),
        ("cp.async.bulk.commit_group;", r"\(bulk copies\)"),
        ("{ .reg .b128 q; atom.exch.b128 q, [%in], q; }", "128-bit atomics"),
        ("call elsewhere;", "'elsewhere' is not defined in this module"),
    ],
)
def test_what_is_unsupported_fails_only_its_own_kernel(statement, cause, tmp_path):
    text = kernel_text(statement, before=f"{BEFORE} .entry other() {{ }}", target="sm_90a")
    assert ptxas_accepts(text, "sm_90a", tmp_path)
    module = Module(text)
    check_module(module)
    lower(module, "other")
    with pytest.raises(UnsupportedPtx, match=cause) as raised:
        lower(module, "k")
    assert raised.value.position.line == line_of(text, statement)
