"""Matrix products: in tiles through shared memory, or for thin shapes as dot products."""

import itertools
from typing import Any

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.kernels.epilogues import Output
from zluda_py.libraries.blas.kernels.launching import (
    THREADS,
    THREADS_LOG2,
    Template,
    Thread,
    log2_above,
    pieces,
    split,
)
from zluda_py.libraries.blas.kernels.numbers import Number, arithmetic, part_types
from zluda_py.libraries.blas.kernels.operands import Scale, View, as_scale, runs_across, transposed
from zluda_py.libraries.blas.kernels.ptx import Shared, Type, Value
from zluda_py.libraries.blas.kernels.tensor_products import suits_matrix_units, tensor_product
from zluda_py.libraries.blas.kernels.tiles import DEPTH, SIDE, SIDE_LOG2, Slice, Tile, inner_range
from zluda_py.libraries.blas.problems import Element, Epilogue, Matrix, Product

_RUN = 4  # a thread's rows, and its columns, come in runs that one instruction loads
_THIN = 4  # a product with a size of at most this would leave a tile nearly empty
_LONG = 512  # sums of this length are shared out, if there are too few of them to occupy the device
_RESIDENT = 4 * THREADS  # threads that keep a multiprocessor busy
_IN_FLIGHT = 4  # loads that a thread of the thin form starts before it waits
_NO_EPILOGUE = Epilogue()


_SMALL, _LARGE = Tile(SIDE * _RUN), Tile(2 * SIDE * _RUN)


def multiply(stream: Stream, problem: Product, gate: Matrix | None = None) -> None:
    """`gate` is a factor in device memory. If it is zero, then so is `a b`, and neither is read."""
    compute, alpha_factor, a, b, beta_factor, c, d, batch, epilogue = problem
    alpha, beta = as_scale(alpha_factor), as_scale(beta_factor)
    bias, activation, auxiliary = epilogue or _NO_EPILOGUE
    inner = 0 if alpha == 0 else a.columns
    if isinstance(alpha, Matrix) and not alpha.row_stride:
        gate = alpha
    if d.rows < d.columns if min(d.rows, d.columns) <= _THIN else runs_across(d):
        a, b, c, d = b.transposed(), a.transposed(), c.transposed(), d.transposed()
        alpha, beta = transposed(alpha), transposed(beta)
        bias, auxiliary = bias and bias.transposed(), auxiliary and auxiliary.transposed()

    compute = finish = arithmetic(compute, d)
    if compute is Element.I32 and (bias or activation or d.element is not compute or not _whole(alpha, beta)):
        finish = Element.F32
    operands = (compute, d.rows, d.columns, inner, gate, a, b.transposed())
    output = (finish, alpha, beta, c, d, bias, activation, auxiliary)
    multiprocessors, elements = stream.context.device.info.multiprocessors, d.rows * d.columns * batch
    if min(d.columns, inner) <= _THIN or (inner >= _LONG and elements < multiprocessors * THREADS):
        across = runs_across(a)
        sharing_log2 = _choose_sharing(across, d.rows, inner, pieces(multiprocessors * _RESIDENT, elements))
        grid = pieces(d.rows, THREADS >> sharing_log2), d.columns, batch
        _thin_product.launch(stream, grid, sharing_log2, int(across), *operands, *output)
    else:
        tile = _choose_tile(compute, d, batch, multiprocessors)
        grid = pieces(d.rows, tile.side), pieces(d.columns, tile.side), batch
        directions = int(runs_across(a)), int(not runs_across(b))
        product = (
            tensor_product if suits_matrix_units(stream.context.device, compute, a, b) else _tiled_product
        )
        product.launch(stream, grid, tile, *directions, *operands, *output)


def _whole(*scales: Scale) -> bool:
    return all(
        scale.element is Element.I32 if isinstance(scale, Matrix) else scale.real.is_integer()
        for scale in scales
    )


def _choose_sharing(across: bool, rows: int, inner: int, to_fill_device: int) -> int:
    """The logarithm of how many threads share a sum. A wave should read neighbours in `a`, and be busy."""
    wanted = max(64 if across else 8, THREADS >> log2_above(rows), to_fill_device)
    return log2_above(min(wanted, THREADS, pieces(inner, _IN_FLIGHT)))


def _choose_tile(compute: Element, d: Matrix, batch: int, multiprocessors: int) -> Tile:
    """The large one reads half as much for each sum, if there are registers for it and work for all."""
    if compute not in (Element.F32, Element.I32) or min(d.rows, d.columns) < _LARGE.side:
        return _SMALL
    blocks = pieces(d.rows, _LARGE.side) * pieces(d.columns, _LARGE.side) * batch
    return _LARGE if blocks >= 2 * multiprocessors else _SMALL


