"""Kernels of our own, written as PTX when they are first needed, and compiled like a program's.

ptx, numbers          write instructions; real and complex arithmetic on them
operands, launching   how matrices and factors reach a kernel; a kernel's variants, and their launch
products, epilogues   matrix products, and what follows their sums
triangles             triangular products and solutions
reductions            from a vector to a number
elementwise           sums, scalings, rotations and swaps
factorizations        LU and QR, which cuBLAS launches itself
"""

from collections.abc import Callable
from typing import Any

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.kernels import elementwise, products, reductions, triangles
from zluda_py.libraries.blas.problems import (
    Mixing,
    Problem,
    Product,
    Reduction,
    Scaling,
    Sum,
    Swap,
    Triangular,
)

_SOLVERS: dict[type, Callable[[Stream, Any], None]] = {
    Product: products.multiply,
    Triangular: triangles.apply,
    Reduction: reductions.reduce,
    Sum: elementwise.add,
    Scaling: elementwise.scale,
    Mixing: elementwise.mix,
    Swap: elementwise.swap,
}


def submit(stream: Stream, problem: Problem) -> None:
    _SOLVERS[type(problem)](stream, problem)
