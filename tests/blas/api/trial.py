"""One call of a routine. Its operands lie in memory that is otherwise NaN, and all of that is checked."""

import zlib
from typing import NamedTuple

import numpy as np

from tests.blas.api.prototypes import prototypes


class Type(NamedTuple):
    code: int  # as a cudaDataType
    dtype: type
    tolerance: float  # relative to the largest element

    def encode(self, values):
        if self is BF16:
            return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)
        return np.asarray(values).astype(self.dtype)

    def decode(self, stored):
        if self is BF16:
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(complex if self.is_complex else float)

    @property
    def is_complex(self):
        return np.issubdtype(self.dtype, np.complexfloating)


F16, BF16 = Type(2, np.float16, 1e-3), Type(14, np.uint16, 8e-3)
F32, F64 = Type(0, np.float32, 1e-5), Type(1, np.float64, 1e-13)
C32, C64 = Type(4, np.complex64, 1e-5), Type(5, np.complex128, 1e-13)
I8, I32, I64 = Type(3, np.int8, 0), Type(10, np.int32, 0), Type(24, np.int64, 0)
_DECLARED = {"float": F32, "double": F64, "cuComplex": C32, "cuDoubleComplex": C64}
_DECLARED |= {"__half": F16, "__nv_bfloat16": BF16, "int": I32, "int64_t": I64, "cublasOperation_t": I32}

_HOST_BYTES = 1024  # at the start of the memory, which are not copied to the device
_MOST_COMBINATIONS = 24  # further choices are made at random


class _Operand(NamedTuple):
    name: str
    type: Type
    offset: int
    length: int
    positions: np.ndarray  # of each element, from `offset`; negative if it is not stored

    def stored_in(self, memory):
        return memory[self.offset :][: self.length * np.dtype(self.type.dtype).itemsize].view(self.type.dtype)


