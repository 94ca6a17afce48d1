"""The host process's view of a PTX module."""

import hashlib
import os
import pickle
import sys
from typing import Any, cast

from zluda_py import cache
from zluda_py.artifacts import (
    Footprint,
    KernelCode,
    KernelSignature,
    LinkSymbols,
    ModuleSummary,
    Target,
    VariableImage,
)
from zluda_py.compiler import toolchain
from zluda_py.images import CompressedPtx


def anticipate(backend: str) -> None:
    """A program that is new to the cache will probably miss, so its worker starts while it sets up."""
    try:
        executable = toolchain.file_stamp(os.readlink("/proc/self/exe"))
    except OSError:
        return
    key = repr((toolchain.source_stamp(), "has started", executable, sys.argv[:1], backend))
    if cache.get(key) is None:
        from zluda_py.compiler import client

        client.prepare(backend)
        cache.put(key, b"")


class Program:
    """Each method answers from the cache if it can, and otherwise from the worker."""

    def __init__(self, ptx: bytes | CompressedPtx) -> None:
        self._ptx = ptx
        self._digest = hashlib.sha256(ptx.identity() if isinstance(ptx, CompressedPtx) else ptx).hexdigest()

    def summary(self) -> ModuleSummary:
        return cast(ModuleSummary, self._answer("summary"))

    def check(self) -> None:
        """Parses and verifies the whole module, and raises InvalidPtx at its first fault."""
        self._answer("check")

    def signature(self, kernel: str) -> KernelSignature:
        return cast(KernelSignature, self._answer("signature", kernel))

    def variable(self, name: str) -> VariableImage:
        return cast(VariableImage, self._answer("variable", name))

    def constant_size(self) -> int:
        return cast(int, self._answer("constant_size"))

    def kernel(self, name: str, target: Target) -> KernelCode:
        code_generator = toolchain.code_generator_stamp(target.backend)
        return cast(KernelCode, self._answer("kernel", name, target, depends_on=code_generator))

    def footprint(self, name: str, target: Target) -> Footprint:
        """For a target that has a block shape. It costs a part of `kernel`'s time."""
        return cast(Footprint, self._answer("footprint", name, target))

    def symbols(self) -> LinkSymbols:
        return cast(LinkSymbols, self._answer("symbols"))

    def _answer(self, question: str, *arguments: object, depends_on: str = "") -> Any:
        key = repr((toolchain.source_stamp(), depends_on, self._digest, question, arguments))
        if (entry := cache.get(key)) is not None:
            return pickle.loads(entry)

        from zluda_py.compiler import client, protocol

        if isinstance(ptx := self._ptx, CompressedPtx):
            self._ptx = ptx = ptx.text()
        answer = client.ask(protocol.Request(self._digest, question, arguments), ptx)
        cache.put(key, pickle.dumps(answer))
        return answer
