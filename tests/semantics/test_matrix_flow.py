"""Products in loops and branches, where AMD's matrix units keep the matrices in layouts of their own."""

import math

import numpy as np
import pytest

from tests.support import matrices
from tests.support.launcher import kernel_text
from tests.support.matrices import registers

STEPS = 3
# What each warp is given. A and B are in shared memory too, a step after another.
WARP = np.dtype(
    [("a", "f2", (STEPS, 16, 16)), ("b", "f2", (STEPS, 16, 16)), ("c", "f4", (16, 16)), ("steps", "u4", 8)]
)
B, C, COUNT = (WARP.fields[name][1] for name in ("b", "c", "steps"))
SUMS = "{%f0, %f1, %f2, %f3, %f4, %f5, %f6, %f7}"
START = f"""
    .reg .b32 %a<8>, %b<8>, %warp, %lane, %step, %steps, %tiles, %row;
    .shared .align 32 .b8 tiles[{4 * C}];
    mov.u32 %r1, %tid.y; mov.u32 %r2, %ntid.x; mad.lo.u32 %t, %r1, %r2, %t;
    shr.u32 %warp, %t, 5; and.b32 %lane, %t, 31;
    mad.wide.u32 %in, %warp, {WARP.itemsize}, %in; mad.wide.u32 %out, %warp, 1024, %out;
    mov.u32 %tiles, tiles; mad.lo.u32 %tiles, %warp, {C}, %tiles;
    mad.wide.u32 %rd1, %lane, 16, %in; mad.lo.u32 %r1, %lane, 16, %tiles;
    {
    "".join(
        f"ld.global.v4.b32 {registers('a', 4)}, [%rd1+{at}];st.shared.v4.b32 [%r1+{at}], {registers('a', 4)};"
        for at in range(0, C, 512)
    )
}
    bar.sync 0;
    and.b32 %row, %lane, 15; shr.u32 %r1, %lane, 4; mad.lo.u32 %row, %row, 2, %r1;
    wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {SUMS}, [%in+{C}];
    mov.u32 %step, 0;"""
MMA = """
    mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
        {%f0, %f1, %f2, %f3}, {%a0, %a1, %a2, %a3}, {%b0, %b1}, {%f0, %f1, %f2, %f3};
    mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
        {%f4, %f5, %f6, %f7}, {%a0, %a1, %a2, %a3}, {%b2, %b3}, {%f4, %f5, %f6, %f7};"""
ROWS = f"""
    mad.lo.u32 %r1, %row, 16, %tiles;
    ldmatrix.sync.aligned.m8n8.x4.shared.b16 {registers("a", 4)}, [%r1];"""
