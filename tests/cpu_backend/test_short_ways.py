"""Code that takes a shorter way gives the same bits as the general one, and really takes it."""

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, launch, module_text
from zluda_py.cpu_backend import branches, tight_loops
from zluda_py.cpu_backend.isa import isa_of
from zluda_py.semantics import rounding

pytestmark = pytest.mark.parametrize("processor", PROCESSORS)


def run(body, inputs, processor, threads=64):
    """Each thread has its row of words in %r0 on, and gives %r7 and %r8."""
    inputs = np.ascontiguousarray(inputs).view(np.uint32).reshape(len(inputs), -1)
    loads = " ".join(f"ld.global.b32 %r{i}, [%a+{4 * i}];" for i in range(inputs.shape[1]))
    text = module_text(f"""mad.wide.u32 %a, %g, {inputs[0].nbytes}, %a; mad.wide.u32 %b, %g, 8, %b; {loads}
        mov.b32 %r7, 0; mov.b32 %r8, 0; {body} st.global.v2.b32 [%b], {{%r7, %r8}};""")
    results = np.zeros((len(inputs), 2), np.uint32)
    grid = (len(inputs) // threads, 1, 1)
    launch(text, inputs, results, processor=processor, block=(threads, 1, 1), grid=grid)
    return results


def calls_of(monkeypatch, owner, name):
    """A list that gets the result of each call."""
    results, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: results.append(function(*given)) or results[-1])
    return results


def halving(x, limit):
    steps = 0
    while True:
        x, steps = 3 * x + 1 if x % 2 else x // 2, steps + 1
        if x <= 1 or steps >= limit:
            return x, steps


def euclid(a, b):
    while b:
        a, b = b, a % b
    return a


HALVING = """and.b32 %r2, %r0, 1; setp.eq.u32 %p0, %r2, 0; @%p0 bra EVEN;
    mad.lo.u32 %r0, %r0, 3, 1; bra NEXT; EVEN: shr.u32 %r0, %r0, 1; NEXT: add.u32 %r8, %r8, 1;"""
