"""LU and QR factorizations, for batches of small matrices. A block takes one matrix.

Every thread searches or measures a column for itself. That takes no longer than the update that follows,
while a matrix is small, and it leaves all threads agreed without a reduction.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator

from zluda_py.libraries.blas.kernels.launching import THREADS, Template, Thread
from zluda_py.libraries.blas.kernels.numbers import Number, part_types
from zluda_py.libraries.blas.kernels.operands import View
from zluda_py.libraries.blas.kernels.ptx import Code, Shared, Type, Value
from zluda_py.libraries.blas.problems import Element

LARGEST_INVERTED = 32
_HEIGHT_LOG2 = 5
_HEIGHT = 1 << _HEIGHT_LOG2  # the threads cover so many rows of a square at a time


class _SharedSquare:
    def __init__(self, code: Code, element: Element) -> None:
        self.element = element
        self._array = Shared(code, part_types(element), LARGEST_INVERTED**2)

    def load(self, i: Value, j: Value) -> Number:
        return Number(self.element, self._array.load(j.times_plus(LARGEST_INVERTED, i).to(Type.S32)))

    def store(self, i: Value, j: Value, number: Number) -> None:
        self._array.store(j.times_plus(LARGEST_INVERTED, i).to(Type.S32), number.parts)


_Square = View | _SharedSquare


@Template
def lower_upper(thread: Thread, order: Value, a: View, pivots: View | None, info: View | None) -> None:
    """Without `pivots`, no rows are exchanged."""
    _eliminate(thread, order, a, (lambda k, row: _put(thread, pivots, k, row + 1)) if pivots else None)
    _report_singularity(thread, order, a, info)


@Template
def exchange_rows(
    thread: Thread, backwards: bool, order: Value, columns: Value, pivots: View, b: View
) -> None:
    with _spread(thread, 0, columns) as j, thread.code.loop(0, order) as step:
        k = order - 1 - step if backwards else step
        _exchange(b, k, pivots.load(k, _zero(thread)).to(Element.I64).real - 1, j)


@Template
def start_inverse(thread: Thread, order: Value, factors: View, inverse: View, info: View | None) -> None:
    _set_to_identity(thread, order, inverse)
    _report_singularity(thread, order, factors, info)


@Template
def invert(thread: Thread, order: Value, a: View, inverse: View, info: View | None) -> None:
    """The factors are kept in shared memory. A thread has one column of the inverse."""
    code, factors = thread.code, _SharedSquare(thread.code, a.element)
    with _square(thread, _zero(thread), order) as (i, j):
        factors.store(i, j, a.load(i, j))
    code.barrier()
    _set_to_identity(thread, order, inverse)
    code.barrier()

    def exchange(k: Value, row: Value) -> None:
        with _spread(thread, 0, order) as j:
            _exchange(inverse, k, row, j)

    def remainder(i: Value, j: Value, start: Value | int, stop: Value) -> Number:
        total = inverse.load(i, j)
        with code.loop(start, stop) as k:
            total.add_product(-factors.load(i, k), inverse.load(k, j))
        return total

    _eliminate(thread, order, factors, exchange)
    _report_singularity(thread, order, factors, info)
    with _spread(thread, 0, order) as j:
        with code.loop(1, order) as i:
            inverse.store(i, j, remainder(i, j, 0, i))
        with code.loop(0, order) as step:
            i = order - 1 - step
            inverse.store(i, j, remainder(i, j, i + 1, order) / factors.load(i, i))


@Template
def orthogonal_upper(
    thread: Thread,
    rows: Value,
    columns: Value,
    a: View,
    taus: View | None,
    other_columns: Value,
    other: View | None,
    info: View | None,
) -> None:
    """Householder's method, stored as by LAPACK. `other` is multiplied by the inverse of Q."""
    code = thread.code
    with code.loop(0, rows.min(columns)) as k:
        top = a.load(k, k)
        length, is_done = _measure(a, k, rows)
        diagonal = Number(a.element.real, [length.where(top.real < 0, -length)]).to(a.element)
        tau = ((diagonal + -top) / diagonal).where(~is_done)
        code.barrier()
        with code.when(~is_done), _spread(thread, k, rows) as i:
            a.store(i, k, diagonal.where(i.equals(k), a.load(i, k) / (top + -diagonal)))
        if taus:
            with code.when(thread.number.equals(0)):
                taus.store(k, _zero(thread), tau)
        code.barrier()
        with code.when(~is_done):
            with _spread(thread, k + 1, columns) as j:
                _reflect(a, k, rows, tau, a, j)
            if other:
                with _spread(thread, 0, other_columns) as j:
                    _reflect(a, k, rows, tau, other, j)
        code.barrier()
    _report_singularity(thread, rows.min(columns), a, info)


