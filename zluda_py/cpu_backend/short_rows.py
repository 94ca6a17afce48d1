"""A whole warp's scattered loads of up to 8 bytes a lane, and its loads of matrices, inside a helper.

Registers are filled and then stored whole, since a vector that was stored lane by lane is slow to load.
"""

from zluda_py.cpu_backend.helpers import VALUES, lane_slot
from zluda_py.cpu_backend.rows import ROW_WORDS, PointerOf
from zluda_py.cpu_backend.vectors import VectorBuilder, i32
from zluda_py.kernel_ir.nodes import INTEGER_OF_WIDTH, WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name

LONGEST_ROW = 8
_MATRIX_ROWS = 8
_MATRIX_ROW = type_name(Type.I32, ROW_WORDS)


def load(type: Type, count: int, code: VectorBuilder, pointer_of: PointerOf) -> None:
    row, lanes = INTEGER_OF_WIDTH[type.bits * count], code.isa.lanes
    for first in range(0, WARP_SIZE, lanes):
        rows = Operand(type_name(row, lanes), "poison")
        for index in range(lanes):
            loaded = code.emit(row.llvm, f"load volatile {row.llvm}, {pointer_of(first + index)}, align 1")
            rows = code.emit(rows.type, f"insertelement {rows}, {loaded}, {i32(index)}")
        values = code.cast("bitcast", rows, type_name(INTEGER_OF_WIDTH[type.bits], count * lanes))
        for index, column in enumerate(code.deal(values, count)):
            code.store(column, lane_slot(code, VALUES, type, i32(first), index))


def load_matrices(count: int, code: VectorBuilder, pointer_of: PointerOf) -> None:
    """The rows of the first lanes, one after another, are the vectors that `ldmatrix` gives."""
    lanes = code.isa.lanes // ROW_WORDS
    for first in range(0, count * _MATRIX_ROWS, lanes):
        rows = [code.load(_MATRIX_ROW, pointer_of(first + index)) for index in range(lanes)]
        code.store(code.concatenate(rows), lane_slot(code, VALUES, Type.I32, i32(first * ROW_WORDS)))


def load_matrix_row(count: int, code: VectorBuilder, pointer: Operand, lane: Operand) -> None:
    """One lane's part of `load_matrices`. The manual asks for whole warps, but idle lanes touch nothing."""
    slot = code.emit("ptr", f"getelementptr {_MATRIX_ROW}, {VALUES}, {lane}")
    has_row = code.compare("ult", lane, count * _MATRIX_ROWS)
    code.store(code.load(_MATRIX_ROW, code.select(has_row, pointer, slot)), slot)
