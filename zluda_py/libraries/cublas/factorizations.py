"""The batched routines that come from LAPACK. They launch kernels of their own, so they give no problems."""

import ctypes

from zluda_py.libraries.blas import engines
from zluda_py.libraries.blas.kernels import factorizations as kernels
from zluda_py.libraries.blas.problems import Element, Matrix, Structure, Triangular
from zluda_py.libraries.cublas import storage
from zluda_py.libraries.cublas.enums import FillMode, Op
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.parameters import Count, Index
from zluda_py.libraries.cublas.routines import Work, routine
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.shim import Address

# fmt: off


@routine("{}getrfBatched", has_64=False)
def getrf(
    handle: BlasHandle, t: Element, n: Count, a: Address, lda: Index, p: Address, info: Address, batch: Count
) -> Work:
    matrix = _listed("A", a, t, n, n, "lda", lda, batch)
    if batch:
        arguments = n, matrix, _integers(p, n), _integers(info, 1)
        kernels.lower_upper.launch(handle.stream, (1, 1, batch), *arguments)
    return []


@routine("{}getrsBatched", has_64=False)
def getrs(
    handle: BlasHandle, t: Element, trans: Index, n: Index, nrhs: Index, a: Address, lda: Index, p: Address,
    b: Address, ldb: Index, info: Address, batch: Index,
) -> Work:
    is_empty = not (n and nrhs and batch)
    _report(
        info, trans=0 <= trans <= Op.C, n=n >= 0, nrhs=nrhs >= 0, A=a or is_empty, lda=lda >= max(n, 1),
        ipiv=True, B=b or is_empty, ldb=ldb >= max(n, 1), info=True, batchSize=batch >= 0,
    )
    if not is_empty:
        factors = _listed("A", a, t, n, n, "lda", lda, batch)
        _solve(handle, Op(trans), factors, p, _listed("B", b, t, n, nrhs, "ldb", ldb, batch), batch)
    return []


@routine("{}getriBatched", has_64=False)
def getri(
    handle: BlasHandle, t: Element, n: Count, a: Address, lda: Index, p: Address, c: Address, ldc: Index,
    info: Address, batch: Count,
) -> Work:
    factors = _listed("A", a, t, n, n, "lda", lda, batch)
    inverse = _listed("C", c, t, n, n, "ldc", ldc, batch)
    if n and batch and a == c:
        raise invalid("A and C are the same, but the inverse cannot be made in place")
    if batch:
        kernels.start_inverse.launch(handle.stream, (1, 1, batch), n, factors, inverse, _integers(info, 1))
    if n and batch:
        _solve(handle, Op.N, factors, p, inverse, batch)
    return []


@routine("{}matinvBatched", has_64=False)
def matinv(
    handle: BlasHandle, t: Element, n: Count, a: Address, lda: Index, ainv: Address, lda_inv: Index,
    info: Address, batch: Count,
) -> Work:
    if n > kernels.LARGEST_INVERTED:
        raise invalid(f"n is {n}, but must be at most {kernels.LARGEST_INVERTED}")
    matrix = _listed("A", a, t, n, n, "lda", lda, batch)
    inverse = _listed("Ainv", ainv, t, n, n, "lda_inv", lda_inv, batch)
    if batch:
        kernels.invert.launch(handle.stream, (1, 1, batch), n, matrix, inverse, _integers(info, 1))
    return []


@routine("{}geqrfBatched", has_64=False)
def geqrf(
    handle: BlasHandle, t: Element, m: Index, n: Index, a: Address, lda: Index, tau: Address, info: Address,
    batch: Index,
) -> Work:
    is_empty = not (m and n and batch)
    _report(
        info, m=m >= 0, n=n >= 0, A=a or is_empty, lda=lda >= max(m, 1), Tau=tau or is_empty, info=True,
        batchSize=batch >= 0,
    )
    if not is_empty:
        matrix = _listed("A", a, t, m, n, "lda", lda, batch)
        taus = Matrix(0, t, min(m, n), 1, 1, 0, pointers=tau)
        kernels.orthogonal_upper.launch(handle.stream, (1, 1, batch), m, n, matrix, taus, 0, None, None)
    return []


@routine("{}gelsBatched", has_64=False)
def gels(
    handle: BlasHandle, t: Element, trans: Index, m: Index, n: Index, nrhs: Index, a: Address, lda: Index,
    c: Address, ldc: Index, info: Address, devinfo: Address, batch: Index,
) -> Work:
    _report(
        info, trans=0 <= trans <= Op.C, m=m >= 0, n=n >= 0, nrhs=nrhs >= 0, A=a or not (m and n and batch),
        lda=lda >= max(m, 1), C=c or not (m and nrhs and batch), ldc=ldc >= max(m, 1), info=True,
        devInfoArray=True, batchSize=batch >= 0,
    )
    if trans or m < n:
        raise unsupported("as in NVIDIA's library, A must not be transposed, or wider than it is high")
    matrix, x = _listed("A", a, t, m, n, "lda", lda, batch), _listed("C", c, t, m, nrhs, "ldc", ldc, batch)
    if batch:
        arguments = m, n, matrix, None, nrhs, x, _integers(devinfo, 1)
        kernels.orthogonal_upper.launch(handle.stream, (1, 1, batch), *arguments)
    if n and nrhs and batch:
        upper = _triangle(matrix, FillMode.UPPER, Structure.GENERAL)
        engines.submit(handle.stream, Triangular(True, 1, upper, x._replace(rows=n), batch))
    return []


# fmt: on


def _solve(handle: BlasHandle, op: Op, factors: Matrix, pivots: int, x: Matrix, batch: int) -> None:
    """With a matrix that getrf has factored."""
    lower = _triangle(factors, FillMode.LOWER, Structure.UNIT_DIAGONAL)
    upper = _triangle(factors, FillMode.UPPER, Structure.GENERAL)
    stream, exchange = handle.stream, (bool(op), x.rows, x.columns, _integers(pivots, x.rows), x)
    if pivots and not op:
        kernels.exchange_rows.launch(stream, (1, 1, batch), *exchange)
    for triangle in (upper, lower) if op else (lower, upper):
        engines.submit(stream, Triangular(True, 1, storage.apply(op, triangle), x, batch))
    if pivots and op:
        kernels.exchange_rows.launch(stream, (1, 1, batch), *exchange)


def _listed(
    name: str,
    pointers: int,
    element: Element,
    rows: int,
    columns: int,
    leading_name: str,
    leading: int,
    batch: int,
) -> Matrix:
    matrix = storage.general(0, element, rows, columns, leading_name, leading)
    if rows and columns and batch and not pointers:
        raise invalid(f"{name} is null")
    return matrix._replace(pointers=pointers)


def _triangle(matrix: Matrix, uplo: FillMode, structure: Structure) -> Matrix:
    square = storage.triangle(0, matrix.element, uplo, matrix.columns, "lda", matrix.column_stride, structure)
    return square._replace(pointers=matrix.pointers)


def _integers(address: int, count: int) -> Matrix | None:
    """So many for each matrix, if the caller wants them."""
    return Matrix(address, Element.I32, count, 1, 1, 0, batch_stride=count) if address else None


def _report(host_info: int, /, **is_valid: object) -> None:
    """Takes the parameters in order, and tells the caller which is the first bad one, as LAPACK does."""
    if not host_info:
        raise invalid("info is null")
    place, name = next(((at, name) for at, name in enumerate(is_valid, 1) if not is_valid[name]), (0, ""))
    ctypes.c_int.from_address(host_info).value = -place
    if place:
        raise invalid(f"{name} is null, or out of range")
