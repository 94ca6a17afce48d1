"""Hints for loads from global memory, which the processor foresees badly because warps jump about."""

from zluda_py.cpu_backend.vectors import VectorBuilder, i32
from zluda_py.llvm_ir import Operand

CACHE_LINE = 64
LONG_RUN = 256  # bytes, from which on the processor's own prefetching does better
_LEAST_DISTANCE = 256
_READ_INTO_L1 = (i32(0), i32(3), i32(1))


def prefetch_line(code: VectorBuilder, pointer: Operand) -> None:
    code.call("void", "llvm.prefetch.p0", pointer, *_READ_INTO_L1)


def prefetch_for_run(code: VectorBuilder, start: Operand, size: int, block_row: int) -> None:
    """The next block, or a loop's next turn, is likely to read `block_row` bytes further on."""
    if size < LONG_RUN:
        for line in range(0, size, CACHE_LINE):
            prefetch_line(code, code.offset(start, max(block_row, _LEAST_DISTANCE) + line))
