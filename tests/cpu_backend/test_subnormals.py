"""Kernels whose flushes the processor does must give the bits that explicit flushes give."""

import itertools
import os
import re
from random import Random

import numpy as np
import pytest

from tests.support.cpu import HOST, PROCESSORS, launch, module_text
from zluda_py.artifacts import Target
from zluda_py.cpu_backend.codegen import compile_kernel
from zluda_py.cpu_backend.device import open_devices
from zluda_py.cpu_backend.subnormals import leave_flushes_to_processor
from zluda_py.kernel_ir.nodes import Op
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

TINY = np.finfo(np.float32).tiny
# The least normal number times the number below 1 rounds up to itself, where x86's own flush gives zero.
EDGES = [0, 1e-45, -TINY / 2, TINY, -1.5 * TINY, 1 - 2**-24, 0.5, -1, 2**-70, 2**100]
TRIPLES = np.array([(*three, 0) for three in itertools.product(EDGES, repeat=3)], np.float32)


def in_loop(step, after=""):
    """Repeats `step` on %r0, %r1 and %r2 as often as the fourth word says, and stores %r0 and %r4."""
    return module_text(f"""mad.wide.u32 %a, %g, 16, %a; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%a];
        mov.b32 %r4, 0; setp.eq.u32 %p0, %r3, 0; @%p0 bra DONE;
        AGAIN: {step} sub.u32 %r3, %r3, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra AGAIN;
        DONE: {after} mad.wide.u32 %b, %g, 8, %b; st.global.v2.b32 [%b], {{%r0, %r4}};""")


def run(text, times, processor=HOST):
    inputs, results = TRIPLES.copy(), np.zeros((len(TRIPLES), 2), np.uint32)
    inputs.view(np.uint32)[:, 3] = times
    launch(text, inputs, results, processor=processor, block=(100, 1, 1), grid=(10, 1, 1))
    return results.T


def flush(x):
    return np.where(abs(x) < TINY, np.copysign(np.float32(0), x), x)


def flushes_left(text):
    kernel = lower(Module(text.encode()), "k")
    is_used = leave_flushes_to_processor(kernel)
    return sum(node.op is Op.FLUSH for node in kernel.nodes()) if is_used else None


MULTIPLY_AND_ADD = "mul.ftz.f32 %r0, %r0, %r1; add.ftz.f32 %r0, %r0, %r2;"


@pytest.mark.parametrize("processor", PROCESSORS)
@np.errstate(all="ignore")
def test_sums_in_a_loop(processor):
    text, times = in_loop(MULTIPLY_AND_ADD), np.arange(len(TRIPLES)) % 3
    assert flushes_left(text) == 1
    x, factor, addend, _ = TRIPLES.T
    for turn in range(2):
        x = np.where(turn < times, flush(flush(flush(x) * flush(factor)) + flush(addend)), x)
    assert np.array_equal(run(text, times, processor)[0], x.view(np.uint32))


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("mul.ftz.f32 %r4, %r1, 0f3F800000;", lambda x, y: flush(x)),
        ("abs.ftz.f32 %r4, %r1; mul.f32 %r4, %r4, 0f3F800000;", lambda x, y: abs(flush(x))),
        ("add.ftz.f32 %r4, %r1, 0f00400000;", lambda x, y: flush(x) + np.float32(0)),
        (
            "mov.b32 %r4, 0f00800000; mul.ftz.f32 %r4, %r4, 0.5; mul.ftz.f32 %r4, %r4, 4.0;",
            lambda x, y: 0 * abs(x),
        ),
        (
            "mov.b32 %r4, 0f00800000; mul.ftz.f32 %r4, %r4, 0.5; shfl.sync.bfly.b32 %r4, %r4, 1, 31, -1;"
            "mul.ftz.f32 %r4, %r4, 4.0;",
            lambda x, y: 0 * abs(x),
        ),
        (
            "setp.lt.ftz.f32 %p1, %r1, %r2; selp.f32 %r4, %r1, %r2, %p1;",
            lambda x, y: np.where(flush(x) < flush(y), x, y),
        ),
        (
            "and.b32 %r4, %r1, 0x7fffffff; setp.eq.u32 %p1, %r4, 0; selp.f32 %r4, 1.0, 0.0, %p1;",
            lambda x, y: x == 0,
        ),
    ],
)
def test_what_llvm_might_simplify(after, expected):
    text = in_loop(MULTIPLY_AND_ADD, after)
    assert flushes_left(text) is not None
    wanted = expected(*TRIPLES.T[1:3]).astype(np.float32)
    assert np.array_equal(run(text, 1)[1], wanted.view(np.uint32))


