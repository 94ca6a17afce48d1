"""Where a matrix lies in a wave's registers, and the moves from one layout to another.

A product is D[i][j] += F[i][k] * G[j][k]. Each bit of an index has a name, such as `k2`, and a layout says
which bit of the lane or of the register carries it. On a wave of 64, `w` tells the two warps' matrices apart.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from zluda_py.semantics.fragments import WIDTHS, WORD, Arrangement, bits_of, number
from zluda_py.semantics.value import Value

WARP = "w"

Names = tuple[str, ...]
Setting = dict[str, int]  # a bit for each name
Position = Mapping[str, Value]  # the same, where it may depend on the lane
Choice = Callable[[Setting], Value]
Shuffle = Callable[[Value, Value], Value]  # a word, from any lane of the wave


class Layout(NamedTuple):
    """Each field lists its bits from the lowest. Lanes that differ only in a bit named "" hold copies."""

    lane: Names
    word: Names
    within: Names  # among the elements that share a word

    @staticmethod
    def of(arrangement: Arrangement, axes: str, format: str, pairs_warps: bool) -> Layout:
        """The layout that the program sees. `axes` has the letters of the rows and of the columns."""
        names = {
            holder: f"{letter}{bit}"
            for letter, holders in zip(axes, arrangement, strict=True)
            for bit, holder in enumerate(holders)
        }
        lane = tuple(names[f"l{bit}"] for bit in range(5)) + (WARP,) * pairs_warps
        return Layout.packing(lane, [names[f"e{bit}"] for bit in range(len(names) - 5)], format)

    @staticmethod
    def packing(lane: Sequence[str], elements: Sequence[str], format: str) -> Layout:
        count = (WORD // WIDTHS[format]).bit_length() - 1
        return Layout(tuple(lane), tuple(elements[count:]), tuple(elements[:count]))

    @property
    def names(self) -> set[str]:
        return {*self.lane, *self.word, *self.within} - {""}

    @property
    def width(self) -> int:
        return WORD >> len(self.within)

    def word_at(self, bits: Mapping[str, int]) -> int:
        """The index of the word at that position."""
        return sum(bits.get(name, 0) << bit for bit, name in enumerate(self.word))

    def position(self, lane: Value, bits: Mapping[str, int]) -> dict[str, Value]:
        """Of an element of this lane's. The bits of its index that are not given are zero."""
        own = {name: lane.like(bits.get(name, 0)) for name in self.within + self.word}
        return own | dict(zip(self.lane, bits_of(lane, len(self.lane)), strict=True)) | {"": lane.like(0)}


def settings(names: Sequence[str]) -> Iterator[Setting]:
    """Every value of these bits, counting up."""
    for bits in product((0, 1), repeat=len(names)):
        yield dict(zip(names, reversed(bits), strict=True))


def pick(names: Names, position: Position, choice: Choice) -> Value:
    """Selects by these bits of a position, and asks only for the choices that some lane may take."""

    def among(count: int, bits: Setting) -> Value:
        if not count:
            return choice(bits)
        name = names[count - 1]
        if (known := position[name].known) is not None:
            return among(count - 1, bits | {name: known})
        low, high = (among(count - 1, bits | {name: bit}) for bit in (0, 1))
        return position[name].ne(0).select(high, low)

    return among(len(names), {})


def rearrange(words: list[Value], old: Layout, new: Layout, lane: Value, shuffle: Shuffle) -> list[Value]:
    """Where a bit of the word's index trades places with one of the lane, each word needs only one shuffle.

    For that, a lane sends the word whose bit differs from its own by the same as for every other lane.
    """
    assert old.within == new.within and old.names == new.names
    entering = [name for name in old.word if name in new.lane]
    trades = dict(zip(entering, [name for name in old.lane if name in new.word], strict=False))
    sender, receiver = old.position(lane, {}), new.position(lane, {})

    def traded(names: Names, at: Position, choice: Choice, bits: Setting) -> Value:
        """Picks by the bits of `at`, each flipped where it is set in `bits`."""
        return pick(names, at, lambda own: choice(bits | {name: own[name] ^ bits[name] for name in names}))

    def word(wanted: Setting) -> Value:
        def received(bits: Setting) -> Value:
            theirs = {name: sender[other] for name, other in trades.items()}
            sent = traded(tuple(trades), theirs, lambda own: words[old.word_at(own)], bits)
            source = new.position(lane, wanted)
            source |= {other: receiver[name] ^ bits[name] for name, other in trades.items()}
            return shuffle(sent, number([source[name] for name in old.lane], lane.like(0)))

        flips = dict.fromkeys(entering, 0) | {name: wanted[other] for name, other in trades.items()}
        return traded(tuple(entering), receiver, received, wanted | flips)

    return [word(wanted) for wanted in settings(new.word)]