def _eliminate(
    thread: Thread, order: Value, a: _Square, on_pivot: Callable[[Value, Value], None] | None
) -> None:
    code = thread.code
    with code.loop(0, order) as k:
        row = _largest_below(a, k, order) if on_pivot else k
        pivot = a.load(row, k)
        if on_pivot:
            code.barrier()
            on_pivot(k, row)
            with _spread(thread, 0, order) as j:
                _exchange(a, k, row, j)
            code.barrier()
        with code.when(~pivot.equals(0)), _spread(thread, k + 1, order) as i:
            a.store(i, k, a.load(i, k) / pivot)
        code.barrier()
        with _square(thread, k + 1, order) as (i, j):
            element = a.load(i, j)
            element.add_product(-a.load(i, k), a.load(k, j))
            a.store(i, j, element)
        code.barrier()


def _largest_below(a: _Square, k: Value, order: Value) -> Value:
    """The first such row from the diagonal on, by |real| + |imaginary|."""

    def size(i: Value) -> Value:
        return functools.reduce(Value.__add__, map(abs, a.load(i, k).parts))

    row, largest = k.copy(), size(k)
    with k.code.loop(k + 1, order) as i:
        candidate = size(i)
        is_larger = candidate > largest
        row.set(i.where(is_larger, row))
        largest.set(candidate.where(is_larger, largest))
    return row


def _measure(a: View, k: Value, rows: Value) -> tuple[Value, Value]:
    """A column's length from the diagonal on, and whether it is a real number with only zeros below."""
    code, (real, *imaginary) = k.code, a.load(k, k).parts
    rest = abs(imaginary[0]) if imaginary else code.constant(real.type, 0)
    with code.loop(k + 1, rows) as i:
        for size in map(abs, a.load(i, k).parts):
            rest.set(rest.where((size <= rest) | ~rest.equals(rest), size))  # max would drop a NaN
    scale, total = rest.max(abs(real)), code.constant(real.type, 0)
    with code.loop(k, rows) as i:
        for part in a.load(i, k).parts:
            scaled = part / scale
            total.accumulate(scaled, scaled)
    return total.apply("sqrt.rn") * scale, rest.equals(0)


def _reflect(a: View, k: Value, rows: Value, tau: Number, matrix: View, j: Value) -> None:
    """x -= conj(tau) v (v* x), where v is one and then what is below the diagonal in column k."""
    code, always = k.code, k.equals(k)
    total = matrix.load(k, j)
    with code.loop(k + 1, rows) as i:
        total.add_product(a.load(i, k).conjugated(always), matrix.load(i, j))
    weight = -(tau.conjugated(always) * total)
    matrix.store(k, j, matrix.load(k, j) + weight)
    with code.loop(k + 1, rows) as i:
        matrix.store(i, j, matrix.load(i, j) + a.load(i, k) * weight)


def _report_singularity(thread: Thread, order: Value, a: _Square, info: View | None) -> None:
    """The place of the first zero on the diagonal, from 1; or 0."""
    if info:
        first = _zero(thread)
        with thread.code.loop(0, order) as k:
            first.set((k + 1).where(first.equals(0) & a.load(k, k).equals(0), first))
        _put(thread, info, _zero(thread), first)


def _set_to_identity(thread: Thread, order: Value, matrix: View) -> None:
    with _square(thread, _zero(thread), order) as (i, j):
        matrix.store(i, j, Number.constant(thread.code, matrix.element, 1).where(i.equals(j)))


def _exchange(matrix: _Square, i: Value, other: Value, j: Value) -> None:
    first, second = matrix.load(i, j), matrix.load(other, j)
    matrix.store(i, j, second)
    matrix.store(other, j, first)


def _put(thread: Thread, integers: View, index: Value, value: Value) -> None:
    with thread.code.when(thread.number.equals(0)):
        integers.store(index, _zero(thread), Number(Element.I64, [value]))


def _spread(thread: Thread, start: Value | int, stop: Value) -> contextlib.AbstractContextManager[Value]:
    """Shares a range among the threads."""
    return thread.code.loop(thread.number.to(Type.S64) + start, stop, THREADS)


@contextlib.contextmanager
def _square(thread: Thread, start: Value, stop: Value) -> Iterator[tuple[Value, Value]]:
    """Shares the elements whose row and column are both in a range."""
    code, index = thread.code, thread.number.to(Type.S64)
    with (
        code.loop(start + (index >> _HEIGHT_LOG2), stop, THREADS // _HEIGHT) as j,
        code.loop(start + (index & _HEIGHT - 1), stop, _HEIGHT) as i,
    ):
        yield i, j


def _zero(thread: Thread) -> Value:
    return thread.code.constant(Type.S64, 0)
