"""Matrices and factors on their way into a kernel.

Each has a form, for which the kernel is compiled, and words, which are its parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

from zluda_py.libraries.blas.kernels.numbers import Number, part_types
from zluda_py.libraries.blas.kernels.ptx import Code, Type, Value
from zluda_py.libraries.blas.problems import Band, Element, Factor, Matrix, Packing, Stored, Structure

_EVERY_DIAGONAL = Band(1 << 60, 1 << 60)
_COMPLEX = (Element.C32, Element.C64)

Scale = Matrix | complex  # a factor: one for each element of the result, or one for all


def as_scale(factor: Factor) -> Scale:
    if isinstance(factor, Stored):
        address, element, conjugated, row_stride, batch_stride = factor
        return Matrix(address, element, 1, 1, row_stride, 0, batch_stride, conjugated=conjugated)
    return complex(factor)


def transposed(scale: Scale) -> Scale:
    return scale.transposed() if isinstance(scale, Matrix) else scale


def runs_across(matrix: Matrix) -> bool:
    """Whether a row's elements lie closer together than a column's."""
    if matrix.rows == 1 or matrix.columns == 1:
        return matrix.columns > 1
    if matrix.packing:
        return matrix.packing is Packing.ROWS
    return 0 < abs(matrix.column_stride) < abs(matrix.row_stride)


class Layout(NamedTuple):
    """A matrix's form."""

    element: Element
    structure: Structure | None  # None if every element is stored
    packing: Packing | None


def describe(matrix: Matrix, words: list[float]) -> Layout:
    """Adds the words, in the order in which `View` takes them."""
    address, element, order, _, down, across, batch_stride, pointers, conjugated, structure, band, packing = (
        matrix
    )
    words += (address, pointers, batch_stride)
    if element in _COMPLEX:
        words.append(conjugated)
    if element is Element.BF16:
        words.append(0)
    if band is None and structure is Structure.GENERAL:
        words += (down, across)
        return Layout(element, None, None)
    band = band or _EVERY_DIAGONAL
    if packing is None:
        words += (down, across, *band)
    else:
        by_columns = packing is Packing.COLUMNS
        lines_grow = (band.below if by_columns else band.above) == 0
        first_step = 1 if lines_grow else order - 1
        words += (*((1, first_step) if by_columns else (first_step, 1)), *band, 1 if lines_grow else -1)
    return Layout(element, structure, packing)