LOOPS = {
    "two tests to stay": (
        f"""AGAIN: {HALVING} setp.gt.u32 %p1, %r0, 1; setp.lt.u32 %p2, %r8, 40; and.pred %p1, %p1, %p2;
        @%p1 bra AGAIN; mov.b32 %r7, %r0;""",
        lambda t, x, y: halving(x, 40),
    ),
    "two tests to leave, and a predicate that is used later": (
        f"""AGAIN: {HALVING} setp.le.u32 %p1, %r0, 1; setp.ge.u32 %p2, %r8, 40; or.pred %p3, %p1, %p2;
        @%p3 bra DONE; bra AGAIN; DONE: selp.b32 %r7, 5, 6, %p1;""",
        lambda t, x, y: (5 if halving(x, 40)[0] <= 1 else 6, halving(x, 40)[1]),
    ),
    "values that change places, in some lanes only": (
        """setp.lt.u32 %p0, %t, 19; @%p0 bra DONE;
        AGAIN: rem.u32 %r2, %r0, %r1; mov.b32 %r0, %r1; mov.b32 %r1, %r2; mul.lo.u32 %r8, %t, %t;
        setp.ne.u32 %p1, %r1, 0; @%p1 bra AGAIN; DONE: mov.b32 %r7, %r0;""",
        lambda t, x, y: (x, 0) if t < 19 else (euclid(x, y), t * t),
    ),
    "inside a loop that lanes also leave apart": (
        """mov.b32 %r3, %t; OUTER: mov.b32 %r2, %r0;
        INNER: shr.u32 %r2, %r2, 1; add.u32 %r7, %r7, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra INNER;
        add.u32 %r8, %r8, 1; shr.u32 %r1, %r1, 3; setp.ne.u32 %p1, %r1, 0; @%p1 bra OUTER;""",
        lambda t, x, y: (x.bit_length() * -(-y.bit_length() // 3), -(-y.bit_length() // 3)),
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_lanes_leave_a_tight_loop_with_their_own_values(name, processor, monkeypatch):
    body, expected = LOOPS[name]
    taken = calls_of(monkeypatch, tight_loops.TightLoop, "emit")
    inputs = np.random.default_rng(0).integers(1, 3000, (2 * 45, 2), np.uint32)
    results = run(body, inputs, processor, threads=45)
    assert results.tolist() == [list(expected(g % 45, *row)) for g, row in enumerate(inputs.tolist())]
    assert len(taken) == 1


@pytest.mark.parametrize(
    ("sums", "width", "threads", "is_sliced"),
    [(5, 8, 64, True), (12, 16, 64, True), (12, 32, 64, True), (4, 16, 64, False), (12, 16, 48, False)],
)
def test_a_loop_with_many_sums_reads_shared_memory_by_slices(
    sums, width, threads, is_sliced, processor, monkeypatch
):
    """A thread reads four neighbours by its column, and one word by its row."""
    taken = calls_of(monkeypatch, tight_loops.TightLoop, "emit")
    loads = " ".join(f"ld.shared.u32 %s{20 + i}, [%r2+{4 * i}];" for i in range(4))
    steps = " ".join(
        f"mad.lo.u32 %s{i}, %s{20 + i % 4}, %r4, %s{i}; add.u32 %r4, %r4, 1;" for i in range(sums)
    )
    body = f""".reg .b32 %s<24>; .shared .align 16 .b32 tile[{4 * threads}];
        mov.u32 %r5, tile; mad.lo.u32 %r6, %t, 16, %r5; st.shared.v4.b32 [%r6], {{%r0, %r1, %r2, %r3}};
        bar.sync 0; and.b32 %r2, %t, {width - 1}; mad.lo.u32 %r2, %r2, 16, %r5;
        div.u32 %r3, %t, {width}; mad.lo.u32 %r3, %r3, 4, %r5;
        {" ".join(f"mov.b32 %s{i}, %r0;" for i in range(sums))}
        AGAIN: {loads} ld.shared.u32 %r4, [%r3]; {steps}
        add.u32 %r2, %r2, 16; add.u32 %r3, %r3, 4; add.u32 %r8, %r8, 1;
        setp.lt.u32 %p0, %r8, 5; @%p0 bra AGAIN;
        {" ".join(f"mad.lo.u32 %r7, %r7, 3, %s{i};" for i in range(sums))}"""
    tile, t = np.random.default_rng(0).integers(0, 100, (threads, 4), np.uint32), np.arange(threads)
    expected = np.zeros(threads, np.uint32)
    for i in range(sums):
        terms = (tile[t % width + k, i % 4] * (tile.flat[t // width + k] + i) for k in range(5))
        expected = 3 * expected + tile[:, 0] + sum(terms)
    assert run(body, tile, processor, threads).tolist() == [[each, 5] for each in expected]
    assert len(taken) == (is_sliced and isa_of(processor).lanes == 8)


@pytest.mark.parametrize(
    ("tested", "step", "flattened"),
    [("%r1", "sub.u32", 2), ("%r1", "div.u32", 0), ("%ctaid.x", "sub.u32", 1)],
)
def test_only_cheap_branches_that_lanes_take_apart_become_selects(
    tested, step, flattened, processor, monkeypatch
):
    outcomes = calls_of(monkeypatch, branches, "_flatten")
    body = f"""mov.b32 %r2, {tested}; and.b32 %r2, %r2, 1; setp.eq.u32 %p0, %r2, 0; @%p0 bra EVEN;
        setp.lt.u32 %p1, %r0, 500; mov.b32 %r7, %r0; @%p1 bra SMALL; {step} %r7, %r0, 7;
        SMALL: add.u32 %r8, %r7, 1; bra DONE; EVEN: xor.b32 %r7, %r0, 9; DONE:"""
    inputs = np.random.default_rng(0).integers(0, 1000, (128, 2), np.uint32)
    x, is_odd = inputs[:, 0], (inputs[:, 1] if tested == "%r1" else np.arange(128) // 64) % 2
    stepped = np.where(x < 500, x, x - 7 if step == "sub.u32" else x // 7)
    expected = [np.where(is_odd, stepped, x ^ 9), np.where(is_odd, stepped + 1, 0)]
    assert np.array_equal(run(body, inputs, processor).T, expected)
    assert sum(outcomes) == flattened


@pytest.mark.parametrize("mode", ["rm", "rp", "rz"])
@pytest.mark.parametrize(
    ("factor", "anchor", "is_short"), [(252, 12582913, True), (-1, 4, True), (3, 1, False)]
)
def test_a_directed_fma_of_a_saturated_number(mode, factor, anchor, is_short, processor, monkeypatch):
    general = calls_of(monkeypatch, rounding, "_fused_error_sign")
    edges = [0.0, -0.0, 1e-45, 1e-30, 2**-24, 1 - 2**-24, 1, 2, -1, np.nan, np.inf, 0.25]
    steps = np.arange(253, dtype=np.float32) / 252
    x = np.resize(np.concatenate([edges, steps, *(np.nextafter(steps, to) for to in (0, 1))]), 832)
    inputs = np.stack(np.broadcast_arrays(x, factor, anchor), 1).astype(np.float32)
    b, c = (f"0f{bits:08X}" for bits in inputs[0, 1:].view(np.uint32))
    body = f"cvt.sat.f32.f32 %r0, %r0; fma.{mode}.f32 %r7, %r0, {b}, {c}; fma.{mode}.f32 %r8, %r0, %r1, %r2;"
    results = run(body, inputs, processor)
    assert np.array_equal(*results.T)
    assert len(general) == (1 if is_short else 2)


@pytest.mark.parametrize("flushes", [0, 20])  # enough of them are left to the processor's mode
def test_a_flushed_power_of_two_is_the_plain_one_flushed(flushes, processor):
    edges = np.array(
        [0, 1e-40, 0.5, 125.5, 126, 126.5, 127, 127.5, 128, 150, 3e38, np.inf, np.nan], np.float32
    )
    near = [np.nextafter(edges, np.float32(to)) for to in (-np.inf, np.inf)]
    x = np.concatenate([edges, *near, np.random.default_rng(0).uniform(0, 140, 985)]).astype(np.float32)
    x = np.concatenate([x, -x])
    plain = run("ex2.approx.f32 %r7, %r0;", x, processor)[:, 0].view(np.float32)
    body = "ex2.approx.ftz.f32 %r7, %r0;" + "fma.rn.ftz.f32 %r8, %r8, %r0, %r0;" * flushes
    flushed = run(body, x, processor)[:, 0].view(np.float32)
    assert np.array_equal(flushed, np.where(plain < 2.0**-126, 0, plain), equal_nan=True)


def test_an_fma_of_halves_rounds_once(processor):
    """One term lies at or near a tie, and the other is too small for f32 to hold the sum."""
    random, count = np.random.default_rng(0), 1 << 16
    a, b, c = random.integers(1024, 2048, (3, count)) * random.choice([-1.0, 1.0], (3, count))
    b[::2], c[::2] = np.copysign(1536, b[::2]), c[::2] * 2.0**-34
    b[1::2] = np.round(2**21 / a[1::2])
    c[1::2] *= 2.0**4
    a, b, c = halves = np.stack([a * 2.0**-9, b * 2.0**-9, c]).astype(np.float16)
    exact = a.astype(float) * b + c
    expected = exact.astype(np.float16)
    is_hard = exact.astype(np.float32).astype(np.float16) != expected
    assert is_hard[::2].any()
    assert is_hard[1::2].any()
    body = """fma.rn.f16x2 %r7, %r0, %r1, %r2; cvt.u16.u32 %h0, %r0; cvt.u16.u32 %h1, %r1;
        cvt.u16.u32 %h2, %r2; fma.rn.f16 %h3, %h0, %h1, %h2; cvt.u32.u16 %r8, %h3;"""
    results = run(body, halves.reshape(3, -1, 2).swapaxes(0, 1), processor).view(np.uint16)
    assert np.array_equal(results[:, :2].ravel(), expected.view(np.uint16))
    assert np.array_equal(results[:, 2], expected[::2].view(np.uint16))
