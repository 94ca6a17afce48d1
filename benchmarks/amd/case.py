"""What a case of the benchmark is."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

KERNELS = Path(__file__).with_name("kernels")


class Setting(NamedTuple):
    random: np.random.Generator
    large: bool
    processor: str
    wave_size: int

    def size(self, small, large):
        """A small case has fewer blocks than a large one, and about as much work for each thread."""
        return large if self.large else small

    def floats(self, *shape):
        """From -1 to 1."""
        return self.random.random(shape, np.float32) * 2 - 1


class Shape(NamedTuple):
    grid: int | tuple[int, ...]
    block: int | tuple[int, ...]
    shared: int = 0  # dynamic bytes

    @property
    def dimensions(self):
        return [n for size in (self.grid, self.block) for n in (*np.atleast_1d(size).tolist(), 1, 1)[:3]]


class Launch(NamedTuple):
    shape: Shape
    arguments: tuple  # arrays, and `int` and `float` of 32 bits; the first is the result
    is_right: Callable[[np.ndarray], bool]
    twin_shape: Shape | None = None  # if the twin is launched otherwise


class Case(NamedTuple):
    name: str
    prepare: Callable[[Setting], Launch]
    source: Path
    fast_math: bool

    @property
    def native_source(self):
        """NAME.hip beside NAME.cu is a twin written by hand, for what HIP cannot spell as CUDA does."""
        twin = self.source.with_suffix(".hip")
        return twin if twin.exists() else self.source


CASES: dict[str, Case] = {}


def case(*, fast_math=False, folder=KERNELS):
    """Declares the case whose kernel, and the kernel's file, have the function's name."""

    def declare(prepare):
        name = prepare.__name__
        CASES[name] = Case(name, prepare, folder / f"{name}.cu", fast_math)
        return prepare

    return declare


def equal_to(expected):
    return lambda result: np.array_equal(result, expected)


def close_to(expected, tolerance=1e-5):
    """The tolerance is a share of the largest value, since sums cancel."""
    return lambda result: bool(np.all(abs(result - expected) <= tolerance * abs(expected).max()))
