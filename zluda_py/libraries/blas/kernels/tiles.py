"""What the tiled products share: a block's place in the result, and slices of operands on their way in."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from zluda_py.libraries.blas.kernels.launching import THREADS_LOG2, Thread
from zluda_py.libraries.blas.kernels.numbers import Number
from zluda_py.libraries.blas.kernels.operands import View
from zluda_py.libraries.blas.kernels.ptx import Type, Value

SIDE_LOG2 = THREADS_LOG2 // 2  # a tile's threads stand in a square
SIDE = 1 << SIDE_LOG2
DEPTH = SIDE  # of the slices of the operands that shared memory holds


class Tile(NamedTuple):
    side: int

    def locate(
        self, thread: Thread, d: View, gate: View | None, inner: Value, a: View, b_transposed: View
    ) -> tuple[Value, Value, Value, Value]:
        """Its top and left, and its range of the inner dimension. The block ends here if it has no work."""
        top, left = thread.x * self.side, thread.y * self.side
        bottom, right = top + (self.side - 1), left + (self.side - 1)
        if (unneeded := d.lacks(top, bottom, left, right)) is not None:
            thread.code.leave_if(unneeded)
        return top, left, *inner_range(gate, inner, (a, top, bottom), (b_transposed, left, right))


def inner_range(gate: View | None, inner: Value, *operands: tuple[View, Value, Value]) -> tuple[Value, Value]:
    """The part of the inner dimension that matters to these operands, each with a first and a last row."""
    start = inner.code.constant(Type.S64, 0)
    stop = inner.where(~gate.load(start, start).equals(0), 0) if gate else inner
    for view, top, bottom in operands:
        start, stop = view.columns_used(top, bottom, start, stop)
    return start, stop


class Slice:
    """The part of an operand that a tile needs next: `side` rows and DEPTH columns."""

    def __init__(self, thread: Thread, side: int, across: Value) -> None:
        self._side = side
        # The threads load a square at a time, in which neighbours follow the operand's storage.
        low, high = thread.number & SIDE - 1, thread.number >> SIDE_LOG2
        self._row, self._column = high.where(across > 0, low), low.where(across > 0, high)
        self._pending: list[Callable[[], Number]] = []

    def fetch(self, view: View, top: Value, rows: Value, left: Value, columns: Value) -> None:
        first, j = top + self._row.to(Type.S64), left + self._column.to(Type.S64)
        rows_left = (rows - first).min(self._side).to(Type.S32).where(j < columns, 0)
        self._pending = [view.fetch(first + row, j, rows_left > row) for row in range(0, self._side, SIDE)]

    def fetched(self, down: int, across: int) -> Iterator[tuple[Value, Number]]:
        """This thread's elements, each with its place in an array that has those strides."""
        first = self._column.times_plus(across, self._row * down)
        for square, element in enumerate(self._pending):
            yield first + square * SIDE * down, element()
