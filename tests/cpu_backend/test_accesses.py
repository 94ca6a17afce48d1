"""Every way in which an access can be laid over lanes, beside memory that must not be touched."""

import mmap

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, fenced, launch, module_text, view

pytestmark = pytest.mark.parametrize("processor", PROCESSORS)
REGISTER_OF_WIDTH = {8: "%h", 16: "%h", 32: "%r", 64: "%rd"}


@pytest.mark.parametrize("block", [(64, 1, 1), (8, 8, 1)], ids=["whole warps", "rows"])
@pytest.mark.parametrize(
    ("bits", "count", "span"),
    [
        (8, 1, 1),
        (8, 4, 4),
        (16, 1, 2),
        (16, 2, 2),
        (32, 1, 3),
        (32, 2, 4),
        (32, 4, 4),
        (32, 1, 9),
        (64, 2, 2),
    ],
)
def test_idle_lanes_touch_nothing(processor, block, bits, count, span):
    """Threads 3 to 44 copy `count` of every `span` elements, from the start of a page to the end of one."""
    first, copies, size, dtype = 3, 42, bits // 8, f"u{bits // 8}"
    length = (copies - 1) * span + count
    memory = fenced(5 * mmap.PAGESIZE, [1, 3])
    source = view(memory, mmap.PAGESIZE, dtype, length)
    destination = view(memory, 4 * mmap.PAGESIZE - length * size, dtype, length)
    source[:] = np.arange(1, length + 1)
    registers = ", ".join(f"{REGISTER_OF_WIDTH[bits]}{4 + index}" for index in range(count))
    type, values = (f"v{count}.u{bits}", f"{{{registers}}}") if count > 1 else (f"u{bits}", registers)
    body = f"""sub.u32 %r0, %t, {first}; setp.ge.u32 %p0, %r0, {copies}; @%p0 ret;
        mad.wide.u32 %a, %r0, {span * size}, %a; ld.global.{type} {values}, [%a];
        mad.wide.s32 %b, %r0, {span * size}, %b; st.global.{type} [%b], {values};"""
    launch(module_text(body), source, destination, processor=processor, block=block)
    assert np.array_equal(destination, np.where(np.arange(length) % span < count, source, 0))


def test_an_idle_row_does_not_load_its_one_address(processor):
    memory = fenced(4 * mmap.PAGESIZE, [1])
    view(memory, mmap.PAGESIZE, np.uint32, 1)[0] = 77
    results = np.zeros(32, np.uint32)
    body = f"""mov.u32 %r0, %tid.y; setp.ne.u32 %p0, %r0, 1; @%p0 ret;
        mad.wide.u32 %a, %r0, {mmap.PAGESIZE}, %a; ld.global.u32 %r1, [%a];
        mad.wide.u32 %b, %t, 4, %b; st.global.u32 [%b], %r1;"""
    launch(module_text(body), memory, results, processor=processor, block=(8, 4, 1))
    assert np.array_equal(results, np.repeat([0, 77, 0, 0], 8))


