"""The batched routines from LAPACK, against numpy."""

import ctypes

import numpy as np
import pytest

from tests.blas.api.client import remote

INVALID_VALUE, NOT_SUPPORTED = 7, 15
DTYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
GAP = 3  # rows of NaN below each matrix
every_type = pytest.mark.parametrize("letter", DTYPES)


class Bench:
    """Device memory with batches in it, and the routines of one type."""

    def __init__(self, cuda, letter):
        self._cuda, self._letter, self.dtype = cuda, letter, np.dtype(DTYPES[letter])
        self._end, self._random = 0, np.random.default_rng(0)
        self.info = ctypes.c_int(99)

    def random(self, *shape):
        real, imaginary = self._random.normal(size=(2, *shape))
        return (real + 1j * imaginary if self.dtype.kind == "c" else real).astype(self.dtype)

    def place(self, array):
        """Gives its address, and a function that reads it back."""
        offset, self._end = self._end, self._end + (array.nbytes // 16 + 1) * 16
        return self._cuda.upload(array, offset), lambda: self._cuda.download(np.empty_like(array), offset)

    def integers(self, *shape):
        return self.place(np.full(shape, -99, np.int32))

    def batch(self, matrices):
        """Gives an array of pointers, the leading dimension, and a function that reads the matrices back."""
        count, rows, columns = matrices.shape
        stored = np.full((count, columns, rows + GAP), np.nan, self.dtype)
        stored[::-1, :, :rows] = matrices.transpose(0, 2, 1)
        address, download = self.place(stored)

        def read():
            found = download()
            assert np.isnan(found[:, :, rows:]).all()
            return found[::-1, :, :rows].transpose(0, 2, 1)

        return self.place(address + stored[0].nbytes * np.arange(count - 1, -1, -1))[0], rows + GAP, read

    def status(self, routine, *arguments):
        arguments = [ctypes.byref(each) if each is self.info else each for each in arguments]
        return self._cuda.status(f"cublas{self._letter}{routine}", self._cuda.handle, *arguments)

    def call(self, routine, *arguments):
        assert self.status(routine, *arguments) == 0, self._cuda.last_message

    def check(self, found, wanted, scale=1):
        allowed = 200 * np.finfo(self.dtype).eps * scale * np.abs(wanted).max(initial=0)
        assert found.shape == wanted.shape and (np.abs(found - wanted) <= allowed).all(), (found, wanted)


def wide(matrices):
    return matrices.astype(np.result_type(matrices, float))


def as_factored(matrices, pivots):
    matrices = matrices.copy()
    for matrix, rows in zip(matrices, pivots - 1, strict=True):
        for k, row in enumerate(rows):
            matrix[[k, row]] = matrix[[row, k]]
    return matrices


@every_type
@remote
def test_lu_solves_and_inverts(cuda, letter):
    bench = Bench(cuda, letter)
    for n, pivoting in (1, True), (5, True), (5, False), (37, True):
        matrices = bench.random(2, n, n) + (0 if pivoting else 9 * np.eye(n, dtype=bench.dtype))
        (a, lda, read_a), (info, read_info) = bench.batch(matrices), bench.integers(2)
        p, read_p = bench.integers(2, n) if pivoting else (None, None)
        bench.call("getrfBatched", n, a, lda, p, info, 2)
        lower, upper = np.tril(wide(read_a()), -1) + np.eye(n), np.triu(read_a())
        bench.check(lower @ upper, as_factored(matrices, read_p()) if pivoting else matrices)
        assert np.abs(lower).max() <= (2**0.5 if letter in "CZ" else 1) and not read_info().any()

        condition = np.linalg.cond(matrices).max()
        operands = matrices, matrices.transpose(0, 2, 1), matrices.transpose(0, 2, 1).conj()
        for trans, operand in enumerate(operands):
            b, ldb, read_b = bench.batch(sides := bench.random(2, n, 3))
            bench.call("getrsBatched", trans, n, 3, a, lda, p, b, ldb, bench.info, 2)
            bench.check(read_b(), np.linalg.solve(wide(operand), sides), condition / 50 + 1)
            assert bench.info.value == 0

        (c, ldc, read_c), (info, read_info) = bench.batch(matrices * np.nan), bench.integers(2)
        bench.call("getriBatched", n, a, lda, p, c, ldc, info, 2)
        bench.check(read_c(), np.linalg.inv(wide(matrices)), condition / 50 + 1)
        assert not read_info().any()


@every_type
@remote
def test_matinv_leaves_its_input(cuda, letter):
    bench = Bench(cuda, letter)
    for n in 1, 6, 32:
        matrices = bench.random(2, n, n)
        matrices[:, 0, 0] *= n == 1  # it needs a pivot
        (a, lda, read_a), (c, ldc, read_c) = bench.batch(matrices), bench.batch(matrices * np.nan)
        info, read_info = bench.integers(2)
        bench.call("matinvBatched", n, a, lda, c, ldc, info, 2)
        bench.check(read_c(), np.linalg.inv(wide(matrices)), np.linalg.cond(matrices).max() / 50 + 1)
        assert np.array_equal(read_a(), matrices) and not read_info().any()


@every_type
@remote
def test_qr_is_lapacks(cuda, letter):
    bench = Bench(cuda, letter)
    huge = np.finfo(bench.dtype).max ** 0.75  # its square overflows
    for m, n, scale in (1, 1, 1), (7, 4, huge), (4, 7, 1 / huge), (35, 9, 1), (2, 260, 1):
        matrices = bench.random(2, m, n) * scale
        matrices[1, 1:, 0] = 0  # it needs no reflection, unless it is complex
        (a, lda, read_a), (tau, _, read_tau) = (
            bench.batch(matrices),
            bench.batch(bench.random(2, min(m, n), 1)),
        )
        bench.call("geqrfBatched", m, n, a, lda, tau, bench.info, 2)
        stored, taus = np.linalg.qr(wide(matrices), mode="raw")
        for part in np.triu, lambda each: np.tril(each, -1):
            bench.check(part(read_a()), part(stored.transpose(0, 2, 1)))
        bench.check(read_tau()[:, :, 0], taus)


@every_type
@remote
def test_least_squares(cuda, letter):
    bench = Bench(cuda, letter)
    for m, n, nrhs in (9, 4, 2), (3, 3, 1):
        matrices, sides = bench.random(2, m, n), bench.random(2, m, nrhs)
        (a, lda, _), (c, ldc, read_c) = bench.batch(matrices), bench.batch(sides)
        info, read_info = bench.integers(2)
        bench.call("gelsBatched", 0, m, n, nrhs, a, lda, c, ldc, bench.info, info, 2)
        bench.check(read_c()[:, :n], np.linalg.pinv(wide(matrices)) @ sides)
        assert bench.info.value == 0 and not read_info().any()


@remote
def test_singular_matrices_are_named_by_their_first_zero(cuda):
    bench = Bench(cuda, "S")
    matrices = bench.random(3, 4, 4)
    matrices[1, :, 1::2] = matrices[2, :, 3] = 0
    (a, lda, read_a), (c, ldc, _), (p, _) = bench.batch(matrices), bench.batch(matrices), bench.integers(3, 4)
    for routine, arguments in {
        "matinvBatched": (4, a, lda, c, ldc),
        "getrfBatched": (4, a, lda, p),
        "getriBatched": (4, a, lda, p, c, ldc),
        "gelsBatched": (0, 4, 4, 1, *bench.batch(matrices)[:2], c, ldc, bench.info),
    }.items():
        info, read_info = bench.integers(3)
        bench.call(routine, *arguments, info, 3)
        assert list(read_info()) == [0, 2, 4], routine
    assert np.isfinite(read_a()).all()


@remote
def test_empty_and_illegal_arguments(cuda):
    bench = Bench(cuda, "S")
    (a, lda, read_a), (info, read_info) = bench.batch(matrices := bench.random(1, 4, 4)), bench.integers(1)
    host = bench.info
    bench.call("getrfBatched", 0, None, 1, None, info, 1)
    assert not read_info().any()
    bench.call("getrfBatched", 4, None, lda, None, None, 0)
    bench.call("getrsBatched", 0, 4, 0, a, lda, None, None, 4, host, 1)
    bench.call("geqrfBatched", 0, 4, None, 1, None, host, 1)
    for routine, arguments, status, reported in [
        ("getrfBatched", (-1, a, lda, None, info, 1), INVALID_VALUE, 99),
        ("getrfBatched", (4, a, 3, None, info, 1), INVALID_VALUE, 99),
        ("getrfBatched", (4, None, lda, None, info, 1), INVALID_VALUE, 99),
        ("getriBatched", (4, a, lda, None, a, lda, info, 1), INVALID_VALUE, 99),
        ("matinvBatched", (33, a, 33, a, 33, info, 1), INVALID_VALUE, 99),
        ("getrsBatched", (3, 4, 1, a, lda, None, a, lda, host, 1), INVALID_VALUE, -1),
        ("getrsBatched", (0, 4, 1, a, lda, None, a, 3, host, 1), INVALID_VALUE, -8),
        ("getrsBatched", (0, 4, 1, a, lda, None, a, lda, None, 1), INVALID_VALUE, 99),
        ("geqrfBatched", (4, -1, a, lda, a, host, 1), INVALID_VALUE, -2),
        ("gelsBatched", (0, 4, 4, 1, a, 3, a, lda, host, info, 1), INVALID_VALUE, -6),
        ("gelsBatched", (1, 4, 4, 1, a, lda, a, lda, host, info, 1), NOT_SUPPORTED, 0),
        ("gelsBatched", (0, 3, 4, 1, a, lda, a, lda, host, info, 1), NOT_SUPPORTED, 0),
    ]:
        host.value = 99
        assert (bench.status(routine, *arguments), host.value) == (status, reported), (routine, arguments)
    assert np.array_equal(read_a(), matrices)
