"""Multiplies by a triangular matrix, or by its inverse, in place."""

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.kernels import products
from zluda_py.libraries.blas.kernels.launching import THREADS, Template, Thread, pieces
from zluda_py.libraries.blas.kernels.numbers import Number, arithmetic, part_types
from zluda_py.libraries.blas.kernels.operands import ScaleView, View, as_scale
from zluda_py.libraries.blas.kernels.ptx import Shared, Type, Value
from zluda_py.libraries.blas.problems import Band, Element, Matrix, Product, Structure, Triangular

_HEIGHT_LOG2 = 5
_HEIGHT = 1 << _HEIGHT_LOG2  # a block has a thread for each element of so many rows, of _WIDTH columns
_WIDTH = THREADS // _HEIGHT
_LEAF = 64  # a triangle with more diagonals than this is halved, so that most of its work is a product


def apply(stream: Stream, problem: Triangular) -> None:
    scale = as_scale(problem.alpha)
    _apply(stream, problem, scale if isinstance(scale, Matrix) else None)


def _apply(stream: Stream, problem: Triangular, gate: Matrix | None) -> None:
    """`gate` is the whole problem's factor, if that is in device memory: at zero, no part reads `t`."""
    solve, alpha, t, x, batch = problem
    assert t.band
    lower, order = t.band.above == 0, t.rows
    diagonals = min(max(t.band), order - 1)
    if diagonals < _LEAF or t.packing or alpha == 0:  # a part of a packed matrix is not a `Matrix`
        grid = pieces(x.columns, _WIDTH), 1, batch
        shape = order, x.columns, diagonals, int(lower)
        _triangle.launch(
            stream, grid, bool(solve), arithmetic(x.element, x), *shape, gate, as_scale(alpha), t, x
        )
        return

    middle = pieces(order // 2, _LEAF) * _LEAF
    # The results of the first half do not depend on the second.
    first, second = (range(middle), range(middle, order))[:: 1 if lower else -1]
    x_first, x_second = (_part(x, half, range(x.columns)) for half in (first, second))
    on_first = Triangular(solve, alpha, _part(t, first, first), x_first, batch)
    on_second = Triangular(solve, 1 if solve else alpha, _part(t, second, second), x_second, batch)
    factor, kept = (-1, alpha) if solve else (alpha, 1)
    corner = _part(t, second, first)
    _apply(stream, on_first if solve else on_second, gate)
    update = Product(x.element, factor, corner, x_first, kept, x_second, x_second, batch)
    products.multiply(stream, update, gate)
    _apply(stream, on_second if solve else on_first, gate)


def _part(matrix: Matrix, rows: range, columns: range) -> Matrix:
    offset = rows.start * matrix.row_stride + columns.start * matrix.column_stride
    part = matrix._replace(
        address=matrix.address + offset * matrix.element.size, rows=len(rows), columns=len(columns)
    )
    if not matrix.band or rows == columns:
        return part
    shift = rows.start - columns.start
    band = Band(matrix.band.below - shift, matrix.band.above + shift)
    is_full = band.below >= len(rows) - 1 and band.above >= len(columns) - 1
    return part._replace(structure=Structure.GENERAL, band=None if is_full else band)


@Template
def _triangle(
    thread: Thread,
    solve: bool,
    compute: Element,
    order: Value,
    columns: Value,
    diagonals: Value,
    lower: Value,
    gate: View | None,
    alpha: ScaleView,
    t: View,
    x: View,
) -> None:
    """A block takes a few columns of `x` from end to end. An upper triangle is a lower one read backwards."""
    code = thread.code
    row, column = thread.number & _HEIGHT - 1, thread.number >> _HEIGHT_LOG2
    j, zero = thread.x.times_plus(_WIDTH, column.to(Type.S64)), code.constant(Type.S64, 0)
    factor = alpha.load(zero, zero).to(compute)
    needed = ~(gate.load(zero, zero) if gate else factor).equals(0)
    last, is_lower = order - 1, lower > 0

    def stored(index: Value) -> Value:
        return index.where(is_lower, last - index)

    def entry(i: Value, k: Value) -> Number:
        return t.load(stored(i), stored(k), needed & (i < order) & (k <= i)).to(compute)

    def substitute(top: Value, rest: Number) -> None:
        """Solves with the square on the diagonal, a row at a time."""
        square = Shared(code, part_types(compute), _HEIGHT * _HEIGHT)
        solved = Shared(code, part_types(compute), THREADS)
        with code.loop(column, _HEIGHT, _WIDTH) as k:
            element = entry(top + row.to(Type.S64), top + k.to(Type.S64))
            square.store(k.times_plus(_HEIGHT, row), element.parts)
        code.barrier()
        with code.loop(0, (order - top).min(_HEIGHT).to(Type.S32)) as k:
            element = Number(compute, square.load(k.times_plus(_HEIGHT, row)))
            with code.when(row.equals(k)):
                rest.set((rest / element).where(~element.equals(1), rest))
                solved.store(thread.number, rest.parts)
            code.barrier()
            with code.when((row > k) & ((row - k).to(Type.S64) <= diagonals)):
                rest.add_product(-element, Number(compute, solved.load(column.times_plus(_HEIGHT, k))))

    with code.loop(0, order, _HEIGHT) as done:
        # A solution needs the new values of earlier rows, and a product the old ones.
        top = done if solve else (last & -_HEIGHT) - done
        i = top + row.to(Type.S64)
        inside = (i < order) & (j < columns)
        total = Number.constant(code, compute)
        with code.loop((i - diagonals).max(0), (top if solve else i).where(inside & needed, 0)) as k:
            total.add_product(entry(i, k), x.load(stored(k), j).to(compute))
        own = x.load(stored(i), j, inside & needed).to(compute)
        if solve:
            total = own.scaled(factor) + -total
            substitute(top, total)
        else:
            total = (total + own.scaled(entry(i, i))).scaled(factor)
            code.barrier()
        with code.when(inside):
            x.store(stored(i), j, total.where(needed))
        code.barrier()
