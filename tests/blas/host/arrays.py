"""Batches of matrices in the host's memory, which is the CPU device's too."""

import numpy as np

from zluda_py.libraries.blas.problems import Element, Matrix

F32, F64, F16, BF16 = Element.F32, Element.F64, Element.F16, Element.BF16
I8, I32, C32, C64 = Element.I8, Element.I32, Element.C32, Element.C64
DTYPES = {F32: "f4", F64: "f8", F16: "f2", BF16: "u2", I8: "i1", I32: "i4", C32: "c8", C64: "c16"}
DTYPES[Element.I64] = "i8"
EPSILONS = {F32: 2**-23, C32: 2**-23, F64: 2**-52, C64: 2**-52, F16: 2**-11, BF16: 2**-8}

random = np.random.default_rng(5)


def random_values(element, shape):
    if element not in EPSILONS:
        return random.integers(-128, 128, shape)
    values = random.uniform(-1, 1, shape)
    return values + 1j * random.uniform(-1, 1, shape) if element.is_complex else values


class Batch:
    """Its layout is N (by columns), T (by rows) or S (neither is contiguous). Every byte between is 0xff."""

    def __init__(self, element, rows, columns, layout="N", batch=1, values=None):
        strides = {"N": (1, rows + 3), "T": (columns + 5, 1), "S": (2, 2 * rows + 1)}[layout]
        span = rows * strides[0] + columns * strides[1] + 1
        self.element = element
        self._memory = np.full(batch * span * element.size, 0xFF, np.uint8)
        in_bytes = [stride * element.size for stride in (span, *strides)]
        self._view = np.ndarray((batch, rows, columns), DTYPES[element], self._memory, 0, in_bytes)
        self.matrix = Matrix(
            self._memory.ctypes.data, element, rows, columns, *strides, span if batch > 1 else 0
        )
        self.set(random_values(element, self._view.shape) if values is None else values)

    def set(self, values):
        self._view[...] = np.float32(values).view(np.uint32) >> 16 if self.element is BF16 else values

    @property
    def values(self):
        if self.element is BF16:
            return (self._view.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
        return self._view.astype(np.complex128 if self.element.is_complex else np.float64)

    def check(self, expected, error=0):
        """Allows for one rounding, besides `error`. Nothing may have been written between the elements."""
        rounding = EPSILONS.get(self.element, 0)
        np.testing.assert_allclose(self.values, expected, rtol=rounding, atol=error, equal_nan=False)
        kept = self._view.copy()
        self._view[...] = np.full(self.element.size, 0xFF, np.uint8).view(self._view.dtype)
        assert (self._memory == 0xFF).all()
        self._view[...] = kept
