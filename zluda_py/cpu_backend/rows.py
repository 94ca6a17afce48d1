"""A whole warp's accesses of four words a lane.

Each lane's words move as one row, and shuffles turn the rows into vectors or back. That takes a fraction of
the time of four gathers or scatters.
"""

from collections.abc import Callable, Sequence

from zluda_py.cpu_backend.helpers import VALUES
from zluda_py.cpu_backend.prefetch import prefetch_line
from zluda_py.cpu_backend.vectors import VectorBuilder
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name
from zluda_py.llvm_ir.operations import overload

ROW_WORDS = 4
_ROW = type_name(Type.F32, ROW_WORDS)
_ROWS_IN_LINE = 4
_PREFETCH_DISTANCE = 128

PointerOf = Callable[[int], Operand]


def load_rows(code: VectorBuilder, pointer_of: PointerOf) -> None:
    for first in range(0, WARP_SIZE, code.isa.lanes):
        for word, vector in enumerate(load_register_of_rows(code, pointer_of, first)):
            code.store(vector, _place(code, word, first))


def load_global_rows(code: VectorBuilder, pointer_of: PointerOf) -> None:
    """Lanes that read whole cache lines are probably walking along rows of a matrix, too many at once for
    the processor to follow. What comes next in each is fetched early.
    """
    start, end = pointer_of(0), pointer_of(_ROWS_IN_LINE - 1)
    is_line = code.compare("eq", code.offset(start, (_ROWS_IN_LINE - 1) * 4 * ROW_WORDS), end)
    code.branch(is_line, "ahead", "now")
    code.start_block("ahead")
    for lane in range(0, WARP_SIZE, _ROWS_IN_LINE):
        prefetch_line(code, code.offset(pointer_of(lane), _PREFETCH_DISTANCE))
    code.jump("now")
    code.start_block("now")
    load_rows(code, pointer_of)


def load_register_of_rows(code: VectorBuilder, pointer_of: PointerOf, first: int) -> list[Operand]:
    """Each word of as many lanes as a register holds."""
    registers = [
        code.concatenate([code.emit(_ROW, f"load volatile {_ROW}, {pointer_of(n)}, align 1") for n in lanes])
        for lanes in _lanes_of_registers(code, first)
    ]
    return _transposed(code, registers)


def store_rows(code: VectorBuilder, pointer_of: PointerOf) -> None:
    type = type_name(Type.F32, code.isa.lanes)
    for first in range(0, WARP_SIZE, code.isa.lanes):
        words = [code.load(type, _place(code, word, first)) for word in range(ROW_WORDS)]
        for lane, row in enumerate(_rows_of_register(code, words), first):
            code.do(f"store volatile {row}, {pointer_of(lane)}, align 1")


def rows_of(code: VectorBuilder, words: Sequence[Operand]) -> list[Operand]:
    """Each lane's row, given a vector of each word."""
    floats = (code.cast("bitcast", word, type_name(Type.F32, WARP_SIZE)) for word in words)
    registers = zip(*(code.cut(word, WARP_SIZE // code.isa.lanes) for word in floats), strict=True)
    return [row for four in registers for row in _rows_of_register(code, four)]


def _rows_of_register(code: VectorBuilder, words: Sequence[Operand]) -> list[Operand]:
    parts = (code.cut(register, code.isa.lanes // ROW_WORDS) for register in _transposed(code, words))
    return [row for four in zip(*parts, strict=True) for row in four]


def _lanes_of_registers(code: VectorBuilder, first: int) -> list[range]:
    """With every fourth lane in a register, the shuffles stay within its 128-bit parts."""
    return [range(first + index, first + code.isa.lanes, ROW_WORDS) for index in range(ROW_WORDS)]


def _place(code: VectorBuilder, word: int, lane: int) -> Operand:
    return code.offset(VALUES, 4 * (word * WARP_SIZE + lane))


def _transposed(code: VectorBuilder, registers: Sequence[Operand]) -> list[Operand]:
    """Transposes the 4 by 4 words that lie at the same place in four registers."""
    lanes = code.isa.lanes

    def fixed(vector: Operand) -> Operand:
        """LLVM would merge the steps, into several times as many shuffles."""
        return code.call(vector.type, f"llvm.arithmetic.fence.{overload(Type.F32, lanes)}", vector)

    def both_halves(two: Sequence[Operand], pattern: Sequence[int]) -> list[Operand]:
        parts = range(0, lanes, ROW_WORDS)
        return [fixed(code.pick(two[0], (p + h + i for p in parts for i in pattern), two[1])) for h in (0, 2)]

    a, b, c, d = map(fixed, registers)
    pairs = (both_halves(two, (0, lanes, 1, lanes + 1)) for two in ((a, b), (c, d)))
    return [word for two in zip(*pairs, strict=True) for word in both_halves(two, (0, 1, lanes, lanes + 1))]
