"""Each kernel's denormal mode, and the short ways to round. The sweeps cover single instructions."""

import os
from random import Random

import numpy as np
import pytest

from sweep_tests import inputs, sampled
from sweep_tests.forms import Form
from tests.amdgpu_backend.assembly import assembly, flushes_subnormals, mnemonics, on_operands
from tests.cpu_backend.test_subnormals import TRIPLES, random_code
from tests.support.launcher import Launcher

FLUSHING = "mul.ftz.f32 %a, %a, %b;"
ONE, HUGE, TINY, SIGN = 0x3F800000, 0x7E800000, 0x00400000, 0x80000000
HALF_LIKE_A = "and.b32 %b, %a, 0x80000000; or.b32 %b, %b, 0x3f000000;"
ROUND = f"{HALF_LIKE_A} add.rz.ftz.f32 %d, %a, %b; cvt.rzi.f32.f32 %d, %d;"
EXP_STEP = "cvt.ftz.sat.f32.f32 %a, %a; fma.rm.ftz.f32 %d, %a, 0f437C0000, 0f4B400001;"


@pytest.mark.parametrize(
    ("lines", "flushes"),
    [
        ("tanh.approx.f32 %d, %a;", True),
        ("cvt.rn.f16.f32 %h0, %a; cvt.f32.f16 %d, %h0;", True),
        ("atom.global.add.f32 %d, [%in], %a;", True),
        ("add.rz.ftz.f32 %d, %a, 0f3F800000;", True),
        (ROUND, True),
        (EXP_STEP, True),
        ("add.f32 %d, %a, %c;", False),
        ("mul.f32 %d, %a, %a;", False),
        ("setp.gt.f32 %p0, %c, 0f00000000; selp.b32 %d, %a, %b, %p0;", False),
        ("add.rp.ftz.f32 %d, %a, %c;", False),
        (".shared .f32 sum; atom.shared.add.f32 %d, [sum], %a;", False),
    ],
)
def test_a_kernel_flushes_unless_an_operation_could_tell(lines, flushes):
    assert flushes_subnormals(assembly(FLUSHING + lines, "gfx1100")) == flushes


@pytest.mark.parametrize("lines", [ROUND, EXP_STEP])
def test_the_roundings_of_libdevice_are_short(lines):
    assert (mnemonics(assembly(lines, "gfx1100")) - mnemonics(assembly("", "gfx1100"))).total() <= 10


# With %a subnormal, %b huge and %c zero. In each, LLVM could lose a flush, a limit or the sign of a zero.
CHOSEN = "setp.eq.u32 %p0, %c, 0; selp.b32 %d, {}, %b, %p0;".format
PITFALLS = {
    "mul.ftz.f32 %d, %a, 0f3F800000;": 0,
    "mul.ftz.f32 %d, %a, 0fBF800000;": SIGN,
    "sub.ftz.f32 %d, %a, 0f00000000;": 0,
    "fma.rn.ftz.f32 %d, %a, 0f3F800000, 0f80000000;": 0,
    "sub.ftz.f32 %d, 0f00000000, %c; mul.ftz.f32 %d, %d, %b;": 0,
    "setp.gt.ftz.f32 %p0, %a, 0fBF800000; selp.f32 %d, %a, 0fBF800000, %p0;": TINY,
    "neg.ftz.f32 %d, %c; setp.lt.ftz.f32 %p0, %d, 0f00000000; selp.f32 %d, %d, 0f00000000, %p0;": 0,
    "not.b32 %d, %c; cvt.rn.f32.s16 %d, %d; cvt.rzi.u32.f32 %d, %d;": 0,
    "mov.u32 %d, %nctaid.x; cvt.rn.f64.u32 %fd0, %d; mul.f64 %fd0, %fd0, 2.5; cvt.rni.s32.f64 %d, %fd0;": 2,
    "max.ftz.f32 %d, %a, %a;": 0,
    "min.ftz.f32 %d, %a, 0f7FC00000;": 0,
    "neg.ftz.f32 %d, %a;": SIGN,
    "cvt.ftz.f64.f32 %fd0, %a; mov.b64 {%r4, %d}, %fd0;": 0,
    "rcp.approx.ftz.f32 %d, 0f7F000000;": 0,
    f"{CHOSEN(ONE)} mul.ftz.f32 %d, %d, %a;": 0,
    f"{CHOSEN(TINY)} fma.rn.ftz.f32 %d, %d, 0f7E800000, 0f00000000;": 0,
    f"{CHOSEN(0x00800000)} fma.rn.ftz.f32 %d, %d, 0f3F000000, 0f00000000;": 0,
    f"{CHOSEN(HUGE)} cvt.rzi.s32.f32 %d, %d;": 0x7FFFFFFF,
    f"setp.eq.u32 %p0, %b, {HUGE}; @%p0 cvt.rzi.s32.f32 %d, %b;": 0x7FFFFFFF,
    "mul.ftz.f32 %d, %c, 0fC0400000; cvt.rn.f16.f32 %h0, %d; cvt.u32.u16 %d, %h0;": 0x8000,
}


