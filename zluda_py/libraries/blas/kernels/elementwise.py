"""The problems in which each thread has one element to itself."""

from collections.abc import Hashable

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.kernels.launching import (
    THREADS,
    THREADS_LOG2,
    Template,
    Thread,
    log2_above,
    pieces,
    split,
)
from zluda_py.libraries.blas.kernels.numbers import arithmetic
from zluda_py.libraries.blas.kernels.operands import ScaleView, View, as_scale, runs_across, term
from zluda_py.libraries.blas.kernels.ptx import Type, Value
from zluda_py.libraries.blas.problems import Element, Matrix, Mixing, Scaling, Sum, Swap


def add(stream: Stream, problem: Sum) -> None:
    compute, alpha, a, beta, b, d, batch = problem
    second = (as_scale(beta), b) if b else (None, None)
    _launch(_sum, stream, batch, d, arithmetic(compute, d), as_scale(alpha), a, *second)


def scale(stream: Stream, problem: Scaling) -> None:
    a, b, d = problem
    _launch(_scaling, stream, 1, d, arithmetic(d.element, d), a, b)


def mix(stream: Stream, problem: Mixing) -> None:
    compute, x, y, factors, negate_yx = problem
    _launch(_mixing, stream, 1, x, y, arithmetic(compute, x), bool(negate_yx), *map(as_scale, factors))


def swap(stream: Stream, problem: Swap) -> None:
    _launch(_swap, stream, 1, *problem)


def _launch(template: Template, stream: Stream, batch: int, result: Matrix, *others: Hashable) -> None:
    if runs_across(result):
        result = result.transposed()
        others = tuple(each.transposed() if isinstance(each, Matrix) else each for each in others)
    # Where an operand lies the other way, a square block uses whole cache lines of both.
    square = result.columns > 1 and any(isinstance(each, Matrix) and runs_across(each) for each in others)
    height_log2 = min(log2_above(result.rows), THREADS_LOG2 // 2 if square else THREADS_LOG2)
    grid = pieces(result.rows, 1 << height_log2), pieces(result.columns, THREADS >> height_log2), batch
    template.launch(stream, grid, result.rows, result.columns, height_log2, result, *others)


def _element(thread: Thread, rows: Value, columns: Value, height: Value, result: View) -> tuple[Value, Value]:
    """A thread that has none leaves. `height` is the logarithm of a block's."""
    height = height.to(Type.S32)
    row, column = split(thread.number, height)
    i = (thread.x << height) + row.to(Type.S64)
    j = (thread.y << (-height + THREADS_LOG2)) + column.to(Type.S64)
    thread.code.leave_if(~result.keeps(i, j, (i < rows) & (j < columns)))
    return i, j


@Template
def _sum(
    thread: Thread,
    rows: Value,
    columns: Value,
    height: Value,
    d: View,
    compute: Element,
    alpha: ScaleView,
    a: View,
    beta: ScaleView | None,
    b: View | None,
) -> None:
    i, j = _element(thread, rows, columns, height, d)
    if beta and b:
        d.store(i, j, term(alpha, a, i, j, compute) + term(beta, b, i, j, compute))
        return
    factor = alpha.load(i, j).to(compute)
    element = a.load(i, j, ~factor.equals(0))
    scaled = element.to(compute).scaled(factor).to(d.element)
    d.store(i, j, element.to(d.element).where(factor.equals(1), scaled))


@Template
def _scaling(
    thread: Thread, rows: Value, columns: Value, height: Value, d: View, compute: Element, a: View, b: View
) -> None:
    i, j = _element(thread, rows, columns, height, d)
    d.store(i, j, a.load(i, j).to(compute) * b.load(i, j).to(compute))


@Template
def _mixing(
    thread: Thread,
    rows: Value,
    columns: Value,
    height: Value,
    x: View,
    y: View,
    compute: Element,
    negate_yx: bool,
    *factors: ScaleView,
) -> None:
    i, j = _element(thread, rows, columns, height, x)
    xx, xy, yx, yy = (term(f, v, i, j, compute) for f, v in zip(factors, (x, y, x, y), strict=True))
    x.store(i, j, xx + xy)
    y.store(i, j, (-yx if negate_yx else yx) + yy)


@Template
def _swap(thread: Thread, rows: Value, columns: Value, height: Value, x: View, y: View) -> None:
    i, j = _element(thread, rows, columns, height, x)
    from_x, from_y = x.load(i, j), y.load(i, j)
    x.store(i, j, from_y)
    y.store(i, j, from_x)
