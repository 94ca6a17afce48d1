"""A * B + C across a warp, by shuffles and ordinary arithmetic.

Each element of the result starts from C and takes its products in the order of k, each by one fused
multiply-add in f32 or f64. A result in f16 is rounded from f32 at the end.
"""

from typing import NamedTuple

from zluda_py.kernel_ir.nodes import Node, Op
from zluda_py.semantics import rounding
from zluda_py.semantics.formats import MINIFLOATS
from zluda_py.semantics.fragments import (
    INDICES,
    WIDTHS,
    WORD,
    Arrangement,
    Bits,
    Fragment,
    arrangement_of,
    bits_of,
    dimensions,
    quartered_arrangement,
)
from zluda_py.semantics.types import F16, F32, F64, S32, U8, U32
from zluda_py.semantics.value import Value, join

TF32_BITS = 0xFFFFE000
_BYTES = {"u8": U32, "s8": S32}  # the type of a word of them


class Product(NamedTuple):
    """One form of the operation. The fields are spelled as in PTX; `a` to `d` are the matrices' formats."""

    shape: str
    d: str
    a: str
    b: str
    c: str
    mode: str = ""  # the rounding of f64, or the operation on single bits
    orders: str = ""  # only for m8n8k4 on f16, as in `row.col`
    sparsity: str = ""  # `sp` if half of A is left out, and a last word has the indices of the rest

    def __str__(self) -> str:
        return ".".join(filter(None, ("product", *self)))

    def arrangement(self, matrix: str) -> Arrangement:
        """Of `a`, `b`, `c` or `d`. For a sparse A, of the elements that are stored."""
        format, kind = getattr(self, matrix), "c" if matrix == "d" else matrix
        if self.orders:
            return quartered_arrangement(
                kind, dict(zip("ab", self.orders.split("."), strict=True)).get(kind, format)
            )
        m, n, k = dimensions(self.shape)
        return arrangement_of(kind, m, n, k // 2 if self.sparsity and matrix == "a" else k, format)

    def word_count(self, matrix: str) -> int:
        return self.arrangement(matrix).elements * WIDTHS[getattr(self, matrix)] // WORD

    @property
    def indexed_width(self) -> int:
        """The bits of A that one index of a sparse product stands for."""
        return 16 if WIDTHS[self.a] >= 16 else 8

    def __call__(self, words: list[Value]) -> list[Value]:
        """From the words of A, B and C, one after another, to those of D."""
        machine, given = words[0].machine, iter(words)
        a, b, c = (_Matrix(self, name, [next(given) for _ in range(self.word_count(name))]) for name in "abc")
        indices = self._indices(list(given)) if self.sparsity else None
        depth = len(self.arrangement("a").column)
        d = self.arrangement("d")
        places = [d.position(machine.lane, element) for element in range(d.elements)]
        results = [c.own(i) if self.arrangement("c") == d else c.at(*place) for i, place in enumerate(places)]
        # All the sums advance together, so that few elements of A and B are needed at a time.
        for step in range(0, 1 << depth, self.terms_at_once):
            stored = bits_of(machine.u32(step), depth)
            for element, (row, column) in enumerate(places):
                k = self._true_column(indices, row, stored) if indices else stored
                results[element] = self._accumulate(a.at(row, stored), b.at(k, column), results[element])
        if self.d == "f16":
            return [join([x.to(F16) for x in results[i : i + 2]]) for i in range(0, len(results), 2)]
        return [word for result in results for word in result.split(U32)]

    @property
    def terms_at_once(self) -> int:
        """How many of a sum's terms are taken at once: a word of them, where that is one operation."""
        return WORD // WIDTHS[self.a] if self.a == "b1" or (self.a in _BYTES and not self.sparsity) else 1

    def _accumulate(self, a: Value, b: Value, total: Value) -> Value:
        if self.a == "b1":
            return total + (a ^ b if self.mode == "xor" else a & b).apply(Op.CTPOP)
        if self.terms_at_once > 1:
            return total.machine.byte_product(a, b, total)
        return rounding.fused(a, b, total, self.mode or "rn") if total.type.is_float else total + a * b

    @property
    def _index_arrangement(self) -> Arrangement:
        row, column = INDICES[self.indexed_width]
        parts = dimensions(self.shape)[2] // 2 * WIDTHS[self.a] // self.indexed_width
        return Arrangement(row, column[: parts.bit_length() - 1])

    @property
    def index_lanes(self) -> int:
        """How many of a row's four lanes it takes to hold the indices of a sparse product."""
        row, column = self._index_arrangement
        return 1 << len({"l0", "l1"}.intersection(row + column))

    def _indices(self, words: list[Value]) -> Fragment:
        return Fragment(self._index_arrangement, 2, words)

    def _true_column(self, indices: Fragment, row: Bits, stored: Bits) -> Bits:
        """Of every four parts of a row two are stored, and the index of each says which it is."""
        if self.a == "tf32":  # an element is two parts
            (index,) = indices.fetch(row, [row[0].like(0), *stored])
            return [(index >> 1) & 1, *stored]
        within = self.indexed_width // WIDTHS[self.a] - 1  # a part is a pair of 4-bit elements
        (index,) = indices.fetch(row, stored[within:])
        return [*stored[:within], *bits_of(index, 2), *stored[within + 1 :]]


class _Matrix:
    """Gives elements as s32, f32 or f64, or a word of them where the product takes them so."""

    def __init__(self, product: Product, name: str, words: list[Value]) -> None:
        self._format: str = getattr(product, name)
        if minifloat := MINIFLOATS.get(f"{self._format}x2"):
            # Decoding is slow, so each lane does its own before they are shared.
            halves = [minifloat.decode(code) for word in words for code in word.split(U8)]
            self._format, words = "f16", [join(halves[i : i + 2]) for i in range(0, len(halves), 2)]
        if self._format in ("f16", "bf16") and words[0].machine.shuffles_are_cheap:
            elements = [self._decode([word >> shift]) for word in words for shift in (0, 16)]
            self._format, words = "f32", [element.bits for element in elements]
        self._is_packed = product.terms_at_once > 1
        self._fragment = Fragment(product.arrangement(name), WIDTHS[self._format], words)
        self._elements: dict[tuple[Node, ...], Value] = {}

    def at(self, row: Bits, column: Bits) -> Value:
        key = tuple(bit.node for bit in row + column)
        if key not in self._elements:
            self._elements[key] = self._decode(self._fragment.fetch(row, column))
        return self._elements[key]

    def own(self, element: int) -> Value:
        index, shift = divmod(element * self._fragment.width, WORD)
        return self._decode([word >> shift for word in self._fragment.words[index : index + 2]])

    def _decode(self, words: list[Value]) -> Value:
        word = words[0].bits
        match self._format:
            case "f64":
                return join(words).view(F64)
            case "f32":
                return word.view(F32)
            case "tf32":
                return (word & TF32_BITS).view(F32)
            case "bf16":
                return (word << 16).view(F32)
            case "f16":
                return word.field(0, F16).to(F32)
            case "u8" | "s8" if self._is_packed:
                return word.view(_BYTES[self._format])
            case "u4" | "u8":
                return (word & ((1 << self._fragment.width) - 1)).view(S32)
            case "s4" | "s8":
                unused = WORD - self._fragment.width
                return (word.view(S32) << unused) >> unused
        return word.view(S32)