class View:
    """One matrix of a batch, in a kernel. The caller keeps within its rows and columns."""

    def __init__(self, code: Code, layout: Layout, batch: Value) -> None:
        self._code = code
        self.element, self._structure, self._packing = layout
        size = self.element.size
        self._address, pointers = code.parameter(), code.parameter()
        self._start = code.parameter() * size * batch
        self._conjugated = code.parameter() > 0 if self.element.is_complex else None
        # If it saw a constant, LLVM 21 would widen each guarded load at once, and so wait for it.
        self._zero = code.parameter() if self.element is Element.BF16 else None
        self._down, self._across = code.parameter() * size, code.parameter() * size
        self._band = (code.parameter(), code.parameter()) if self._structure else None
        self._growth = code.parameter() * size if self._packing else None  # of each packed line over the last
        self._mirrored = self._structure in (Structure.SYMMETRIC, Structure.HERMITIAN)
        with code.when(pointers > 0):
            pointer = code.compute(Type.S64, "ld.global.s64", f"[{batch.times_plus(8, pointers)}]")
            self._address.set(self._address + pointer)

    def load(self, i: Value, j: Value, wanted: Value | None = None) -> Number:
        """Zero, without an access, where it is not wanted."""
        return self.fetch(i, j, wanted)()

    def fetch(self, i: Value, j: Value, wanted: Value | None = None) -> Callable[[], Number]:
        """Starts a load. Nothing waits for the memory until the result is called."""
        if self._structure is None:
            stored = self._read(i, j, wanted)
            return lambda: self._conjugate(stored)
        in_place, diagonal = self._holds(i, j), i.equals(j)
        if self._mirrored:
            i, j = i.where(in_place, j), j.where(in_place, i)
        present = self._holds(i, j) if self._mirrored else in_place
        if self._structure is Structure.UNIT_DIAGONAL:
            present &= ~diagonal
        stored = self._read(i, j, _both(present, wanted))

        def finish() -> Number:
            number = self._conjugate(stored)
            if self._structure is Structure.HERMITIAN:
                return number.conjugated(~in_place).made_real(diagonal)
            if self._structure is Structure.UNIT_DIAGONAL:
                one = Number.constant(self._code, Element.F32, 1).to(self.element)
                return one.where(_both(diagonal, wanted), number)
            return number

        return finish

    def store(self, i: Value, j: Value, number: Number) -> None:
        """For an element that it `keeps`."""
        number = self._conjugate(number.to(self.element))
        if self._structure is Structure.HERMITIAN:
            number = number.made_real(i.equals(j))
        for part, (type, place) in zip(number.parts, self._places(i, j), strict=True):
            self._code.emit(f"st.global.{type}", place, part)

    def keeps(self, i: Value, j: Value, wanted: Value) -> Value:
        return self._holds(i, j) & wanted if self._band else wanted

    def columns_used(self, top: Value, bottom: Value, start: Value, stop: Value) -> tuple[Value, Value]:
        """Narrows a range of columns to where the rows from `top` to `bottom` may be other than zero."""
        if not self._band:
            return start, stop
        below, above = self._band
        if self._mirrored:
            below = above = below.max(above)
        return start.max(top - below), stop.min(bottom + above + 1)

    def lacks(self, top: Value, bottom: Value, left: Value, right: Value) -> Value | None:
        """Whether it keeps nothing of a rectangle; None if that cannot be."""
        return (top - right > self._band[0]) | (left - bottom > self._band[1]) if self._band else None

    def bit(self, i: Value, j: Value) -> tuple[str, Value]:
        """For a matrix of bits: the aligned word that holds one, and its mask."""
        assert self.element.size == 1
        number = self._offset(i, j, self._start + ((self._address & 3) << 3))
        word = (self._address & -4) + ((number >> 5) << 2)
        return f"[{word}]", self._code.constant(Type.S32, 1) << (number.to(Type.S32) & 31)

    def _holds(self, i: Value, j: Value) -> Value:
        assert self._band
        return (i - j <= self._band[0]) & (j - i <= self._band[1])

    def _offset(self, i: Value, j: Value, origin: Value) -> Value:
        offset = j.times_plus(self._across, i.times_plus(self._down, origin))
        if self._growth is None:
            return offset
        line = j if self._packing is Packing.COLUMNS else i
        return (line * (line - 1) >> 1).times_plus(self._growth, offset)

    def _places(self, i: Value, j: Value) -> list[tuple[str, str]]:
        """The type in memory and the address of each part."""
        address = self._offset(i, j, self._address + self._start)
        return [
            ("s8" if self.element is Element.I8 else type, f"[{address}+{index * self.element.real.size}]")
            for index, type in enumerate(part_types(self.element))
        ]

    def _read(self, i: Value, j: Value, wanted: Value | None) -> Number:
        if self._zero is None:
            number = Number.constant(self._code, self.element)
        else:
            number = Number(self.element, [self._code.compute(Type.B16, "cvt.u16.u64", self._zero)])
        guard = "" if wanted is None else f"@{wanted} "
        for part, (type, place) in zip(number.parts, self._places(i, j), strict=True):
            self._code.emit(f"{guard}ld.global.{type}", part, place)
        return number

    def _conjugate(self, number: Number) -> Number:
        return number if self._conjugated is None else number.conjugated(self._conjugated)


class Constant:
    """A factor from the host, in a kernel."""

    def __init__(self, code: Code) -> None:
        self._number = Number(Element.C64, [code.parameter(Type.F64), code.parameter(Type.F64)])

    def load(self, i: Value, j: Value) -> Number:
        return self._number


ScaleView = View | Constant


def term(scale: ScaleView, matrix: View, i: Value, j: Value, compute: Element) -> Number:
    """A factor times an element, which is not read if the factor is zero."""
    factor = scale.load(i, j).to(compute)
    return matrix.load(i, j, ~factor.equals(0)).to(compute).scaled(factor)


def _both(condition: Value, other: Value | None) -> Value:
    return condition if other is None else condition & other
