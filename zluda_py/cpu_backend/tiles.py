"""Two patterns in which warps read rows of four words from a tile in shared memory. This needs AVX-512.

The swizzles that keep a GPU's lanes out of each other's banks hide the patterns from `shapes`, so they are
looked for at run time, once for all the loads that share an address.
"""

from collections.abc import Callable

from zluda_py.cpu_backend.rows import ROW_WORDS, load_register_of_rows
from zluda_py.cpu_backend.vectors import ALL_LANES, Lanes, VectorBuilder, i32
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name

_HALF = WARP_SIZE // 2
_REGISTER_BYTES = 64
_LINE_BYTES = 2 * _REGISTER_BYTES  # a word in each of a GPU's banks
_ROW_BYTES = 4 * ROW_WORDS
_REGISTER = type_name(Type.I32, _HALF)

PointerAt = Callable[[Operand], Operand]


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
        self.is_narrow = self._all_run_without(strays, mask)
        self.repeats = self._all_run_without(code.binary("xor", *halves), mask)

    def load_narrow(self, pointer_at: PointerAt, type: Type) -> list[Operand]:
        """Each half of the warp reads within one line. The memory around the window may be read."""
        code, halves = self._code, []
        for line, offsets in zip(self._lines, self._offsets, strict=True):
            low, high = (code.load(_REGISTER, code.offset(pointer_at(line), n)) for n in (0, _REGISTER_BYTES))
            indices = (code.binary("or", code.binary("lshr", offsets, 2), word) for word in range(ROW_WORDS))
            halves.append(
                [
                    code.call(_REGISTER, "llvm.x86.avx512.vpermi2var.d.512", low, each, high)
                    for each in indices
                ]
            )
        return self._joined(halves[0], halves[1], type)

    def load_repeated(self, pointer_at: PointerAt, type: Type) -> list[Operand]:
        """Both halves of the warp read the same rows."""
        words = load_register_of_rows(self._code, lambda lane: pointer_at(self._first_half[lane]), 0)
        return self._joined(words, words, type)

    def _joined(self, first: list[Operand], second: list[Operand], type: Type) -> list[Operand]:
        code, whole = self._code, type_name(type, WARP_SIZE)
        return [code.cast("bitcast", code.concatenate(two), whole) for two in zip(first, second, strict=True)]

    def _all_run_without(self, bits: Operand, mask: Operand) -> Operand:
        code = self._code
        is_clear = code.compare("eq", code.cast("bitcast", code.any_of(bits), f"i{_HALF}"), 0)
        return code.binary("and", is_clear, code.compare("eq", mask, ALL_LANES))