@pytest.mark.parametrize(("kind", "edge", "origin"), [("u", 0, 0), ("s", 1 << 31, 1 << 33)])
def test_an_index_that_overflows_in_the_middle_of_a_warp(processor, kind, edge, origin):
    """The first five lanes are at the very end of 16 GiB, and the others at its start."""
    size = 1 << 34
    memory = fenced(size, [0, size // mmap.PAGESIZE - 1])
    end, start = view(memory, size - 20, np.uint32, 5), view(memory, 0, np.uint32, 27)
    end[:], start[:] = np.arange(5), np.arange(5, 32)
    offset = np.array([(edge - 5) % 2**32], np.uint32)
    body = f"""ld.global.u32 %r0, [%b]; add.u32 %r0, %r0, %t; mad.wide.{kind}32 %a, %r0, 4, %a;
        bar.sync 0; ld.global.u32 %r1, [%a]; mad.lo.u32 %r1, %t, 100, %r1; st.global.u32 [%a], %r1;"""
    launch(module_text(body), memory.ctypes.data + origin, offset, processor=processor)
    assert np.array_equal(np.concatenate([end, start]), 101 * np.arange(32))


@pytest.mark.parametrize("index", ["mov.u32 %r0, 0;", "and.b32 %r0, %t, 3;"], ids=["one counter", "four"])
def test_contended_atomics_give_each_value_once(processor, index):
    counters, tickets = np.zeros(4, np.uint32), np.zeros(200 * 100, np.uint32)
    body = f"""{index} mad.wide.u32 %a, %r0, 4, %a; atom.global.add.u32 %r1, [%a], 4; add.u32 %r1, %r1, %r0;
        mad.wide.u32 %b, %g, 4, %b; st.global.u32 [%b], %r1;"""
    launch(module_text(body), counters, tickets, processor=processor, block=(100, 1, 1), grid=(200, 1, 1))
    assert counters.sum() == 4 * len(tickets)
    assert len(set(tickets)) == len(tickets)


def test_local_memory_seen_in_several_widths(processor):
    results = np.zeros((40, 2), np.uint64)
    body = """.local .align 16 .b8 own[32];
        cvt.u64.u32 %rd0, %t; mul.lo.u64 %rd1, %rd0, 0x101; st.local.v2.u64 [own+16], {%rd0, %rd1};
        and.b32 %r0, %t, 7; mov.u32 %r1, own; add.u32 %r0, %r0, %r1; st.local.u8 [%r0+16], 0xEE;
        bar.sync 0; ld.local.v4.u32 {%r4, %r5, %r6, %r7}, [own+16];
        mad.wide.u32 %b, %t, 16, %b; st.global.v4.u32 [%b], {%r4, %r5, %r6, %r7};"""
    launch(module_text(body), 0, results, processor=processor, block=(40, 1, 1))
    expected = np.outer(np.arange(40), [1, 0x101]).astype(np.uint64)
    expected.view(np.uint8)[np.arange(40), np.arange(40) % 8] = 0xEE
    assert np.array_equal(results, expected)


def test_a_masked_load_stays_before_a_store_to_its_address(processor):
    swapped, results = np.arange(100, 132, dtype=np.uint32), np.zeros(32, np.uint32)
    body = """mad.wide.u32 %a, %t, 4, %a; mad.wide.u32 %b, %t, 4, %b; mov.u32 %r0, %t;
        setp.ge.u32 %p0, %g, 20; @%p0 bra DONE; ld.global.u32 %r0, [%a]; st.global.u32 [%a], %t;
        DONE: st.global.u32 [%b], %r0;"""
    launch(module_text(body), swapped, results, processor=processor)
    assert results.tolist() == [*range(100, 120), *range(20, 32)]


@pytest.mark.parametrize(
    "order", [range(64), range(63, -1, -1), [*range(63), 5]], ids=["rising", "falling", "one off"]
)
def test_addresses_that_come_from_memory(processor, order):
    table, indices = np.arange(128, dtype=np.uint32) * 3, np.array(order, np.uint32)
    body = """mad.wide.u32 %b, %t, 4, %b; ld.global.u32 %r0, [%b]; mad.wide.u32 %a, %r0, 8, %a;
        ld.global.v2.u32 {%r1, %r2}, [%a]; add.u32 %r1, %r1, %r2; st.global.u32 [%b], %r1;"""
    launch(module_text(body), table, indices, processor=processor, block=(64, 1, 1))
    assert indices.tolist() == [12 * index + 3 for index in order]


@pytest.mark.parametrize(("kind", "edge", "origin"), [("u", 0, 0), ("s", 1 << 31, 1 << 33)])
def test_an_overflow_among_indices_that_only_seem_consecutive(processor, kind, edge, origin):
    """As above, but the maximum hides the pattern from the compiler."""
    size = 1 << 34
    memory = fenced(size, [0, size // mmap.PAGESIZE - 1])
    end, start = view(memory, size - 20, np.uint32, 5), view(memory, 0, np.uint32, 27)
    end[:], start[:] = np.arange(5), np.arange(5, 32)
    words = np.array([(edge - 5) % 2**32, 0], np.uint32)
    body = f"""ld.global.v2.u32 {{%r0, %r1}}, [%b]; max.u32 %r1, %r1, %t; add.u32 %r0, %r0, %r1;
        mad.wide.{kind}32 %a, %r0, 4, %a; ld.global.u32 %r1, [%a]; mad.lo.u32 %r1, %t, 100, %r1;
        st.global.u32 [%a], %r1;"""
    launch(module_text(body), memory.ctypes.data + origin, words, processor=processor)
    assert np.array_equal(np.concatenate([end, start]), 101 * np.arange(32))


@pytest.mark.parametrize("starts", ["consecutive", "scattered"])
def test_pointers_that_walk_different_distances(processor, starts):
    """Each thread sums words up to the end of a page. Whoever has finished points beyond it."""
    memory = fenced(3 * mmap.PAGESIZE, [1])
    table = view(memory, mmap.PAGESIZE, np.uint32, 1024)
    table[:] = np.arange(1024) ** 2
    firsts = (np.arange(64) + 700 if starts == "consecutive" else np.arange(64) * 389 % 1024).astype(
        np.uint32
    )
    expected = [table[first::37].sum() for first in firsts]
    body = """mad.wide.u32 %b, %t, 4, %b; ld.global.u32 %r0, [%b]; sub.u32 %r3, %r0, %t; max.u32 %r4, %t, 0;
        add.u32 %r0, %r3, %r4; mad.wide.u32 %rd0, %r0, 4, %a; mov.u32 %r2, 0;
        NEXT: ld.global.u32 %r1, [%rd0]; add.u32 %r2, %r2, %r1; add.u64 %rd0, %rd0, 148;
        add.u32 %r0, %r0, 37; setp.lt.u32 %p0, %r0, 1024; @%p0 bra NEXT; st.global.u32 [%b], %r2;"""
    launch(module_text(body), table, firsts, processor=processor, block=(64, 1, 1))
    assert firsts.tolist() == expected


@pytest.mark.parametrize("stride", [1, 3])
def test_idle_lanes_leave_shared_memory_as_it_was(processor, stride):
    """The idle lanes point before the start of shared memory, and the idle rows far beyond its end."""
    results = np.zeros(64, np.uint32)
    body = f""".shared .align 4 .b8 words[256]; mov.u32 %r0, words; mad.lo.u32 %r1, %t, 4, %r0;
        st.shared.u32 [%r1], %t; bar.sync 0; mov.u32 %r2, %tid.x; mov.u32 %r3, %tid.y;
        sub.u32 %r2, %r2, 3; setp.lt.u32 %p0, %r2, 9; setp.eq.and.u32 %p0, %r3, 0, %p0;
        mad.lo.u32 %r2, %r2, {4 * stride}, %r0; mad.lo.u32 %r2, %r3, 0x10000000, %r2; @!%p0 bra DONE;
        ld.shared.u32 %r4, [%r2]; add.u32 %r4, %r4, 100; st.shared.u32 [%r2], %r4;
        DONE: bar.sync 0; ld.shared.u32 %r4, [%r1]; mad.wide.u32 %b, %t, 4, %b; st.global.u32 [%b], %r4;"""
    launch(module_text(body), 0, results, processor=processor, block=(16, 4, 1))
    expected = np.arange(64)
    expected[: 9 * stride : stride] += 100
    assert np.array_equal(results, expected)


@pytest.mark.parametrize("amount", ["3", "%t"])
def test_counting_in_shared_memory(processor, amount):
    """Two whole warps and a partial one, with many lanes at the same counter."""
    keys, counts = np.random.default_rng(0).integers(0, 7, 80, np.uint32), np.zeros(80, np.uint32)
    body = f""".shared .align 4 .b8 bins[320]; mov.u32 %r0, bins; mad.lo.u32 %r1, %t, 4, %r0;
        st.shared.u32 [%r1], 0; bar.sync 0; mad.wide.u32 %a, %t, 4, %a; ld.global.u32 %r2, [%a];
        mad.lo.u32 %r2, %r2, 4, %r0; red.shared.add.u32 [%r2], {amount}; bar.sync 0;
        ld.shared.u32 %r2, [%r1]; mad.wide.u32 %b, %t, 4, %b; st.global.u32 [%b], %r2;"""
    launch(module_text(body), keys, counts, processor=processor, block=(80, 1, 1))
    assert np.array_equal(counts, np.bincount(keys, np.arange(80) if amount == "%t" else [3] * 80, 80))
