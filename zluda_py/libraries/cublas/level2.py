"""Level 2: a matrix and vectors."""

from zluda_py.libraries.blas.problems import Band, Element, Factor, Matrix, Product, Structure, Triangular
from zluda_py.libraries.cublas.enums import Diag, FillMode, Op
from zluda_py.libraries.cublas.gemm import scattered, strided
from zluda_py.libraries.cublas.level3 import HERMITIAN, SYMMETRIC, and_its_mirror
from zluda_py.libraries.cublas.parameters import Count, Index, Operand, Pointer, Scalar, Step
from zluda_py.libraries.cublas.routines import COMPLEX, REAL, Work, routine
from zluda_py.libraries.cublas.storage import (
    apply,
    banded,
    banded_triangle,
    general,
    mirrored,
    packed_triangle,
    triangle,
    vector,
    with_diagonal,
)
from zluda_py.shim import Int64

# fmt: off
F16, BF16, F32 = Element.F16, Element.BF16, Element.F32


def _times_vector(
    t: Element, alpha: Factor, a: Matrix, x: int, incx: int, beta: Factor, y: int, incy: int,
    result_type: Element | None = None,
) -> list[Product]:
    """Unlike gemm, this leaves y alone if x is empty."""
    result = vector(y, result_type or t, a.rows if a.columns else 0, incy)
    return [Product(t, alpha, a, vector(x, a.element, a.columns, incx), beta, result, result)]


@routine("{}gemv_v2")
def gemv(
    t: Element, trans: Op, m: Count, n: Count,
    alpha: Scalar, a: Operand, lda: Index, x: Operand, incx: Step, beta: Scalar, y: Pointer, incy: Step,
) -> Work:
    return _times_vector(t, alpha, apply(trans, general(a, t, m, n, "lda", lda)), x, incx, beta, y, incy)


# `mixed` gives the type of A and x, and that of y. The scalars are then in single precision.
@routine("{}gemvBatched", mixed=None)
@routine("HSHgemvBatched", mixed=(F16, F16))
@routine("HSSgemvBatched", mixed=(F16, F32))
@routine("TSTgemvBatched", mixed=(BF16, BF16))
@routine("TSSgemvBatched", mixed=(BF16, F32))
def gemv_batched(
    t: Element, trans: Op, m: Count, n: Count, alpha: Scalar, aarray: Operand, lda: Index,
    xarray: Operand, incx: Step, beta: Scalar, yarray: Pointer, incy: Step, batchcount: Count,
    *, mixed: tuple[Element, Element] | None,
) -> Work:
    inputs, result = mixed or (t, t)
    matrix = apply(trans, general(0, inputs, m, n, "lda", lda))
    (one,) = _times_vector(t, alpha, matrix, 0, incx, beta, 0, incy, result)
    return scattered(one, batchcount, aarray, xarray, yarray)


@routine("{}gemvStridedBatched", mixed=None)
@routine("HSHgemvStridedBatched", mixed=(F16, F16))
@routine("HSSgemvStridedBatched", mixed=(F16, F32))
@routine("TSTgemvStridedBatched", mixed=(BF16, BF16))
@routine("TSSgemvStridedBatched", mixed=(BF16, F32))
def gemv_strided(
    t: Element, trans: Op, m: Count, n: Count, alpha: Scalar, a: Operand, lda: Index, stridea: Int64,
    x: Operand, incx: Step, stridex: Int64, beta: Scalar, y: Pointer, incy: Step, stridey: Int64,
    batchcount: Count, *, mixed: tuple[Element, Element] | None,
) -> Work:
    inputs, result = mixed or (t, t)
    matrix = apply(trans, general(a, inputs, m, n, "lda", lda))
    (one,) = _times_vector(t, alpha, matrix, x, incx, beta, y, incy, result)
    return strided(one, batchcount, stridea, stridex, stridey)


@routine("{}gbmv_v2")
def gbmv(
    t: Element, trans: Op, m: Count, n: Count, kl: Count, ku: Count,
    alpha: Scalar, a: Operand, lda: Index, x: Operand, incx: Step, beta: Scalar, y: Pointer, incy: Step,
) -> Work:
    matrix = apply(trans, banded(a, t, m, n, Band(kl, ku), lda))
    return _times_vector(t, alpha, matrix, x, incx, beta, y, incy)


@routine("{}symv_v2", structure=SYMMETRIC)
@routine("{}hemv_v2", COMPLEX, structure=HERMITIAN)
def symv(
    t: Element, uplo: FillMode, n: Count, alpha: Scalar, a: Operand, lda: Index,
    x: Operand, incx: Step, beta: Scalar, y: Pointer, incy: Step, *, structure: Structure,
) -> Work:
    return _times_vector(t, alpha, triangle(a, t, uplo, n, "lda", lda, structure), x, incx, beta, y, incy)


@routine("{}sbmv_v2", REAL, structure=SYMMETRIC)
@routine("{}hbmv_v2", COMPLEX, structure=HERMITIAN)
def sbmv(
    t: Element, uplo: FillMode, n: Count, k: Count, alpha: Scalar, a: Operand, lda: Index,
    x: Operand, incx: Step, beta: Scalar, y: Pointer, incy: Step, *, structure: Structure,
) -> Work:
    return _times_vector(t, alpha, banded_triangle(a, t, uplo, n, k, lda, structure), x, incx, beta, y, incy)


