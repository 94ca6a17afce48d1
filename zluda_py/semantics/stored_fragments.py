"""wmma's matrices in memory, and the accesses by which each lane moves its own elements."""

from typing import NamedTuple

from zluda_py.semantics.fragments import WIDTHS, WORD, Arrangement, arrangement_of, dimensions, number
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import U64, PtxType, integer
from zluda_py.semantics.value import Value, join


class StoredFragment(NamedTuple):
    """The fields are spelled as in PTX, except that D is called `c` too."""

    matrix: str
    order: str
    shape: str
    format: str

    @property
    def arrangement(self) -> Arrangement:
        return arrangement_of(self.matrix, *dimensions(self.shape), self.format)

    @property
    def lines(self) -> Arrangement:
        """Turned so that its rows are contiguous."""
        return self.arrangement.transposed if self.order == "col" else self.arrangement

    @property
    def piece_width(self) -> int:
        """Elements that share a word go together, if they are neighbours in memory too."""
        width = WIDTHS[self.format]
        return max(width, WORD) if self.lines.column[0] == "e0" else width

    @property
    def register_count(self) -> int:
        width = WIDTHS[self.format]
        return self.arrangement.elements * width // max(width, WORD)

    def load(self, start: Pointer, stride: Value) -> list[Value]:
        places, type = self._pieces(start, stride)
        pieces, step = [place.load(type) for place in places], max(WORD // type.bits, 1)
        return [join(pieces[i : i + step]) for i in range(0, len(pieces), step)]

    def store(self, start: Pointer, stride: Value, registers: list[Value]) -> None:
        places, type = self._pieces(start, stride)
        pieces = [piece for register in registers for piece in register.split(type)]
        for place, piece in zip(places, pieces, strict=True):
            place.store(piece)

    def _pieces(self, start: Pointer, stride: Value) -> tuple[list[Pointer], PtxType]:
        m, width, lines = stride.machine, WIDTHS[self.format], self.lines
        places = []
        for element in range(0, lines.elements, self.piece_width // width):
            row, column = (number(bits, m.u32(0)).to(U64) for bits in lines.position(m.lane, element))
            places.append(start + ((row * stride.to(U64) + column) * width >> 3))
        return places, integer(self.piece_width)
