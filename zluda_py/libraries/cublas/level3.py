"""Level 3 apart from gemm, and cuBLAS's other routines on whole matrices."""

from zluda_py.libraries.blas.problems import Element, Matrix, Product, Scaling, Structure, Sum, Triangular
from zluda_py.libraries.cublas import storage
from zluda_py.libraries.cublas.enums import Diag, FillMode, Op, Side
from zluda_py.libraries.cublas.parameters import Count, DataType, Index, Operand, Pointer, Scalar
from zluda_py.libraries.cublas.routines import COMPLEX, Work, routine
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublas.storage import general, mirrored, operand, triangle
from zluda_py.shim import Address

# fmt: off
GENERAL, SYMMETRIC, HERMITIAN = Structure.GENERAL, Structure.SYMMETRIC, Structure.HERMITIAN
SINGLE_COMPLEX = {"C": Element.C32}


@routine("{}symm_v2", structure=SYMMETRIC)
@routine("{}hemm_v2", COMPLEX, structure=HERMITIAN)
def symm(
    t: Element, side: Side, uplo: FillMode, m: Count, n: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Operand, ldb: Index, beta: Scalar, c: Pointer, ldc: Index,
    *, structure: Structure,
) -> Work:
    square = triangle(a, t, uplo, n if side is Side.RIGHT else m, "lda", lda, structure)
    other, result = general(b, t, m, n, "ldb", ldb), general(c, t, m, n, "ldc", ldc)
    left, right = (other, square) if side is Side.RIGHT else (square, other)
    return [Product(t, alpha, left, right, beta, result, result)]


@routine("{}syrkx", structure=SYMMETRIC)
@routine("{}herkx", COMPLEX, real=("beta",), structure=HERMITIAN)
def syrkx(
    t: Element, uplo: FillMode, trans: Op, n: Count, k: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Operand, ldb: Index, beta: Scalar, c: Pointer, ldc: Index,
    *, structure: Structure,
) -> list[Product]:
    mirror = Op.C if structure is HERMITIAN else Op.T
    if t.is_complex and trans not in (Op.N, mirror):
        raise invalid(f"trans is {trans.name}, but must be N or {mirror.name}")
    left, right = operand(a, t, trans, n, k, "lda", lda), operand(b, t, trans, n, k, "ldb", ldb)
    result = triangle(c, t, uplo, n, "ldc", ldc, structure)
    return [Product(t, alpha, left, mirrored(right, structure is HERMITIAN), beta, result, result)]


@routine("{}syrk_v2", structure=SYMMETRIC)
@routine("{}herk_v2", COMPLEX, real=("alpha", "beta"), structure=HERMITIAN)
def syrk(
    t: Element, uplo: FillMode, trans: Op, n: Count, k: Count,
    alpha: Scalar, a: Operand, lda: Index, beta: Scalar, c: Pointer, ldc: Index, *, structure: Structure,
) -> Work:
    return syrkx(t, uplo, trans, n, k, alpha, a, lda, a, lda, beta, c, ldc, structure=structure)


@routine("{}syrkEx", SINGLE_COMPLEX, structure=SYMMETRIC)
@routine("{}syrk3mEx", SINGLE_COMPLEX, structure=SYMMETRIC)
@routine("{}herkEx", SINGLE_COMPLEX, real=("alpha", "beta"), structure=HERMITIAN)
@routine("{}herk3mEx", SINGLE_COMPLEX, real=("alpha", "beta"), structure=HERMITIAN)
def syrk_ex(
    t: Element, uplo: FillMode, trans: Op, n: Count, k: Count, alpha: Scalar, a: Operand, atype: DataType,
    lda: Index, beta: Scalar, c: Pointer, ctype: DataType, ldc: Index, *, structure: Structure,
) -> Work:
    if atype is not t or ctype is not t:
        raise unsupported(f"atype and ctype are {atype.name} and {ctype.name}, but must be {t.name}")
    return syrk(t, uplo, trans, n, k, alpha, a, lda, beta, c, ldc, structure=structure)


@routine("{}syr2k_v2", structure=SYMMETRIC)
@routine("{}her2k_v2", COMPLEX, real=("beta",), structure=HERMITIAN)
def syr2k(
    t: Element, uplo: FillMode, trans: Op, n: Count, k: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Operand, ldb: Index, beta: Scalar, c: Pointer, ldc: Index,
    *, structure: Structure,
) -> Work:
    (first,) = syrkx(t, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc, structure=structure)
    return and_its_mirror(first)


