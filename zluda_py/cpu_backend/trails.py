"""Prefetches in grid-stride loops, by the trail that the warp before left.

Each warp takes the same long steps, and the next one jumps back. The processor cannot follow so many streams.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from zluda_py.cpu_backend.abi import TRAILS, BlockField
from zluda_py.cpu_backend.prefetch import CACHE_LINE, prefetch_line
from zluda_py.cpu_backend.vectors import VectorBuilder
from zluda_py.llvm_ir import Operand

_MOVES_AHEAD = 4
_ZERO = Operand("i64", "0")


class Run(NamedTuple):
    start: Operand
    size: int


class _Word(IntEnum):
    """A trail is `PERIOD` equal steps, then a jump, and so on."""

    LAST = 0
    STEP = 1
    TAKEN = 2  # steps since the last jump
    PERIOD = 3
    JUMP = 4


def follow_trail(code: VectorBuilder, block: Operand, number: int, runs: Sequence[Run]) -> None:
    """Runs of one size are taken to move together."""
    size = runs[0].size
    trail = code.offset(block, BlockField.TRAILS + number % TRAILS * 8 * len(_Word))
    distance = _distance_ahead(code, trail, code.cast("ptrtoint", runs[0].start, "i64"))
    starts = [code.offset(run.start, distance) for run in runs if run.size == size]
    # Zen 3 gains most from a loop that takes the arrays in turn, and little from prefetches in a row.
    before, loop, after = code.current_label, code.fresh("lines"), code.fresh("lines")
    further = Operand("i64", f"%{code.fresh()}")
    code.jump(loop)
    code.start_block(loop)
    line = code.phi([(_ZERO, before), (further, loop)])
    for start in starts:
        prefetch_line(code, code.offset(start, line))
    code.do(f"{further.text} = add {line}, {CACHE_LINE}")
    code.branch(code.compare("ult", further, size), loop, after)
    code.start_block(after)


def _distance_ahead(code: VectorBuilder, trail: Operand, address: Operand) -> Operand:
    """Records a move. Gives 0 if the move was a surprise."""
    places = [code.offset(trail, 8 * word) for word in _Word]
    last, step, taken, period, jump = (code.load("i64", place, 8) for place in places)
    move = code.binary("sub", address, last)
    code.store(address, places[_Word.LAST], 8)
    is_step = code.compare("eq", move, step)
    is_foreseen = code.binary("or", is_step, code.compare("eq", move, jump))

    def turn() -> list[Operand]:
        is_jump = code.any_of(taken)
        words = [code.select(is_jump, *two) for two in ((step, move), (taken, period), (move, jump))]
        for word, value in zip((_Word.STEP, _Word.PERIOD, _Word.JUMP), words, strict=True):
            code.store(value, places[word], 8)
        return [_ZERO, *words]

    taken, step, period, jump = code.either(
        [is_step], lambda: [code.binary("add", taken, 1), step, period, jump], turn
    )
    code.store(taken, places[_Word.TAKEN], 8)
    # At most one jump lies ahead. With no period yet, the subtraction leaves the limit as it is.
    limit = Operand("i64", str(_MOVES_AHEAD - 2))
    steps = code.binary("add", code.call("i64", "llvm.umin.i64", code.binary("sub", period, 1), limit), 1)
    has_jump = code.compare("ule", code.binary("sub", period, taken), steps)
    distance = code.binary("add", code.binary("mul", step, steps), code.select(has_jump, jump, step))
    return code.select(is_foreseen, distance, _ZERO)