@pytest.mark.parametrize("other", ["", "add.f32 %d, %a, %a;"], ids=["flushing", "mixed"])
def test_results_do_not_depend_on_what_llvm_can_see(gpu, other):
    stores = (f"{lines} st.global.b32 [%out+{4 * index}], %d;" for index, lines in enumerate(PITFALLS, 1))
    lines = "".join(stores) + "mov.b32 %d, 0;" + other
    assert flushes_subnormals(assembly(lines, "gfx1100")) == (not other)
    given = np.tile(np.array([TINY, HUGE, 0, 0], np.uint32), (32, 1))
    kept, *got = gpu.run(on_operands(lines), given, words=1 + len(PITFALLS))[0].tolist()
    assert dict(zip(PITFALLS, got, strict=True)) == PITFALLS
    assert kept == (2 * TINY if other else 0)


@pytest.mark.parametrize("device", ["sim"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("FLUSHING_PROGRAMS", 4))))
def test_random_programs_give_the_bits_of_the_cpu(gpu, launchers, seed):
    random = Random(seed)
    body = f"""ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%in]; mov.b32 %r4, 0; and.b32 %r3, %t, 3;
        again: {random_code(random, 8)} sub.u32 %r3, %r3, 1; setp.ge.s32 %p0, %r3, 0; @%p0 bra again;
        {random_code(random, 4)} st.global.v4.b32 [%out], {{%r0, %r1, %r2, %r4}};
        {"add.f32 %r0, %r0, %r1; st.global.b32 [%in], %r0;" * (seed % 4 == 3)}"""
    ours, theirs = (
        launcher.run(body, TRIPLES, words=4, dtype=np.float32, grid=10)
        for launcher in (gpu, launchers.setdefault("cpu", Launcher("cpu")))
    )
    assert ((ours.view(np.uint32) == theirs.view(np.uint32)) | np.isnan(ours) & np.isnan(theirs)).all(), body


@pytest.mark.parametrize("ftz", ["", ".ftz"])
@pytest.mark.parametrize("opcode", ["add", "mul"])
def test_a_half_is_widened_exactly_on_its_way_into_arithmetic(gpu, opcode, ftz):
    halves, b = inputs.operands(("f16", "f32"), inputs.Size(2048, 2048))
    given = np.stack([halves << 16, b, b, b], axis=1).astype(np.uint32)
    lines = f""".shared .b8 tile[40000]; st.volatile.shared.u8 [tile], 0;
        mov.b32 {{%h0, %h1}}, %a; cvt.f32.f16 %d, %h1; {opcode}{ftz}.f32 %d, %d, %b;"""
    got = gpu.run(on_operands(lines), given, grid=len(b) // 128).astype(b.dtype)
    a = halves.astype(np.uint16).view(np.float16).astype(np.float32).view(np.uint32).astype(b.dtype)
    assert not sampled.judge(Form(f"{opcode}{ftz}.f32", "d, a, b"), [a, b], [got]).failure


def shortcuts(ftz, a):
    """Forms, the code that makes their operands, and those operands."""
    ones, numbers = np.ones_like(a), a.astype(np.uint32).view(np.float32)
    unit = np.where(numbers > 0, np.minimum(a, ONE), 0).astype(a.dtype)
    yield f"add.rz{ftz}.f32", HALF_LIKE_A, [a, a & SIGN | 0x3F000000]
    for b in (ONE, 0xFF000001, 0x0D800000):
        yield f"add.rz{ftz}.f32", f"mov.b32 %b, {b};", [a, b * ones]
    for mode in ("rm", "rp", "rz"):
        for b in (0x437C0000, 0xBF800001):
            making = f"cvt{ftz}.sat.f32.f32 %a, %a; mov.b32 %b, {b}; mov.b32 %c, 0x4B400001;"
            yield f"fma.{mode}{ftz}.f32", making, [unit, b * ones, 0x4B400001 * ones]
    upper = a >> 16 | a & 0xFFFF0000
    if not ftz:
        yield "fma.rn.bf16x2", "mov.b32 %b, 0x3F803F80; mov.b32 %c, %r5;", [a, 0x3F803F80 * ones, upper]
        yield "fma.rn.bf16x2", "mov.b32 %b, %r5; mov.b32 %c, 0x80008000;", [a, upper, 0x80008000 * ones]


@pytest.mark.parametrize("ftz", ["", ".ftz"])
def test_short_ways_to_round_agree_with_the_oracle(gpu, ftz):
    (a,) = inputs.operands(("f32",), inputs.Size(2048, 2048))
    cases, body = [], ".reg .b32 %a, %b, %c, %d; ld.global.b32 %r4, [%in]; prmt.b32 %r5, %r4, 0, 0x3232;"
    for index, (name, making, sources) in enumerate(shortcuts(ftz, a)):
        operands = "dabc"[: 1 + len(sources)]
        cases.append((Form(name, ", ".join(operands)), sources))
        body += f"""mov.b32 %a, %r4; {making} {name} %{", %".join(operands)};
            st.global.b32 [%out+{4 * index}], %d;"""
    got = gpu.run(body, a.astype(np.uint32), words=len(cases), grid=len(a) // 128)
    for (form, sources), answers in zip(cases, got.T.astype(a.dtype), strict=True):
        assert not sampled.judge(form, sources, [answers]).failure, form
