"""Lays numpy arrays out as BLAS's matrices, and has our kernels work on them in a process of their own."""

import contextlib
import os
import pickle
import subprocess
import sys

import numpy as np

from zluda_py.libraries.blas.problems import Element, Matrix, Packing, Stored, Structure

MEMORY_SIZE = 8 << 20
F16, BF16, F32, F64 = Element.F16, Element.BF16, Element.F32, Element.F64
C32, C64, I8, I32, I64 = Element.C32, Element.C64, Element.I8, Element.I32, Element.I64
DTYPES = {
    F16: np.float16,
    BF16: np.uint16,
    F32: np.float32,
    F64: np.float64,
    C32: np.complex64,
    C64: np.complex128,
    I8: np.int8,
    I32: np.int32,
    I64: np.int64,
}


def encode(values, element):
    if element is BF16:
        bits = np.asarray(values, np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    return np.asarray(values).astype(DTYPES[element])


def decode(stored, element):
    return (stored.astype(np.uint32) << 16).view(np.float32) if element is BF16 else stored


def in_band(shape, band):
    i, j = np.indices(shape[-2:])
    return (i - j <= band.below) & (j - i <= band.above) if band else np.ones(shape[-2:], bool)


def structured(values, structure, band):
    """What a square matrix stands for, if only its band is stored."""
    values, eye = values * in_band(values.shape, band), np.eye(values.shape[-1], dtype=bool)
    if structure is Structure.SYMMETRIC:
        return np.where(eye, values, values + values.T)
    if structure is Structure.HERMITIAN:
        return np.where(eye, values.real, values + values.conj().T)
    return np.where(eye, 1, values) if structure is Structure.UNIT_DIAGONAL else values


class Device:
    def __init__(self, name):
        command = [sys.executable, "-m", "tests.blas.kernels.server"]
        environment = os.environ | {"ZLUDA_PY_DEVICE": name}
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self.address = self.ask("allocate", MEMORY_SIZE)

    def ask(self, *request):
        """Calls the server's function of that name."""
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        answer = pickle.load(self._process.stdout)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate(timeout=60)


class Bench:
    """Memory that nothing was placed in is NaN. A run may change only the results that it names."""

    def __init__(self, device):
        self.device = device
        self._random = np.random.default_rng(1)
        self._memory = np.empty(0, np.uint8)
        self._places = {}  # of each matrix: every element's index in memory, and which of them are stored

    def whole(self, element, *shape):
        """Small whole numbers, so that sums of their products are exact in any order."""
        real, imaginary = self._random.integers(-3, 4, (2, *shape)).astype(float)
        return real + 1j * imaginary if element.is_complex else real

    def place(self, values, element, order="columns", by_pointers=False, **form):
        """A matrix, or a batch of them, that stands for these values. `form` has fields of `Matrix`."""
        values = np.asarray(values)
        batch, rows, columns = (1, *values.shape)[-3:]
        kept = in_band(values.shape, form.get("band"))
        (b, i, j), batch_stride = np.indices((batch, rows, columns)), (2 * rows + 3) * (columns + 1)
        down, across = {"columns": (1, rows + 3), "rows": (columns + 1, 1), "backwards": (-2, -2 * rows)}[
            order
        ]
        offsets = i * down + j * across
        if packing := form.get("packing"):
            counted = np.cumsum(kept.ravel("F" if packing is Packing.COLUMNS else "C")) - 1
            offsets = counted.reshape(kept.shape, order="F" if packing is Packing.COLUMNS else "C")
            down = across = 0
        start = self._reserve(batch * batch_stride * element.size) // element.size - offsets.min()
        indices = start + offsets + (batch - 1 - b if by_pointers else b) * batch_stride
        if form.get("structure") is Structure.UNIT_DIAGONAL:
            kept = kept & (i[0] != j[0])
        stored = values.conj() if form.get("conjugated") else values
        if form.get("structure") is Structure.HERMITIAN:
            stored = stored + 5j * np.eye(rows)
        self._memory.view(DTYPES[element])[indices[:, kept]] = encode(stored, element)[..., kept]

        address = self.device.address + int(start) * element.size
        matrix = Matrix(address, element, rows, columns, down, across, batch_stride, **form)
        if by_pointers:
            firsts = address - 16 + np.arange(batch)[::-1] * batch_stride * element.size
            pointers = self.place(firsts[:, None], I64).address
            matrix = matrix._replace(address=16, batch_stride=0, pointers=pointers)
        self._places[matrix] = indices.reshape(values.shape), kept
        return matrix

    def blank(self, element, *shape, **how):
        """A matrix of NaNs."""
        matrix = self.place(np.zeros(shape), element, **how)
        self._memory.reshape(-1, element.size)[self._places[matrix][0]] = 0xFF
        return matrix

    def factor(self, value, element):
        return Stored(self.place([[value]], element).address, element)

    def run(self, problems, *results, how="run"):
        """Gives the results' values, with zero where nothing is stored; or the value, if there is one."""
        problems = problems if isinstance(problems, list) else [problems]
        answer = self.device.ask(how, self.device.address, self._memory.tobytes(), problems)
        after, values = np.frombuffer(answer, np.uint8), []
        changed = after != self._memory
        for matrix in results:
            indices, kept = self._places[matrix]
            changed.reshape(-1, matrix.element.size)[indices[..., kept]] = False
            values.append(
                np.where(kept, decode(after.view(DTYPES[matrix.element])[indices], matrix.element), 0)
            )
        assert not changed.any(), "memory outside the results was written"
        return values[0] if len(values) == 1 else values

    def _reserve(self, size):
        start = len(self._memory)
        self._memory = np.concatenate([self._memory, np.full(size + 256 - size % 16, 0xFF, np.uint8)])
        assert len(self._memory) <= MEMORY_SIZE
        return start + 128
