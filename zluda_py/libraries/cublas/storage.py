"""BLAS's ways to store vectors and matrices, as `Matrix`es. `name` is that of the leading dimension."""

from zluda_py.libraries.blas.problems import Band, Element, Factor, Matrix, Packing, Stored, Structure
from zluda_py.libraries.cublas.enums import Diag, FillMode, Op
from zluda_py.libraries.cublas.status import invalid, unsupported


def vector(address: int, element: Element, n: int, step: int) -> Matrix:
    """With a negative step, the first element is the last in memory."""
    n = max(n, 0)
    if step < 0 and n:
        address -= (n - 1) * step * element.size
    return Matrix(address, element, n, 1, step, 0)


def result_vector(address: int, element: Element, n: int, name: str, step: int) -> Matrix:
    if not step and n > 1:
        raise unsupported(f"{name} is 0, so all the results would go to one element")
    return vector(address, element, n, step)


def general(address: int, element: Element, rows: int, columns: int, name: str, leading: int) -> Matrix:
    _require_room(name, leading, rows)
    return Matrix(address, element, rows, columns, 1, leading)


def operand(
    address: int, element: Element, op: Op, rows: int, columns: int, name: str, leading: int
) -> Matrix:
    """op(A), which has that many rows and columns."""
    if not op:
        return general(address, element, rows, columns, name, leading)
    _require_room(name, leading, columns)
    return Matrix(address, element, rows, columns, leading, 1, conjugated=op is Op.C and element.is_complex)


def banded(address: int, element: Element, rows: int, columns: int, band: Band, leading: int) -> Matrix:
    _require_room("lda", leading, band.below + band.above + 1)
    return Matrix(address + band.above * element.size, element, rows, columns, 1, leading - 1, band=band)


def triangle(
    address: int, element: Element, uplo: FillMode, n: int, name: str, leading: int, structure: Structure
) -> Matrix:
    _require_room(name, leading, n)
    return Matrix(address, element, n, n, 1, leading, structure=structure, band=_one_sided(uplo, n - 1))


def banded_triangle(
    address: int, element: Element, uplo: FillMode, n: int, k: int, leading: int, structure: Structure
) -> Matrix:
    return banded(address, element, n, n, _one_sided(uplo, k), leading)._replace(structure=structure)


def packed_triangle(address: int, element: Element, uplo: FillMode, n: int, structure: Structure) -> Matrix:
    band = _one_sided(uplo, n - 1)
    return Matrix(address, element, n, n, 0, 0, structure=structure, band=band, packing=Packing.COLUMNS)


def with_diagonal(diag: Diag) -> Structure:
    return Structure.UNIT_DIAGONAL if diag else Structure.GENERAL


def apply(op: Op, matrix: Matrix) -> Matrix:
    return mirrored(matrix, op is Op.C) if op else matrix


def mirrored(matrix: Matrix, conjugate: bool) -> Matrix:
    """The transpose, or the conjugate transpose."""
    if conjugate and matrix.element.is_complex:
        matrix = matrix._replace(conjugated=not matrix.conjugated)
    return matrix.transposed()


def conjugate(factor: Factor) -> Factor:
    if isinstance(factor, Stored):
        return factor._replace(conjugated=factor.element.is_complex)
    return factor.conjugate()


def is_surely_not_zero(factor: Factor) -> bool:
    return not isinstance(factor, Stored) and factor != 0


def _one_sided(uplo: FillMode, diagonals: int) -> Band:
    return Band(0, diagonals) if uplo is FillMode.UPPER else Band(diagonals, 0)


def _require_room(name: str, leading: int, rows: int) -> None:
    if leading < rows or leading < 1:
        raise invalid(f"{name} is {leading}, but must be at least {max(rows, 1)}")
