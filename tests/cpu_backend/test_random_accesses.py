"""Random copies between two pages, beside pages that must not be touched. Idle lanes point into those.

RANDOM_COPIES=FIRST:LAST chooses other seeds, for a longer search.
"""

import math
import mmap
import os
import random

import numpy as np
import pytest

from tests.support.cpu import PROCESSORS, fenced, launch, module_text, view

SEEDS = range(*map(int, os.environ.get("RANDOM_COPIES", "0:20").split(":")))
BLOCKS = [(64, 1), (64, 1), (80, 1), (16, 4), (16, 5), (8, 8), (12, 5)]
PAGE = mmap.PAGESIZE
REGISTER_OF_WIDTH = {8: "%h", 16: "%h", 32: "%r", 64: "%rd"}
SHARED = f".shared .align 32 .b8 from[{PAGE}]; .shared .align 32 .b8 to[{PAGE}];"


def page_copy(label, source, destination, threads):
    """Each of the two is a space and the register or variable that holds the page's address."""
    return f"""bar.sync 0; mul.wide.u32 %rd12, %t, 4; {label}: mov.u64 %rd13, {source[1]};
        add.u64 %rd13, %rd13, %rd12; ld.{source[0]}.u32 %r12, [%rd13]; mov.u64 %rd13, {destination[1]};
        add.u64 %rd13, %rd13, %rd12; st.{destination[0]}.u32 [%rd13], %r12;
        add.u64 %rd12, %rd12, {4 * threads}; setp.lt.u64 %p7, %rd12, {PAGE}; @%p7 bra {label}; bar.sync 0;"""


class Side:
    """Where the threads read, or write. Each has a row of `count` elements, and no two have the same."""

    def __init__(self, choose, block, bits, count, number):
        self._choose, self._bits, self._count, self._number = choose, bits, count, number
        self._row_size = count * bits // 8
        self._rows = rows = PAGE // self._row_size
        self.space = choose([".global", ".global", "", ".shared"])
        self._step = choose([1, 1, 1, 1, 2, 3, 5, -1])
        self._pitch = self._step * (block[0] + choose([0, 0, 3, 16]))
        self._swizzle = choose([None, None, 0, 0, 1, 9])  # the kernel learns it too late to see a pattern
        threads = np.arange(math.prod(block))
        self.indices = threads % block[0] * self._step + threads // block[0] * self._pitch
        edge = choose([0, rows, rows, rows // 2])
        reach = int(choose(self.indices))
        self.start = edge - choose([reach, reach & -32, reach // 2])
        self.indices = (self.indices + self.start) ^ (self._swizzle or 0)
        self.is_inside = (self.indices >= 0) & (self.indices < rows)
        self.words = [self.start % 2**32, self._swizzle or 0]

    def address(self):
        """Leaves it in %rd0 or %rd1, and in %p0 or %p1 whether it is inside the page."""
        n = self._number
        page = ("from", "to")[n] if self.space == ".shared" else f"%rd{14 + n}"
        inside = self._choose(
            [
                f"setp.lt.u32 %p{n}, %r{n}, {self._rows};",
                f"setp.ge.s32 %p{n}, %r{n}, 0; setp.le.and.s32 %p{n}, %r{n}, {self._rows - 1}, %p{n};",
            ]
        )
        return f"""ld.global.v2.u32 {{%r{n}, %r2}}, [%b+{8 * n}];
            mov.u32 %r3, %tid.x; mad.lo.s32 %r{n}, %r3, {self._step}, %r{n};
            mov.u32 %r3, %tid.y; mad.lo.s32 %r{n}, %r3, {self._pitch}, %r{n};
            {f"xor.b32 %r{n}, %r{n}, %r2;" * (self._swizzle is not None)} {inside} mov.u64 %rd{n}, {page};
            mad.wide.{self._choose("su")}32 %rd{n}, %r{n}, {self._row_size}, %rd{n};"""

    def access(self, opcode, values):
        name, type = opcode + self._choose(["", "", "", ".volatile"]) + self.space, f"u{self._bits}"
        if 1 < self._count <= 4 and self._row_size <= 16 and self._choose([True, True, False]):
            type, values = f"v{self._count}.{type}", [f"{{{', '.join(values)}}}"]
        places = (f"[%rd{self._number}+{index * self._bits // 8}]" for index in range(len(values)))
        pairs = zip(values, places, strict=True) if opcode == "ld" else zip(places, values, strict=True)
        return " ".join(f"{name}.{type} {first}, {second};" for first, second in pairs)


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("seed", SEEDS)
def test_running_lanes_copy_and_idle_ones_touch_nothing(seed, processor):
    choose = random.Random(seed).choice
    block, bits, count = choose(BLOCKS), choose([8, 16, 32, 32, 32, 64]), choose([1, 1, 2, 4, 4])
    threads, dtype = math.prod(block), f"u{bits // 8}"
    while True:
        source, destination = sides = [Side(choose, block, bits, count, number) for number in (0, 1)]
        gaps = choose([0, 0, 0, 1, 8, 21, 32])
        runs = source.is_inside & destination.is_inside & (np.arange(threads) & gaps == 0)
        if runs.any():
            break
    values = [f"{REGISTER_OF_WIDTH[bits]}{4 + index}" for index in range(count)]
    addends = choose([[0] * count, [7] * count, list(range(count))])
    work = " ".join(f"add.u{max(bits, 16)} {v}, {v}, {n};" for v, n in zip(values, addends, strict=True))
    has_shared = any(side.space == ".shared" for side in sides)
    pages = [("global", "%rd14"), ("shared", "from"), ("global", "%rd15"), ("shared", "to")]
    body = f"""add.u64 %rd14, %a, {PAGE}; add.u64 %rd15, %a, {3 * PAGE};
        {(page_copy("FROM", *pages[:2], threads) + page_copy("TO", *pages[2:], threads)) * has_shared}
        {source.address()} {destination.address()}
        and.b32 %r2, %t, {gaps}; setp.eq.and.u32 %p0, %r2, 0, %p0; and.pred %p0, %p0, %p1; @!%p0 bra DONE;
        {source.access("ld", values)} {work} {destination.access("st", values)}
        DONE: {page_copy("BACK", pages[3], pages[2], threads) * (destination.space == ".shared")}"""

    memory = fenced(5 * PAGE, [1, 3])
    given, results = (view(memory, at * PAGE, dtype, PAGE * 8 // bits).reshape(-1, count) for at in (1, 3))
    given[:], results[:] = np.random.default_rng(seed).integers(0, 1 << bits, (2, *given.shape), dtype)
    expected = results.copy()
    expected[destination.indices[runs]] = given[source.indices[runs]] + np.array(addends, dtype)
    words = np.array(source.words + destination.words, np.uint32)
    launch(module_text(body, SHARED), memory, words, processor=processor, block=(*block, 1))
    assert np.array_equal(results, expected)
