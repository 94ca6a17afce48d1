"""Finds the kernels to translate, and counts their instructions."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tests.support.toolchain import nvcc
from zluda_py import images
from zluda_py.lowering.call_graph import CallGraph, instructions_of
from zluda_py.ptx_parser import Module

FOLDER = Path(__file__).parent


class Kernel(NamedTuple):
    file: Path
    module: int
    name: str

    def __str__(self) -> str:
        return f"{self.file.name}:{self.module}:{self.name}"


@functools.lru_cache(maxsize=1)
def texts_of(file: Path) -> list[bytes]:
    return images.find_ptx(file)


@functools.lru_cache(maxsize=1)
def module_of(file: Path, index: int) -> Module:
    return Module(texts_of(file)[index])


def kernels_of(paths: Iterable[Path]) -> Iterator[Kernel]:
    for path in paths:
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            for index in range(len(texts_of(file))):
                yield from (Kernel(file, index, name) for name in module_of(file, index).kernel_names)


def count_instructions(module: Module, name: str) -> int:
    """Those of the kernel and, once each, of the functions that it can reach."""
    names = CallGraph(module, module.function(name)).functions
    return sum(1 for each in names for _ in instructions_of(module.function(each)))


def text_alone(kernel: Kernel) -> bytes:
    """The kernel's module without the other kernels."""
    text, module = texts_of(kernel.file)[kernel.module], module_of(kernel.file, kernel.module)
    others = (module.entries[name] for name in module.kernel_names if name != kernel.name)
    cuts = [0, *(cut for span in sorted((e.start, e.end) for e in others) for cut in span), len(text)]
    return b"".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


def compile_source(source: Path, ptx: Path, *options: str) -> Path:
    nvcc("-ptx", "-arch=sm_86", *options, "-o", ptx, source)
    return ptx