@pytest.mark.parametrize(
    "after",
    [
        "add.f32 %r4, %r1, %r2;",
        "setp.gt.f32 %p1, %r1, 0.0; selp.u32 %r4, 1, 0, %p1;",
        "cvt.f64.f32 %rd1, %r1; mov.b64 {%r5, %r4}, %rd1;",
        "mov.b64 %rd1, {%r1, %r2}; add.f64 %rd1, %rd1, %rd1; mov.b64 {%r5, %r4}, %rd1;",
        "cvt.rpi.f32.f32 %r4, %r1;",
        "atom.global.add.f32 %r4, [%a], %r1;",
    ],
)
def test_one_instruction_that_keeps_subnormals_rules_the_mode_out(after):
    assert flushes_left(in_loop(MULTIPLY_AND_ADD, after)) is None


def test_a_sum_over_a_warp_is_flushed_once():
    steps = (f"shfl.sync.bfly.b32 %r5, %r0, {1 << n}, 31, -1; add.ftz.f32 %r0, %r0, %r5;" for n in range(2))
    text = in_loop(MULTIPLY_AND_ADD, "".join(steps))
    assert flushes_left(text) == 1
    x = TRIPLES[:, 0]
    for distance in (1, 2):
        x = flush(flush(x) + flush(x[np.arange(len(x)) ^ distance]))
    assert np.array_equal(run(text, 0)[0], x.view(np.uint32))


def test_the_next_kernel_keeps_subnormals():
    (device,) = open_devices()
    queue, block = device.create_queue(), (1, 1, 1)
    inputs, results = np.array([1, 1, 0, 1], np.uint32), np.zeros(2, np.uint32)
    arguments = np.array([inputs.ctypes.data, results.ctypes.data], np.uint64).tobytes()
    for step in (MULTIPLY_AND_ADD, "add.f32 %r0, %r0, %r1;"):
        code = compile_kernel(Module(in_loop(step).encode()), "k", Target("cpu", HOST, block=block))
        queue.launch(device.load(code), block, block, 0, arguments)
    queue.synchronize()
    queue.destroy()
    assert results[0] == 2


STATEMENTS = [
    *(f"{op}.ftz.f32 D, A, B;" for op in ("add", "sub", "mul", "mul", "div.rn", "min", "max")),
    *(f"{op}.ftz.f32 D, A;" for op in ("abs", "neg", "sqrt.rn", "cvt.rmi.f32", "rcp.approx")),
    "fma.rn.ftz.f32 D, A, B, C;",
    "mov.f32 D, A;",
    "activemask.b32 %r6; mov.b32 %r5, A; mov.u32 %r7, %laneid; shfl.sync.idx.b32 D, %r5, %r7, 31, %r6;",
    "setp.lt.ftz.f32 %p1, A, B; selp.f32 D, A, C, %p1;",
]
CONSTANTS = [f"0f{bits:08x}" for bits in np.float32([*EDGES, 1, -0.0, 2**-127]).view(np.uint32)]


def random_code(random, length):
    def statement():
        registers = ["%r0", "%r1", "%r2", "%r4"]
        choices = {"D": registers, **dict.fromkeys("ABC", registers * 8 + CONSTANTS)}
        words = re.sub("[A-D]", lambda match: random.choice(choices[match[0]]), random.choice(STATEMENTS))
        return (
            words
            if random.random() < 0.8 or "shfl" in words
            else f"setp.gt.ftz.f32 %p2, %r1, %r2; @%p2 {words}"
        )

    return "\n".join(statement() for _ in range(length))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLUSHING_PROGRAMS", 8))))
def test_random_programs_give_the_same_bits_with_explicit_flushes(seed, monkeypatch):
    monkeypatch.setattr("zluda_py.cpu_backend.subnormals._WORTHWHILE", 0)
    random = Random(seed)
    text = in_loop(MULTIPLY_AND_ADD + random_code(random, 6), random_code(random, 3))
    assert flushes_left(text) is not None
    times, processor = np.arange(len(TRIPLES)) % 3, PROCESSORS[seed % 2]
    by_processor = run(text, times, processor).view(np.float32)
    monkeypatch.setattr("zluda_py.cpu_backend.codegen.leave_flushes_to_processor", lambda kernel: False)
    explicit = run(text, times, processor).view(np.float32)
    same = (by_processor.view(np.uint32) == explicit.view(np.uint32)) | np.isnan(by_processor) & np.isnan(
        explicit
    )
    assert same.all()
