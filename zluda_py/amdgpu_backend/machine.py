"""The operations that AMD's hardware does better than their portable definitions."""

import functools

from zluda_py.amdgpu_backend.arithmetic import AmdArithmetic
from zluda_py.amdgpu_backend.matrix_machine import MatrixMachine
from zluda_py.amdgpu_backend.targets import Processor


class AmdMachine(AmdArithmetic, MatrixMachine):
    @classmethod
    @functools.cache
    def on(cls, processor: Processor) -> type["AmdMachine"]:
        """A class for each processor, because routines are made once for each class of machine."""
        return type(f"{cls.__name__}_{processor.name}", (cls,), {"processor": processor})
