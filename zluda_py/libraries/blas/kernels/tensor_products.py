"""Products of f16, bf16 and bytes by wmma, for devices that have matrix units."""

import itertools
from typing import Any

from zluda_py.amdgpu_backend.targets import processor_named
from zluda_py.device import Device
from zluda_py.libraries.blas.kernels.epilogues import Output
from zluda_py.libraries.blas.kernels.launching import THREADS, Template, Thread, log2_above
from zluda_py.libraries.blas.kernels.numbers import Number, part_types
from zluda_py.libraries.blas.kernels.operands import View
from zluda_py.libraries.blas.kernels.ptx import Shared, Type, Value
from zluda_py.libraries.blas.kernels.tiles import DEPTH, Slice, Tile
from zluda_py.libraries.blas.problems import Element, Matrix

_EDGE = 16  # of a fragment
_SHAPE = "m16n16k16"
_WARPS_DOWN, _WARPS_ALONG = 2, 4
# For each element: the type of its sums, PTX's name for it, the words of a fragment, and wmma.mma's types.
_FORMATS = {
    Element.F16: (Element.F32, "f16", 8, "f32.f32"),
    Element.BF16: (Element.F32, "bf16", 4, "f32.bf16.bf16.f32"),
    Element.I8: (Element.I32, "s8", 2, "s32.s8.s8.s32"),
}
_SUMS = 8  # in each lane


def suits_matrix_units(device: Device, compute: Element, a: Matrix, b: Matrix) -> bool:
    is_known = a.element is b.element and a.element in _FORMATS
    return is_known and _FORMATS[a.element][0] is compute and _has_matrix_units(device)


def _has_matrix_units(device: Device) -> bool:
    target = device.target((THREADS, 1, 1))
    return target.backend == "amdgpu" and processor_named(target.processor).matrix_units is not None


def _vector(values: list[Value]) -> str:
    return f"{{{', '.join(map(str, values))}}}"


class _Factor(Slice):
    """A slice in shared memory, as it is stored and row after row."""

    def __init__(self, thread: Thread, element: Element, side: int, across: Value) -> None:
        super().__init__(thread, side, across)
        self._code, self._size = thread.code, element.size
        _, self._format, self._words, _ = _FORMATS[element]
        self._pitch = DEPTH + 16 // element.size  # so that rows start in different banks
        self._start = thread.code.shared_array(side * self._pitch * element.size)

    def store(self) -> None:
        for place, number in self.fetched(self._pitch * self._size, self._size):
            self._code.emit(f"st.shared.b{8 * self._size}", f"[{self._start + place}]", number.real)

    def fragments(self, matrix: str, first_row: Value, count: int) -> list[str]:
        """The matrix is `a` with its order, or `b` with its."""
        line = self._pitch * self._size
        start, loaded = first_row.times_plus(line, self._start), []
        for row in range(0, count * _EDGE, _EDGE):
            loaded.append(_vector([self._code.register(Type.B32) for _ in range(self._words)]))
            opcode = f"wmma.load.{matrix}.{_SHAPE}.shared.{self._format}"
            self._code.emit(opcode, loaded[-1], f"[{start}+{row * line}]", self._pitch)
        return loaded


@Template
def tensor_product(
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
    code, output, (sum_type,) = thread.code, Output(*outputs), part_types(compute)
    top, left, start, stop = tile.locate(thread, output.d, gate, inner, a, b_transposed)

    warp, lane = thread.number >> 5, thread.number & 31
    down, along = tile.side // _WARPS_DOWN // _EDGE, tile.side // _WARPS_ALONG // _EDGE  # fragments a warp
    row, column = (warp >> 2) * (down * _EDGE), (warp & _WARPS_ALONG - 1) * (along * _EDGE)
    a_slice, b_slice = (_Factor(thread, a.element, tile.side, across) for across in (a_across, b_across))
    sums = [[code.constant(sum_type, 0) for _ in range(_SUMS)] for _ in range(down * along)]
    # Each round multiplies the last round's slices while the next ones are on their way from memory.
    with code.loop(start, stop + DEPTH, DEPTH) as k:
        a_slice.fetch(a, top, rows, k, stop)
        b_slice.fetch(b_transposed, left, columns, k, stop)
        with code.when(k > start):
            xs = a_slice.fragments("a.sync.aligned.row", row, down)
            ys = b_slice.fragments("b.sync.aligned.col", column, along)
            opcode = f"wmma.mma.sync.aligned.row.col.{_SHAPE}.{_FORMATS[a.element][3]}"
            for vector, (y, x) in zip(map(_vector, sums), itertools.product(ys, xs), strict=True):
                code.emit(opcode, vector, x, y, vector)
        code.barrier()
        a_slice.store()
        b_slice.store()
        code.barrier()

    # The sums leave through shared memory, a fragment of each warp's at a time. So neighbours write
    # neighbours, and the kernel holds the epilogue only once.
    results, own = Shared(code, [sum_type], THREADS * _SUMS), warp * (_EDGE * _EDGE)
    with code.loop(0, len(sums)) as number:
        (place,) = results.places(own)
        code.emit(f"wmma.store.d.sync.aligned.col.{_SHAPE}.shared.{sum_type}", place, _vector(sums[0]))
        for fragment, following in itertools.pairwise(sums):
            for total, successor in zip(fragment, following, strict=True):
                total.set(successor)
        code.barrier()
        first_row = top + (number & down - 1).times_plus(_EDGE, row).to(Type.S64)
        first_column = left + (number >> log2_above(down)).times_plus(_EDGE, column).to(Type.S64)
        with code.loop(0, _EDGE * _EDGE, 32) as first:
            index = first + lane
            i, j = first_row + (index & _EDGE - 1).to(Type.S64), first_column + (index >> 4).to(Type.S64)
            with code.when(output.d.keeps(i, j, (i < rows) & (j < columns))):
                output.write(i, j, Number(compute, results.load(own + index)))
        code.barrier()