@routine("{}spmv_v2", REAL, structure=SYMMETRIC)
@routine("{}hpmv_v2", COMPLEX, structure=HERMITIAN)
def spmv(
    t: Element, uplo: FillMode, n: Count, alpha: Scalar, ap: Operand,
    x: Operand, incx: Step, beta: Scalar, y: Pointer, incy: Step, *, structure: Structure,
) -> Work:
    return _times_vector(t, alpha, packed_triangle(ap, t, uplo, n, structure), x, incx, beta, y, incy)


def _triangular(solve: bool, trans: Op, a: Matrix, x: int, incx: int) -> Work:
    return [Triangular(solve, 1, apply(trans, a), vector(x, a.element, a.rows, incx))]


@routine("{}trmv_v2", solve=False)
@routine("{}trsv_v2", solve=True)
def trmv(
    t: Element, uplo: FillMode, trans: Op, diag: Diag, n: Count, a: Pointer, lda: Index,
    x: Pointer, incx: Step, *, solve: bool,
) -> Work:
    return _triangular(solve, trans, triangle(a, t, uplo, n, "lda", lda, with_diagonal(diag)), x, incx)


@routine("{}tbmv_v2", solve=False)
@routine("{}tbsv_v2", solve=True)
def tbmv(
    t: Element, uplo: FillMode, trans: Op, diag: Diag, n: Count, k: Count, a: Pointer, lda: Index,
    x: Pointer, incx: Step, *, solve: bool,
) -> Work:
    return _triangular(solve, trans, banded_triangle(a, t, uplo, n, k, lda, with_diagonal(diag)), x, incx)


@routine("{}tpmv_v2", solve=False)
@routine("{}tpsv_v2", solve=True)
def tpmv(
    t: Element, uplo: FillMode, trans: Op, diag: Diag, n: Count, ap: Pointer, x: Pointer, incx: Step,
    *, solve: bool,
) -> Work:
    return _triangular(solve, trans, packed_triangle(ap, t, uplo, n, with_diagonal(diag)), x, incx)


def _update(
    a: Matrix, alpha: Factor, x: int, incx: int, y: int, incy: int, conjugate: bool = False
) -> Product:
    """Adds alpha times the outer product of x and y."""
    column, row = vector(x, a.element, a.rows, incx), vector(y, a.element, a.columns, incy)
    return Product(a.element, alpha, column, mirrored(row, conjugate or a.structure is HERMITIAN), 1, a, a)


@routine("{}ger_v2", REAL, conjugate=False)
@routine("{}geru_v2", COMPLEX, conjugate=False)
@routine("{}gerc_v2", COMPLEX, conjugate=True)
def ger(
    t: Element, m: Count, n: Count, alpha: Scalar, x: Operand, incx: Step, y: Operand, incy: Step,
    a: Pointer, lda: Index, *, conjugate: bool,
) -> Work:
    return [_update(general(a, t, m, n, "lda", lda), alpha, x, incx, y, incy, conjugate)]


@routine("{}syr_v2", structure=SYMMETRIC)
@routine("{}her_v2", COMPLEX, real=("alpha",), structure=HERMITIAN)
def syr(
    t: Element, uplo: FillMode, n: Count, alpha: Scalar, x: Operand, incx: Step, a: Pointer, lda: Index,
    *, structure: Structure,
) -> Work:
    return [_update(triangle(a, t, uplo, n, "lda", lda, structure), alpha, x, incx, x, incx)]


@routine("{}spr_v2", REAL, structure=SYMMETRIC)
@routine("{}hpr_v2", COMPLEX, real=("alpha",), structure=HERMITIAN)
def spr(
    t: Element, uplo: FillMode, n: Count, alpha: Scalar, x: Operand, incx: Step, ap: Pointer,
    *, structure: Structure,
) -> Work:
    return [_update(packed_triangle(ap, t, uplo, n, structure), alpha, x, incx, x, incx)]


@routine("{}syr2_v2", structure=SYMMETRIC)
@routine("{}her2_v2", COMPLEX, structure=HERMITIAN)
def syr2(
    t: Element, uplo: FillMode, n: Count, alpha: Scalar, x: Operand, incx: Step, y: Operand, incy: Step,
    a: Pointer, lda: Index, *, structure: Structure,
) -> Work:
    return and_its_mirror(_update(triangle(a, t, uplo, n, "lda", lda, structure), alpha, x, incx, y, incy))


@routine("{}spr2_v2", REAL, structure=SYMMETRIC)
@routine("{}hpr2_v2", COMPLEX, structure=HERMITIAN)
def spr2(
    t: Element, uplo: FillMode, n: Count, alpha: Scalar, x: Operand, incx: Step, y: Operand, incy: Step,
    ap: Pointer, *, structure: Structure,
) -> Work:
    return and_its_mirror(_update(packed_triangle(ap, t, uplo, n, structure), alpha, x, incx, y, incy))