def and_its_mirror(first: Product) -> Work:
    """Adds the transpose of a product to the same triangle, conjugated if that is Hermitian."""
    is_hermitian = first.d.structure is HERMITIAN
    alpha = storage.conjugate(first.alpha) if is_hermitian else first.alpha
    left, right = mirrored(first.b, is_hermitian), mirrored(first.a, is_hermitian)
    return [first, first._replace(alpha=alpha, a=left, b=right, beta=1)]


def _from_the_left(
    t: Element, side: Side, uplo: FillMode, trans: Op, diag: Diag, a: int, lda: int, *others: Matrix
) -> list[Matrix]:
    """op(A) and the others, all transposed if A stands on the right."""
    order = others[0].columns if side is Side.RIGHT else others[0].rows
    square = storage.apply(trans, triangle(a, t, uplo, order, "lda", lda, storage.with_diagonal(diag)))
    return [matrix.transposed() if side is Side.RIGHT else matrix for matrix in (square, *others)]


@routine("{}trsm_v2")
def trsm(
    t: Element, side: Side, uplo: FillMode, trans: Op, diag: Diag, m: Count, n: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Pointer, ldb: Index,
) -> Work:
    square, x = _from_the_left(t, side, uplo, trans, diag, a, lda, general(b, t, m, n, "ldb", ldb))
    return [Triangular(True, alpha, square, x)]


@routine("{}trsmBatched")
def trsm_batched(
    t: Element, side: Side, uplo: FillMode, trans: Op, diag: Diag, m: Count, n: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Pointer, ldb: Index, batchcount: Count,
) -> Work:
    square, x = _from_the_left(t, side, uplo, trans, diag, 0, lda, general(0, t, m, n, "ldb", ldb))
    return [Triangular(True, alpha, square._replace(pointers=a), x._replace(pointers=b), batchcount)]


@routine("{}trmm_v2")
def trmm(
    t: Element, side: Side, uplo: FillMode, trans: Op, diag: Diag, m: Count, n: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Operand, ldb: Index, c: Pointer, ldc: Index,
) -> Work:
    """Unlike the standard routine, it has a matrix for its result, which may be B."""
    given, result = general(b, t, m, n, "ldb", ldb), general(c, t, m, n, "ldc", ldc)
    _refuse_overlap("b", given, result)
    square, given, result = _from_the_left(t, side, uplo, trans, diag, a, lda, given, result)
    if b == c:
        return [Triangular(False, alpha, square, result)]
    return [Product(t, alpha, square, given, 0, result, result)]


@routine("{}geam")
def geam(
    t: Element, transa: Op, transb: Op, m: Count, n: Count,
    alpha: Scalar, a: Operand, lda: Index, beta: Scalar, b: Address, ldb: Index, c: Pointer, ldc: Index,
) -> Work:
    first, second = operand(a, t, transa, m, n, "lda", lda), operand(b, t, transb, m, n, "ldb", ldb)
    result = general(c, t, m, n, "ldc", ldc)
    if not b and storage.is_surely_not_zero(beta) and m and n:
        raise invalid("b is null")
    for name, factor, matrix in ("a", alpha, first), ("b", beta, second):
        if storage.is_surely_not_zero(factor):
            _refuse_overlap(name, matrix, result)
    return [Sum(t, alpha, first, beta, None if beta == 0 else second, result)]


@routine("{}dgmm")
def dgmm(
    t: Element, mode: Side, m: Count, n: Count, a: Pointer, lda: Index, x: Pointer, incx: Index,
    c: Pointer, ldc: Index,
) -> Work:
    given, result = general(a, t, m, n, "lda", lda), general(c, t, m, n, "ldc", ldc)
    _refuse_overlap("a", given, result)
    if mode is Side.LEFT:
        return [Scaling(given, storage.vector(x, t, m, incx)._replace(columns=n), result)]
    return [Scaling(given, storage.vector(x, t, n, incx)._replace(columns=m).transposed(), result)]


@routine("{}tpttr", has_64=False)
def tpttr(t: Element, uplo: FillMode, n: Count, ap: Pointer, a: Pointer, lda: Index) -> Work:
    packed = storage.packed_triangle(ap, t, uplo, n, GENERAL)
    return [Sum(t, 1, packed, 0, None, triangle(a, t, uplo, n, "lda", lda, GENERAL))]


@routine("{}trttp", has_64=False)
def trttp(t: Element, uplo: FillMode, n: Count, a: Pointer, lda: Index, ap: Pointer) -> Work:
    packed = storage.packed_triangle(ap, t, uplo, n, GENERAL)
    return [Sum(t, 1, triangle(a, t, uplo, n, "lda", lda, GENERAL), 0, None, packed)]


def _refuse_overlap(name: str, given: Matrix, result: Matrix) -> None:
    if given.address and given.address == result.address and given != result:
        raise invalid(f"{name} is also c, but transposed or with another leading dimension")
