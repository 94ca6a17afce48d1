"""Hints for loads from global memory, which the processor foresees badly because warps jump about.

A thread runs blocks in order, so the best guess is what the same load will read in the next block.
"""

from zluda_py.cpu_backend.vectors import VectorBuilder, i32
from zluda_py.llvm_ir import Operand

CACHE_LINE = 64
LONG_RUN = 256  # bytes, from which on the processor's own prefetching does better
_LEAST_DISTANCE = 256
_USUAL_DISTANCE = 2048  # a turn or two of a loop in which a block reads along a row
_GREATEST_DISTANCE = 64 << 10
_READ_INTO_L1 = (i32(0), i32(3), i32(1))


def prefetch_line(code: VectorBuilder, pointer: Operand) -> None:
    code.call("void", "llvm.prefetch.p0", pointer, *_READ_INTO_L1)


def prefetch_for_run(code: VectorBuilder, start: Operand, size: int, block_step: int | None) -> None:
    if size >= LONG_RUN:
        return
    distance = _USUAL_DISTANCE
    if block_step is not None and block_step <= _GREATEST_DISTANCE:
        distance = max(block_step, _LEAST_DISTANCE)
    for line in range(0, size, CACHE_LINE):
        prefetch_line(code, code.offset(start, distance + line))
