"""Two patterns in which warps read rows of four words from a tile in shared memory.

The swizzles that keep a GPU's lanes out of each other's banks hide the patterns from `shapes`, so they are
looked for at run time, once for all the loads that share an address.
"""

from collections.abc import Callable, Iterator

from zluda_py.cpu_backend.rows import ROW_WORDS, load_register_of_rows
from zluda_py.cpu_backend.vectors import ALL_LANES, Lanes, VectorBuilder, i32
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name

_HALF = WARP_SIZE // 2
_LINE_BYTES = 128  # a word in each of a GPU's banks
_ROW_BYTES = 4 * ROW_WORDS

PointerAt = Callable[[Operand], Operand]
Words = list[Operand]  # a register for each word of a row


class Tile:
    def __init__(self, code: VectorBuilder, address: Lanes, mask: Operand) -> None:
        self._code = code
        halves = code.cut(code.vector(address), 2)
        self._first_half = [code.extract(halves[0], i32(lane)) for lane in range(_HALF)]
        self._lines = [code.binary("and", code.extract(half, i32(0)), -_LINE_BYTES) for half in halves]
        self._offsets = [
            code.binary("sub", half, code.splat(line, _HALF))
            for half, line in zip(halves, self._lines, strict=True)
        ]
        strays = code.binary("and", code.binary("or", *self._offsets), ~(_LINE_BYTES - _ROW_BYTES))
        self._is_narrow = self._all_run_without(strays, mask)
        self._repeats = self._all_run_without(code.binary("xor", *halves), mask)

    def load(
        self, pointer_at: PointerAt, type: Type, otherwise: Callable[[], list[Operand]]
    ) -> list[Operand]:
        def if_not_narrow() -> list[Operand]:
            return self._code.either(
                [self._repeats], lambda: self._load_repeated(pointer_at, type), otherwise
            )

        return self._code.either(
            [self._is_narrow], lambda: self._load_narrow(pointer_at, type), if_not_narrow
        )

    def _load_narrow(self, pointer_at: PointerAt, type: Type) -> list[Operand]:
        """Each half of the warp reads within one line. The memory around the window may be read."""
        pick = self._pick_words if self._code.isa.lanes == _HALF else self._pick_rows
        halves = zip(map(pointer_at, self._lines), self._offsets, strict=True)
        return self._joined([words for line, offsets in halves for words in pick(line, offsets)], type)

    def _load_repeated(self, pointer_at: PointerAt, type: Type) -> list[Operand]:
        """Both halves of the warp read the same rows."""
        half = [
            load_register_of_rows(self._code, lambda lane: pointer_at(self._first_half[lane]), first)
            for first in range(0, _HALF, self._code.isa.lanes)
        ]
        return self._joined(2 * half, type)

    def _pick_words(self, line: Operand, offsets: Operand) -> Iterator[Words]:
        """With AVX-512, one instruction picks from the whole line."""
        code = self._code
        low, high = (code.load(offsets.type, code.offset(line, start)) for start in (0, _LINE_BYTES // 2))
        indices = (code.binary("or", code.binary("lshr", offsets, 2), word) for word in range(ROW_WORDS))
        yield [code.call(low.type, "llvm.x86.avx512.vpermi2var.d.512", low, each, high) for each in indices]

    def _pick_rows(self, line: Operand, offsets: Operand) -> Iterator[Words]:
        """With AVX2, a register holds one word of each row of the line."""
        code = self._code
        words = load_register_of_rows(code, lambda row: code.offset(line, row * _ROW_BYTES), 0)
        for rows in code.cut(code.binary("udiv", offsets, _ROW_BYTES), _HALF // code.isa.lanes):
            yield [
                code.call(rows.type, code.isa.permute, code.cast("bitcast", w, rows.type), rows)
                for w in words
            ]

    def _joined(self, registers: list[Words], type: Type) -> list[Operand]:
        code, whole = self._code, type_name(type, WARP_SIZE)
        return [code.cast("bitcast", code.concatenate(word), whole) for word in zip(*registers, strict=True)]

    def _all_run_without(self, bits: Operand, mask: Operand) -> Operand:
        code = self._code
        is_clear = code.compare("eq", code.cast("bitcast", code.any_of(bits), f"i{_HALF}"), 0)
        return code.binary("and", is_clear, code.compare("eq", mask, ALL_LANES))