class _Slice(Slice):
    """In shared memory, in the type of the sums and column after column."""

    def __init__(self, thread: Thread, compute: Element, side: int, across: Value) -> None:
        super().__init__(thread, side, across)
        self._compute = compute
        self.pitch = side + _RUN  # so that a row's elements fall in different banks
        self.memory = Shared(thread.code, part_types(compute), DEPTH * self.pitch)

    def store(self) -> None:
        for place, number in self.fetched(1, self.pitch):
            self.memory.store(place, number.to(self._compute).parts)

    def runs(self, column: Value, position: Value) -> list[Number]:
        """The elements of a column that the threads at one position along the tile's side need."""
        first = column.times_plus(self.pitch, position * _RUN)
        starts = range(0, self._side, SIDE * _RUN)
        return [Number(self._compute, parts) for at in starts for parts in self.memory.load_four(first + at)]


def _place_in_tile(position: Value, number: Value) -> Value:
    """Of the row or column with this number among a thread's."""
    return (number & -_RUN).times_plus(SIDE, position.times_plus(_RUN, number & _RUN - 1))


@Template
def _tiled_product(
    thread: Thread,
    tile: Tile,
    a_across: Value,
    b_across: Value,
    compute: Element,
    rows: Value,
    columns: Value,
    inner: Value,
    gate: View | None,
    a: View,
    b_transposed: View,
    *outputs: Any,
) -> None:
    code, output, side = thread.code, Output(*outputs), tile.side
    top, left, start, stop = tile.locate(thread, output.d, gate, inner, a, b_transposed)

    down, along, count = thread.number & SIDE - 1, thread.number >> SIDE_LOG2, side // SIDE
    a_slice, b_slice = _Slice(thread, compute, side, a_across), _Slice(thread, compute, side, b_across)
    sums = [[Number.constant(code, compute) for _ in range(count)] for _ in range(count)]  # by column
    # Each round multiplies the last round's slices while the next ones are on their way from memory.
    with code.loop(start, stop + DEPTH, DEPTH) as k:
        a_slice.fetch(a, top, rows, k, stop)
        b_slice.fetch(b_transposed, left, columns, k, stop)
        with code.when(k > start), code.loop(0, DEPTH) as step:
            xs, ys = a_slice.runs(step, down), b_slice.runs(step, along)
            for column, y in zip(sums, ys, strict=True):
                for total, x in zip(column, xs, strict=True):
                    total.add_product(x, y)
        code.barrier()
        a_slice.store()
        b_slice.store()
        code.barrier()

    # The sums leave through shared memory, a column of each thread's at a time. So neighbours write
    # neighbours, and the kernel holds the epilogue only once.
    with code.loop(0, count) as number:
        for row, total in enumerate(sums[0]):
            place = _place_in_tile(down, code.constant(Type.S32, row))
            a_slice.memory.store(along.times_plus(a_slice.pitch, place), total.parts)
        for column, following in itertools.pairwise(sums):
            for total, successor in zip(column, following, strict=True):
                total.set(successor)
        code.barrier()
        with code.loop(thread.number, side * SIDE, THREADS) as index:
            place, owner = index & side - 1, index >> log2_above(side)
            i, j = top + place.to(Type.S64), left + _place_in_tile(owner, number).to(Type.S64)
            with code.when(output.d.keeps(i, j, (i < rows) & (j < columns))):
                parts = a_slice.memory.load(owner.times_plus(a_slice.pitch, place))
                output.write(i, j, Number(compute, parts))
        code.barrier()


@Template
def _thin_product(
    thread: Thread,
    sharing_log2: Value,
    a_across: Value,
    compute: Element,
    rows: Value,
    columns: Value,
    inner: Value,
    gate: View | None,
    a: View,
    b_transposed: View,
    *outputs: Any,
) -> None:
    """A block has some rows of one column, and a few threads share each element's sum."""
    code, output, across = thread.code, Output(*outputs), a_across > 0
    sharing_log2 = sharing_log2.to(Type.S32)
    height_log2, one = -sharing_log2 + THREADS_LOG2, code.constant(Type.S32, 1)
    low, high = split(thread.number, sharing_log2.where(across, height_log2))
    row, share, sharing = high.where(across, low), low.where(across, high), one << sharing_log2
    i, j = (thread.x << height_log2) + row.to(Type.S64), thread.y
    wanted = output.d.keeps(i, j, i < rows)
    start, stop = inner_range(gate, inner.where(wanted, 0), (a, i, i), (b_transposed, j, j))

    total, step = Number.constant(code, compute), sharing.to(Type.S64)
    with code.loop(start + share.to(Type.S64), stop, step * _IN_FLIGHT) as first:
        places = [(k, k < stop) for k in (step.times_plus(n, first) for n in range(_IN_FLIGHT))]
        for x, y in [(a.fetch(i, k, inside), b_transposed.fetch(j, k, inside)) for k, inside in places]:
            total.add_product(x().to(compute), y().to(compute))

    partial_sums = Shared(code, part_types(compute), THREADS)
    own = (share << height_log2) + row
    with code.repeat(lambda: sharing > 1):
        partial_sums.store(own, total.parts)
        code.barrier()
        sharing.set(sharing >> 1)
        with code.when(share < sharing):
            total.set(total + Number(compute, partial_sums.load(own + (sharing << height_log2))))
        code.barrier()
    with code.when(wanted & share.equals(0)):
        output.write(i, j, total)
