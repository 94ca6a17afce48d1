"""Turns a function that writes a kernel into one that launches it."""

import itertools
import struct
from collections.abc import Callable, Hashable
from typing import NamedTuple

from zluda_py.artifacts import Dim3
from zluda_py.core.attributes import MAX_GRID
from zluda_py.core.context import Context
from zluda_py.core.kernels import Kernel
from zluda_py.core.launches import KernelLaunch
from zluda_py.core.modules import CodeLibrary
from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.kernels.operands import Constant, Layout, View, describe
from zluda_py.libraries.blas.kernels.ptx import Code, Type, Value
from zluda_py.libraries.blas.problems import Matrix

THREADS_LOG2 = 8
THREADS = 1 << THREADS_LOG2
_BLOCK = (THREADS, 1, 1)
LARGEST_GRID = ((1 << 32) // THREADS - 1, *MAX_GRID[1:])  # AMD counts a dimension's threads in 32 bits


class Thread(NamedTuple):
    """What every kernel is given first."""

    code: Code
    number: Value  # in its block; the only one here of 32 bits
    x: Value  # the block's place in the grid, whose third dimension is the batch
    y: Value


class _Variant(NamedTuple):
    kernel: Kernel
    parameters: struct.Struct


class Template:
    """Decorates a function that writes a kernel. It is run once for each combination of arguments' forms.

    Launched with    the function gets
    a Matrix         a View of the block's matrix in the batch
    a complex        a Constant
    an int           a Value of 64 bits
    anything else    the same, so it is compiled in
    """

    def __init__(self, write: Callable[..., None]) -> None:
        self._write = write
        self._name = f"blas{write.__name__}"
        self._variants: dict[tuple[Hashable, ...], _Variant] = {}

    def launch(self, stream: Stream, grid: Dim3, *arguments: Hashable) -> None:
        for launch in self.prepare(stream.context, grid, *arguments):
            stream.submit(launch)

    def prepare(self, context: Context, grid: Dim3, *arguments: Hashable) -> list[KernelLaunch]:
        """A grid that is too large for the device is launched in pieces."""
        words: list[float] = []
        forms = tuple([_form(argument, words) for argument in arguments])
        kernel, parameters = self._variants.get(forms) or self._variants.setdefault(forms, self._make(forms))
        function = kernel.function(context)
        if all(map(int.__le__, grid, LARGEST_GRID)):
            return [function.prepare(grid, _BLOCK, 0, parameters.pack(0, 0, 0, *words))]
        launches = []
        for origin in itertools.product(*map(range, (0, 0, 0), grid, LARGEST_GRID)):
            x, y, z = map(min, map(int.__sub__, grid, origin), LARGEST_GRID)
            launches.append(function.prepare((x, y, z), _BLOCK, 0, parameters.pack(*origin, *words)))
        return launches

    def _make(self, forms: tuple[Hashable, ...]) -> _Variant:
        code = Code(self._name, THREADS)
        x, y, batch = (code.parameter() + code.special(f"ctaid.{axis}").to(Type.S64) for axis in "xyz")
        self._write(Thread(code, code.special("tid.x"), x, y), *(_open(code, form, batch) for form in forms))
        ptx = code.text().encode()
        kernel = CodeLibrary(lambda: ptx).presumed_kernel(self._name)
        return _Variant(kernel, struct.Struct(code.parameter_format()))


def _form(argument: Hashable, words: list[float]) -> Hashable:
    if type(argument) is Matrix:
        return describe(argument, words)
    if type(argument) is int:
        words.append(argument)
        return int
    if type(argument) is complex:
        words += (argument.real, argument.imag)
        return complex
    return argument


def _open(code: Code, form: Hashable, batch: Value) -> object:
    if isinstance(form, Layout):
        return View(code, form, batch)
    if form is int:
        return code.parameter()
    return Constant(code) if form is complex else form


def pieces(length: int, piece: int) -> int:
    return -(-length // piece)


def log2_above(count: int) -> int:
    """Of the least power of two that holds so many."""
    return max(count - 1, 0).bit_length()


def split(index: Value, low_bits: Value) -> tuple[Value, Value]:
    """The low bits of a thread's index, and the rest."""
    high = index >> low_bits
    return index - (high << low_bits), high