class Trial:
    """Trials whose numbers count up go through every combination of choices.

    A twist is a size or a scalar that is to be zero, or "large".
    """

    def __init__(self, cuda, name, number, twist=None, on_device=False):
        self.cuda, self.name, self.twist, self.on_device = cuda, name, twist, on_device
        self.parameters = prototypes()[name]
        self.arguments = {"handle": cuda.handle}
        self.types = {}  # of `void *` parameters
        self.illegal = {}  # a value for each parameter that cuBLAS must refuse
        self.sizes = []
        self.combinations = 1
        self.batch = 1
        self._number = number
        self.random = np.random.default_rng(zlib.crc32(f"{name} {number} {twist}".encode()))
        self._memory = np.full(cuda.MEMORY_SIZE if twist == "large" else 1 << 17, 0xFF, np.uint8)
        self._ends = {False: 0, True: _HOST_BYTES}
        self._operands = []

    def choose(self, options):
        if self.combinations >= _MOST_COMBINATIONS:
            return options[self.random.integers(len(options))]
        choice = options[self._number // self.combinations % len(options)]
        self.combinations *= len(options)
        return choice

    def enum(self, name, *options):
        self.arguments[name], self.illegal[name] = self.choose(options), 9
        return self.arguments[name]

    def size(self, name, *, large=37, checked=True):
        size = 0 if self.twist == name else large if self.twist == "large" else self.random.integers(2, 8)
        self.arguments[name] = int(size)
        self.sizes.append(name)
        if checked:
            self.illegal[name] = -1
        return int(size)

    def batched(self, name="batchcount"):
        if name in self.parameters:
            self.batch = self.size(name, large=2)

    def type_of(self, name):
        declared = next(self.parameters[each] for each in self._spellings(name) if each in self.parameters)
        return _DECLARED.get(declared.rstrip("*")) or self.types[name]

    def values(self, name, *shape):
        kind = self.type_of(name)
        if not kind.tolerance:
            return self.random.integers(-128, 128, shape).astype(float)
        real, imaginary = self.random.uniform(0.25, 1, (2, *shape)) * self.random.choice([-1, 1], (2, *shape))
        return kind.decode(kind.encode(real + 1j * imaginary if kind.is_complex else real))

    def scalar(self, name):
        self.illegal[name] = 0
        return self.scalars(name, self.values(name, 1) * (self.twist != name))[0]

    def scalars(self, name, values, *, on_device=None):
        """Where the pointer mode says, unless `on_device` does."""
        on_device = self.on_device if on_device is None else on_device
        kind, positions = self.type_of(name), np.arange(len(values))
        self.arguments[name] = self._place(name, kind, positions, values, len(values), on_device)
        return kind.decode(kind.encode(values))

    def vector(self, name, n, steps=(1, 2, -1, -3), *, zero_is_illegal=True):
        """A batch of columns."""
        step = self.arguments[f"inc{name}"] = int(self.random.choice(steps))
        if zero_is_illegal:
            self.illegal[f"inc{name}"] = 0
        positions = np.arange(n)[:: -1 if step < 0 else 1] * abs(step)
        return self.operand(name, positions[:, None])

    def leading(self, name, least):
        self.illegal[f"ld{name}"] = max(least, 1) - 1
        self.arguments[f"ld{name}"] = max(least, 1) + int(self.random.choice([0, 0, 1, 3]))
        return self.arguments[f"ld{name}"]

    def matrix(self, name, rows, columns):
        i, j = np.indices((rows, columns))
        return self.operand(name, i + j * self.leading(name, rows))

    def operand(self, name, positions, adjust=lambda values: values):
        """Stores a batch of random matrices, and gives them with zeros where nothing is stored."""
        kind, stored = self.type_of(name), positions >= 0
        values = kind.decode(kind.encode(adjust(self.values(name, self.batch, *positions.shape)))) * stored
        stride = int(positions.max(initial=0)) + 1 + int(self.random.integers(3))
        parameter = next(each for each in self._spellings(name) if each in self.parameters)
        is_scattered = self.parameters[parameter].endswith("**")
        starts = stride * (self.random.permutation(self.batch) if is_scattered else np.arange(self.batch))
        positions = np.where(stored, positions + starts[:, None, None], -1)
        address = self._place(name, kind, positions, values, stride * self.batch, on_device=True)
        self.arguments[f"stride{name}"] = stride
        self.arguments[parameter] = (
            address + starts * np.dtype(kind.dtype).itemsize if is_scattered else address
        )
        self.illegal[parameter] = 0
        return values

    def spoil(self, name):
        """Makes NaNs of an operand that must not be read."""
        for operand in self._operands:
            if operand.name == name:
                operand.stored_in(self._memory).view(np.uint8)[:] = 0xFF

    def run(self, **expected):
        """Checks that these operands change, and nothing else; None allows anything. Gives their values."""
        names = {operand.name for operand in self._operands if operand.positions.ndim == 3}
        for name in {"alpha": names - set(expected), "beta": set(expected)}.get(self.twist, ()):
            self.spoil(name)
        status, before = self.call()
        assert status == 0, f"{self}: status {status}: {self.cuda.last_message}"
        results = {}
        for name, wanted in expected.items():
            operands = [operand for operand in self._operands if operand.name == name]
            for operand, values in zip(operands, wanted if len(operands) > 1 else [wanted], strict=True):
                results[name] = self._check(operand, values, before)
        changed = np.flatnonzero(before != self._memory[: len(before)])
        assert not len(changed), f"{self}: stray writes at {changed}"
        return results

    def call(self, **changes):
        """Gives the status, and the memory as it was before."""
        for name, value in self.arguments.items():
            if isinstance(value, np.ndarray):
                self.arguments[name] = self._place(None, I64, np.arange(len(value)), value, len(value), True)
        before = self._memory[: self._ends[True] + 256].copy()
        on_device = self._memory[_HOST_BYTES : len(before)]
        self.cuda.upload(on_device, _HOST_BYTES)
        self.cuda.blas("cublasSetPointerMode_v2", self.cuda.handle, self.on_device)
        status = self.launch(*((self.arguments | changes)[name] for name in self.parameters))
        self.cuda.download(on_device, _HOST_BYTES)
        return status, before

    def launch(self, *arguments):
        return self.cuda.status(self.name, *arguments)

    def is_unchanged(self, before):
        return np.array_equal(before, self._memory[: len(before)])

    def device_is_unchanged(self):
        given = self._memory[_HOST_BYTES : self._ends[True]]
        return np.array_equal(given, self.cuda.download(given.copy(), _HOST_BYTES))

    def __str__(self):
        shown = {name: value for name, value in self.arguments.items() if name in self.parameters}
        return f"{self.name}, twist {self.twist}, scalars on device {self.on_device}, {shown}"

    @staticmethod
    def _spellings(name):
        return name, f"{name}array", f"{name}_array", f"{name}p"

    def _place(self, name, kind, positions, values, length, on_device):
        size = np.dtype(kind.dtype).itemsize
        # Aligned to an element and no more, with a gap before it.
        offset = (self._ends[on_device] // size + 3) * size
        self._ends[on_device] = offset + length * size
        operand = _Operand(name, kind, offset, length, positions)
        operand.stored_in(self._memory)[positions[positions >= 0]] = kind.encode(values)[positions >= 0]
        self._operands.append(operand)
        return offset + (self.cuda.memory if on_device else self._memory.ctypes.data)

    def _check(self, operand, wanted, before):
        stored = operand.positions >= 0
        positions = operand.positions[stored]
        found = operand.stored_in(self._memory)[positions]
        operand.stored_in(before)[positions] = found
        found = operand.type.decode(found)
        if wanted is not None:
            wanted = np.broadcast_to(wanted, stored.shape)[stored]
            allowed = operand.type.tolerance * np.abs(wanted).max(initial=1)
            assert (np.abs(found - wanted) <= allowed).all(), f"{self}: {operand.name}\n{found}\n{wanted}"
        return found
