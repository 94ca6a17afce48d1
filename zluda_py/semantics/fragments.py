"""How a matrix is spread over the registers of a warp."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from zluda_py.kernel_ir.nodes import Node
from zluda_py.semantics.value import Value

WORD = 32
WIDTHS = {
    "b1": 1,
    **dict.fromkeys(("u4", "s4"), 4),
    **dict.fromkeys(("u8", "s8", "e4m3", "e5m2"), 8),
    **dict.fromkeys(("f16", "bf16"), 16),
    **dict.fromkeys(("tf32", "f32", "s32"), 32),
    "f64": 64,
}
WMMA_SHAPES = "m16n16k16 m8n32k16 m32n8k16"
WMMA_F16_WORDS = 8  # in A and in B, whatever the shape. Those that are not needed repeat the others

Bits = list[Value]  # a number, lowest bit first. Kept apart, so that each bit can be a constant


class Arrangement(NamedTuple):
    """What makes up an element's row and its column, lowest bit first.

    `l2` is bit 2 of the lane that holds it, and `e0` is bit 0 of its index among that lane's elements. A bit
    of the lane that is named in neither tells separate matrices apart.
    """

    row: tuple[str, ...]
    column: tuple[str, ...]

    @staticmethod
    def of(row: str, column: str) -> Arrangement:
        return Arrangement(tuple(row.split()), tuple(column.split()))

    @property
    def transposed(self) -> Arrangement:
        return Arrangement(self.column, self.row)

    @property
    def elements(self) -> int:
        """In each lane."""
        return 1 << sum(source[0] == "e" for source in self.row + self.column)

    def grown(self, rows: int = 0, columns: int = 0) -> Arrangement:
        """With further tiles in later registers, first downward and then across, up to that size."""
        source = f"e{self.elements.bit_length() - 1}"
        if 1 << len(self.row) < rows:
            return Arrangement((*self.row, source), self.column).grown(rows, columns)
        if 1 << len(self.column) < columns:
            return Arrangement(self.row, (*self.column, source)).grown(rows, columns)
        return self

    def starts_with(self, corner: Arrangement) -> bool:
        return all(own[: len(given)] == given for own, given in zip(self, corner, strict=True))

    def position(self, lane: Value, element: Value | int) -> tuple[Bits, Bits]:
        """The row and column of one of a lane's elements."""
        holders = {"l": lane, "e": lane.like(element)}
        row, column = ([(holders[kind] >> int(bit)) & 1 for kind, bit in map(tuple, axis)] for axis in self)
        return row, column


def tile(run: int) -> Arrangement:
    """Eight rows. Each is held by four lanes, with a run of neighbouring elements in each lane."""
    return Arrangement(("l2", "l3", "l4"), (*(f"e{bit}" for bit in range(run.bit_length() - 1)), "l0", "l1"))


# mma.m8n8k4 on f16 makes four products at once, each in eight lanes.
_QUARTERED = {
    "a.row": Arrangement.of("l0 l1 l4", "e0 e1"),
    "a.col": Arrangement.of("e0 e1 l4", "l0 l1"),
    "b.row": Arrangement.of("e0 e1 l4", "l0 l1").transposed,
    "b.col": Arrangement.of("l0 l1 l4", "e0 e1").transposed,
    "c.f16": Arrangement.of("l0 l1 l4", "e0 e1 e2"),
    "c.f32": Arrangement.of("l0 e1 l4", "e0 l1 e2"),
}
# Which of a row's stored parts each 2-bit index of mma.sp belongs to, by the width of those parts.
INDICES = {
    16: Arrangement.of("l2 l3 l4 e3", "e0 e1 e2 l0"),
    8: Arrangement.of("l2 l3 l4 l0", "e0 e1 e2 e3 l1"),
}


def dimensions(shape: str) -> tuple[int, int, int]:
    m, n, k = map(int, re.findall(r"\d+", shape))
    return m, n, k


def arrangement_of(matrix: str, m: int, n: int, k: int, format: str) -> Arrangement:
    """For `a`, `b` or `c`. The manual fixes these for mma; for wmma they are tiled as on sm_80."""
    if matrix == "c":
        is_flat = m < n  # then it is computed as its transpose
        return tile(2).grown(n, m).transposed if is_flat else tile(2).grown(16 * (m > 8), 8).grown(m, n)
    first = tile(max(WORD // WIDTHS[format], 1))
    if matrix == "a":
        return first.grown(min(m, 16), k).grown(m)
    return first.grown(16 * (n > 16), k).grown(n).transposed


def quartered_arrangement(matrix: str, order_or_format: str) -> Arrangement:
    return _QUARTERED[f"{matrix}.{order_or_format}"]


def number(bits: Bits, zero: Value) -> Value:
    for position, bit in enumerate(bits):
        zero |= bit << position
    return zero


def bits_of(value: Value, count: int) -> Bits:
    return [(value >> position) & 1 for position in range(count)]


def transpose(word: Value) -> Value:
    """A tile of 8 by 8 elements of 16 bits."""
    m = word.machine
    first = (m.lane & 3) << 3 | m.lane >> 3
    shift = (m.lane & 4) << 2
    return (m.shuffle(word, first).bits >> shift) & 0xFFFF | (m.shuffle(word, first | 4).bits >> shift) << 16


@dataclass(slots=True)
class Fragment:
    """One lane's part of a matrix, through which it can fetch any element from the lane that has it."""

    arrangement: Arrangement
    width: int
    words: list[Value]
    _fetched: dict[tuple[int, Node], Value] = field(default_factory=dict)

    def fetch(self, row: Bits, column: Bits) -> list[Value]:
        """The element in the low bits of a word, or in two words."""
        m = self.words[0].machine
        found = dict(zip(self.arrangement.row, row, strict=True))
        found |= zip(self.arrangement.column, column, strict=True)
        lane = number([found.get(f"l{bit}", own) for bit, own in enumerate(bits_of(m.lane, 5))], m.u32(0))
        index = [found[f"e{bit}"] for bit in range(self.arrangement.elements.bit_length() - 1)]
        if self.width > WORD:
            return [self._word([m.u32(half), *index], lane) for half in (0, 1)]
        within = (WORD // self.width).bit_length() - 1
        return [self._word(index[within:], lane) >> (number(index[:within], m.u32(0)) * self.width)]

    def _word(self, index: Bits, lane: Value, first: int = 0) -> Value:
        if not index:
            if (first, lane.node) not in self._fetched:
                self._fetched[first, lane.node] = lane.machine.shuffle(self.words[first], lane)
            return self._fetched[first, lane.node]
        *lower, top = index
        if top.known is not None:
            return self._word(lower, lane, first | top.known << len(lower))
        low, high = (self._word(lower, lane, first | bit << len(lower)) for bit in (0, 1))
        return top.ne(0).select(high, low)