PRODUCTS = {
    "wmma": f"""
        wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {registers("a", 8)}, [%tiles];
        wmma.load.b.sync.aligned.row.m16n16k16.shared.f16 {registers("b", 8)}, [%tiles+{B}];
        wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32
            {SUMS}, {registers("a", 8)}, {registers("b", 8)}, {SUMS};""",
    "mma": f"{ROWS} ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {registers('b', 4)}, [%r1+{B}]; {MMA}",
    # The constants of these addresses lie under a product, a shift, a difference and a generic window.
    "buried": f"""
        add.u32 %r2, %row, {B // 16}; cvt.u64.u32 %rd1, %tiles; cvta.shared.u64 %rd1, %rd1;
        shl.b32 %r2, %r2, 4; add.u32 %r2, %r2, %tiles;
        sub.u32 %r3, %row, 7; mul.lo.u32 %r3, %r3, -16; sub.u32 %r3, %tiles, %r3;
        ldmatrix.sync.aligned.m8n8.x4.shared.b16 {registers("a", 4)}, [%r3+112];
        ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {registers("b", 4)}, [%r2];
        mad.wide.u32 %rd1, %row, 16, %rd1; add.u64 %rd1, %rd1, {B};
        ldmatrix.sync.aligned.m8n8.x2.trans.b16 {{%b0, %b1}}, [%rd1]; {MMA}""",
    # The compiler cannot tell what these addresses are.
    "opaque": f"""{ROWS}
        shr.u32 %r3, %row, 1; shfl.sync.idx.b32 %r2, %r1, %r3, 31, -1;
        add.u32 %r3, %r3, 16; shfl.sync.idx.b32 %r3, %r1, %r3, 31, -1;
        ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {{%b0, %b1}}, [%r2+{B}];
        ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {{%b2, %b3}}, [%r3+{B}]; {MMA}""",
    # The halves of B cannot be loaded together, since the first is gone by the time of the second.
    "overwritten": f"""{ROWS}
        ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {{%b0, %b1}}, [%r1+{B}];
        bar.warp.sync -1;
        setp.lt.u32 %p2, %lane, 16; selp.u32 %r2, 0, {B}, %p2; sub.u32 %r2, %r1, %r2;
        st.shared.v4.b32 [%r2+{B}], {{0, 0, 0, 0}};
        bar.warp.sync -1;
        ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {{%b2, %b3}}, [%r1+{B + 16}]; {MMA}""",
}
HOLDERS = np.zeros((16, 16), int)  # the lane that has each sum
HOLDERS[matrices.c_places(16)] = matrices.LANES
HOLDERS[:, 8:] = HOLDERS[:, :8]
# What a step then does to its sums, in PTX and in numpy.
CHANGES = {
    "none": ("", lambda sums: sums),
    "by row": (
        "shr.u32 %r2, %lane, 2; cvt.rn.f32.u32 %f8, %r2; add.f32 %f9, %f8, 8.0;"
        + "".join(f"mul.f32 %f{i}, %f{i}, %f{8 + i // 2 % 2};" for i in range(8)),
        lambda sums: sums * np.arange(16)[:, None],
    ),
    "in some lanes": (
        "setp.ge.u32 %p2, %lane, 5; @%p2 bra KEPT;"
        + "".join(f"mov.f32 %f{i}, 1.0;" for i in range(8))
        + "KEPT:",
        lambda sums: np.where(HOLDERS < 5, 1, sums),
    ),
}


def looped(product, change, diverges):
    """Warps that diverge take their own number of steps, and one with none leaves at once."""
    count = f"ld.global.u32 %steps, [%in+{COUNT}];" if diverges else f"mov.u32 %steps, {STEPS};"
    body = f"""{START} {count}
        setp.eq.u32 %p1, %steps, 0; @%p1 ret;
        LOOP: {PRODUCTS[product]} {CHANGES[change][0]}
        add.u32 %tiles, %tiles, 512; add.u32 %step, %step, 1; setp.lt.u32 %p1, %step, %steps; @%p1 bra LOOP;
        wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%out], {SUMS};"""
    return kernel_text(body, record=(0, 0))


@pytest.mark.always_on("sim:gfx942")
@pytest.mark.parametrize(
    ("product", "change", "block", "steps"),
    [
        ("wmma", "none", (32, 4), None),
        ("mma", "by row", (128,), None),
        ("mma", "in some lanes", (64, 2), None),
        ("buried", "none", (64,), None),
        ("opaque", "none", (64,), None),
        ("overwritten", "none", (64,), None),
        ("mma", "none", (96,), None),
        ("wmma", "by row", (16, 8), [3, 1, 0, 2]),
        ("mma", "none", (128,), [1, 3, 2, 0]),
    ],
)
def test_each_warp_sums_its_own_products(gpu, product, change, block, steps):
    random, count = np.random.default_rng(0), math.prod(block) // 32
    warps, expected = np.zeros(count, WARP), np.zeros((count, 16, 16), np.float32)
    for name in "abc":
        warps[name] = random.integers(-8, 8, warps[name].shape)
    warps["steps"][:, 0] = steps or STEPS
    warps["a"][1, 0, 3, 4] = warps["b"][1, 0, 5, 6] = np.nan  # which must spoil only a row and a column
    for warp, result in zip(warps, expected, strict=True):
        sums = warp["c"]
        for a, b in zip(warp["a"][: warp["steps"][0]], warp["b"], strict=False):
            result[:] = sums = CHANGES[change][1](sums + np.einsum("ik,kj", a, b, dtype=np.float32))
    ptx = looped(product, change, diverges=bool(steps))
    _, found = gpu.launch(ptx, warps.view(np.uint8), np.zeros_like(expected), block=block)
    np.testing.assert_array_equal(found, expected)
