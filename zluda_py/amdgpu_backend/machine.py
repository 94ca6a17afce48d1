"""The operations that AMD's hardware does better than their portable definitions."""

import functools
from typing import ClassVar

from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.value import Value


def _intrinsic(name: str, x: Value) -> Value:
    return x.apply(Op.INTRINSIC, detail=f"llvm.{name}.f32")


class AmdMachine(Machine):
    processor: ClassVar[Processor]

    @classmethod
    @functools.cache
    def on(cls, processor: Processor) -> type["AmdMachine"]:
        """A class for each processor, because routines are made once for each class of machine."""
        return type(f"{cls.__name__}_{processor.name}", (cls,), {"processor": processor})

    def exp2(self, x: Value) -> Value:
        return _intrinsic("exp2", x)

    def log2(self, x: Value) -> Value:
        return _intrinsic("log2", x)

    def sine(self, x: Value) -> Value:
        # The instruction takes turns, and an angle this small would underflow on its way there.
        return (abs(x) < 2.0**-12).select(x, _intrinsic("sin", x))

    def cosine(self, x: Value) -> Value:
        return _intrinsic("cos", x)

    def reciprocal(self, x: Value) -> Value:
        return _intrinsic("amdgcn.rcp", x)

    def reciprocal_root(self, x: Value) -> Value:
        return _intrinsic("amdgcn.rsq", x)

    def root(self, x: Value) -> Value:
        return _intrinsic("amdgcn.sqrt", x)

    def half(self, op: Op, *operands: Value) -> Value:
        return operands[0].apply(op, *operands[1:])
