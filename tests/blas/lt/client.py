"""cuBLASLt as a C program sees it. Names and numbers come from NVIDIA's header."""

import numpy as np

from tests.blas.lt import header
from tests.blas.lt.remote import Remote

NOT_INITIALIZED, ALLOC_FAILED, INVALID_VALUE, NOT_SUPPORTED = 1, 3, 7, 15
OPS = {"N": 0, "T": 1, "C": 2}
DTYPES = {"R_16F": "f2", "R_16BF": "u2", "R_32F": "f4", "R_64F": "f8", "C_32F": "c8", "C_64F": "c16"}
DTYPES |= {"R_8I": "i1", "R_32I": "i4"}
ROUNDING = {"16F": 2**-11, "16BF": 2**-8, "32F": 2**-24, "64F": 2**-53, "8I": 0, "32I": 0}
_INFER_DIRECTION = 4

random = np.random.default_rng(0)


def data_type(name):
    return header.constants()[f"CUDA_{name}"]


def constant(name):
    return header.constants()[f"CUBLASLT_{name}"]


def encoded(values, type):
    if type == "R_16BF":
        return (np.asarray(values, "f4").view("u4") >> 16).astype("u2")
    return np.asarray(values, DTYPES[type])


def decoded(stored, type):
    if type == "R_16BF":
        stored = (stored.astype("u4") << 16).view("f4")
    return stored.astype(complex if type.startswith("C") else float)


class Array:
    """A batch of matrices on the device. Each byte between them is 0xff, which makes NaNs."""

    def __init__(self, lt, type, rows, columns, order="COL", batch=1, ld=None, values=None):
        self.lt, self.type, self.order, self.shape = lt, type, order, (batch, rows, columns)
        side, lines = (rows, columns) if order == "COL" else (columns, rows)
        self.ld = ld or side + 3
        self.batch_stride = self.ld * (lines + 1)
        self._size = np.dtype(DTYPES[type]).itemsize
        self._image = bytearray(b"\xff" * batch * self.batch_stride * self._size)
        self.address = lt.make("cudaMalloc", len(self._image))
        self.set(self._random() if values is None else values)

    def _random(self):
        if self.type.endswith("I"):
            return random.integers(-128, 128, self.shape)
        real, imaginary = random.uniform(-1, 1, (2, *self.shape))
        return real + 1j * imaginary if self.type.startswith("C") else real

    def _view(self, image):
        strides = (self.batch_stride, 1, self.ld) if self.order == "COL" else (self.batch_stride, self.ld, 1)
        return np.ndarray(self.shape, DTYPES[self.type], image, 0, [each * self._size for each in strides])

    def set(self, values):
        self._view(self._image)[...] = encoded(values, self.type)
        self.values = decoded(self._view(self._image), self.type)
        self.lt.succeed("cudaMemcpy", self.address, bytes(self._image), len(self._image), _INFER_DIRECTION)

    def fetch(self):
        """Nothing may have been written between the elements."""
        image = bytearray(len(self._image))
        self.lt.succeed("cudaDeviceSynchronize")
        self.lt.succeed("cudaMemcpy", image, self.address, len(image), _INFER_DIRECTION)
        self._view(self._image)[...] = self._view(image)
        assert image == self._image
        return decoded(self._view(image), self.type)

    def check(self, expected, error=0.0):
        """Allows for one rounding, besides `error`."""
        rounding = ROUNDING[self.type[2:]]
        expected = np.broadcast_to(expected, self.shape)
        np.testing.assert_allclose(self.fetch(), expected, rtol=rounding, atol=error, equal_nan=False)

    def layout(self, **attributes):
        batch, rows, columns = self.shape
        usual = {"order": constant(f"ORDER_{self.order}"), "batch_count": batch}
        usual["strided_batch_offset"] = self.batch_stride
        return self.lt.describe(
            "MatrixLayout", data_type(self.type), rows, columns, self.ld, **usual | attributes
        )

    def pointers(self, order):
        """An array on the device, with the addresses of these members of the batch."""
        addresses = np.array([self.address + i * self.batch_stride * self._size for i in order], "u8")
        return Array(self.lt, "R_32I", 2 * len(order), 1, values=addresses.view("i4")[:, None]).address


class Client(Remote):
    def __init__(self, device):
        super().__init__(device)
        self.handle = self.make("cublasLtCreate")

    def array(self, *arguments, **options):
        return Array(self, *arguments, **options)

    def describe(self, kind, *arguments, **attributes):
        """On storage of the caller's, which is at another address in each call."""
        storage = bytearray(256 if kind == "MatmulDesc" else 64)
        self.succeed(f"cublasLt{kind}Init_internal", storage, len(storage), *arguments)
        for name, value in attributes.items():
            assert self.set(kind, storage, name, value) == 0, self.said
        return storage

    def set(self, kind, descriptor, name, value):
        attribute = header.attributes(kind)[name]
        data = attribute.pack(value)
        return self.call(f"cublasLt{kind}SetAttribute", descriptor, attribute.number, data, len(data))

    def get(self, kind, descriptor, name):
        attribute = header.attributes(kind)[name]
        data, written = bytearray(len(attribute.pack(0))), bytearray(8)
        self.succeed(f"cublasLt{kind}GetAttribute", descriptor, attribute.number, data, len(data), written)
        assert written[0] == len(data)
        return np.frombuffer(data, attribute.format).item()

    def operation(self, compute="32F", scale="R_32F", ops="NN", epilogue="DEFAULT", **attributes):
        usual = {"transa": OPS[ops[0]], "transb": OPS[ops[1]], "epilogue": constant(f"EPILOGUE_{epilogue}")}
        compute_type = header.constants()[f"CUBLAS_COMPUTE_{compute}"]
        return self.describe("MatmulDesc", compute_type, data_type(scale), **usual | attributes)

    def try_matmul(self, alpha, a, b, beta, c, d, stream=0, algorithm=0, handle=None, **operation):
        """A factor is a number, an `Array` or None. A matrix is an `Array`, or an address and a layout."""
        alpha, beta = (factor(each, operation.get("scale", "R_32F")) for each in (alpha, beta))
        a, b, c, d = map(operand, (a, b, c, d))
        arguments = (self.operation(**operation), alpha, *a, *b, beta, *c, *d, algorithm, 0, 0, stream)
        return self.call("cublasLtMatmul", self.handle if handle is None else handle, *arguments)

    def matmul(self, *arguments, **options):
        status = self.try_matmul(*arguments, **options)
        assert (status, self.said) == (0, ""), f"cublasLtMatmul gives {status}\n{self.said}"


def factor(given, type):
    if given is None:
        return 0
    return given.address if isinstance(given, Array) else encoded(given, type).tobytes()


def operand(given):
    return (given.address, given.layout()) if isinstance(given, Array) else given


def applied(op, values):
    return values if op == "N" else values.mT if op == "T" else values.mT.conj()
