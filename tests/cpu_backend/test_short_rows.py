"""Scattered accesses of several values, loads that are merged into those, and ldmatrix."""

import mmap

import numpy as np
import pytest

from tests.cpu_backend.test_accesses import REGISTER_OF_WIDTH, fenced, view
from tests.support.cpu import PROCESSORS, launch, module_text
from zluda_py.cpu_backend.addressing import rewrite_addressing
from zluda_py.cpu_backend.neighbours import merged_loads
from zluda_py.cpu_backend.shapes import UNIFORM, VARYING, Shape
from zluda_py.lowering import lower
from zluda_py.ptx_parser import Module

each_processor = pytest.mark.parametrize("processor", PROCESSORS)
# %a becomes the address of a row that the table at %b chooses, and %b that of the thread's 16 bytes there.
CHOSEN_ROW = (
    "mad.wide.u32 %b, %t, 16, %b; ld.global.u32 %r0, [%b]; cvt.u64.u32 %rd0, %r0; add.u64 %a, %a, %rd0;"
)


@each_processor
@pytest.mark.parametrize(("bits", "count"), [(8, 1), (8, 2), (16, 1), (16, 4), (32, 2), (32, 4), (64, 2)])
def test_rows_are_copied_and_idle_lanes_touch_nothing(processor, bits, count):
    """The second warp has idle lanes, its first among them, which point at pages that cannot be touched."""
    random, size = np.random.default_rng(0), bits // 8 * count
    memory = fenced(5 * mmap.PAGESIZE, [1, 3])
    source, destination = (view(memory, page * mmap.PAGESIZE, np.uint8, mmap.PAGESIZE) for page in (1, 3))
    source[:] = random.integers(1, 256, mmap.PAGESIZE)
    rows = [mmap.PAGESIZE // size - 1, *random.permutation(mmap.PAGESIZE // size - 1)[:63]]
    table = np.zeros((64, 4), np.uint32)
    table[:, 0] = np.multiply(rows, size)
    table[32::3, 0] = mmap.PAGESIZE
    registers = ", ".join(f"{REGISTER_OF_WIDTH[bits]}{4 + index}" for index in range(count))
    type, values = (f"v{count}.u{bits}", f"{{{registers}}}") if count > 1 else (f"u{bits}", registers)
    body = f"""{CHOSEN_ROW} setp.eq.u32 %p0, %r0, {mmap.PAGESIZE}; @%p0 ret;
        ld.global.{type} {values}, [%a]; st.global.{type} [%a+{2 * mmap.PAGESIZE}], {values};"""
    launch(module_text(body), source, table, processor=processor, block=(64, 1, 1))
    is_copied = np.isin(np.arange(mmap.PAGESIZE) // size * size, table[:, 0])
    assert np.array_equal(destination, np.where(is_copied, source, 0))


@each_processor
def test_neighbouring_loads_each_get_their_own_value(processor):
    """They are out of order, not aligned together, and the last must see the store before it."""
    halves, table = np.arange(1000, dtype=np.uint16), np.zeros((32, 8), np.uint16)
    table[:, 0] = 14 * (first := np.random.default_rng(0).permutation(32))
    loads = [f"ld.global.u16 %h{index}, [%a+{2 * index}];" for index in (2, 0, 4, 3, 1)]
    stores = [f"st.global.u16 [%b+{2 * index}], %h{index};" for index in range(6)]
    body = [CHOSEN_ROW, *loads, "st.global.u16 [%a+10], 7; ld.global.u16 %h5, [%a+10];", *stores]
    launch(module_text("\n".join(body)), halves, table, processor=processor)
    assert table[:, :6].tolist() == [[*range(7 * row, 7 * row + 5), 7] for row in first]


@pytest.mark.parametrize(
    ("between", "shape", "merged"),
    [
        ("", VARYING, 2),
        ("", Shape(32, 8), 2),
        ("", Shape(32, 4), 0),
        ("", UNIFORM, 0),
        ("st.shared.u32 [%r1], 0;", VARYING, 2),
        ("st.global.u32 [%b], 0;", VARYING, 0),
        ("ld.global.u64 %rd0, [%b]; st.u32 [%rd0], 0;", VARYING, 0),
        ("ld.acquire.gpu.global.u32 %r3, [%b];", VARYING, 0),
        ("atom.global.add.u32 %r3, [%b], 1;", VARYING, 0),
        ("bar.sync 0;", VARYING, 0),
    ],
)
def test_which_loads_are_merged(between, shape, merged):
    body = (
        f"ld.global.u32 %r1, [%a]; {between} ld.global.u32 %r2, [%a+4]; st.global.v2.u32 [%b], {{%r1, %r2}};"
    )
    kernel = lower(Module(module_text(body).encode()), "k", block=(32, 1, 1))
    rewrite_addressing(kernel, (32, 1, 1))
    assert sum(len(merged_loads(block, lambda _: shape)) for block in kernel.blocks) == merged


@each_processor
@pytest.mark.parametrize("row", ["mul.lo.u32 %r0, %t, 7; and.b32 %r0, %r0, 31;", "mov.u32 %r0, 7;"])
def test_ldmatrix_reads_only_the_rows_of_its_matrices(processor, row):
    words, results = np.arange(128, dtype=np.uint32).reshape(32, 4), np.zeros((32, 2), np.uint32)
    body = f""".shared .align 16 .b8 tile[512]; mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 16, %r1;
        mad.wide.u32 %a, %t, 16, %a; ld.global.v4.u32 {{%r4, %r5, %r6, %r7}}, [%a];
        st.shared.v4.u32 [%r2], {{%r4, %r5, %r6, %r7}}; bar.sync 0; {row} mad.lo.u32 %r2, %r0, 16, %r1;
        {"setp.ge.u32 %p0, %t, 16; selp.u32 %r2, 0x7FFFFFF0, %r2, %p0;" * ("%t" in row)}
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{%r4, %r5}}, [%r2];
        mad.wide.u32 %b, %t, 8, %b; st.global.v2.u32 [%b], {{%r4, %r5}};"""
    launch(module_text(body), words, results, processor=processor)
    rows = np.arange(16) * 7 % 32 if "%t" in row else [7] * 16
    assert np.array_equal(results.T.ravel(), words[rows].ravel())
