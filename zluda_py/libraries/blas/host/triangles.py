"""Level 3 with a stored triangle as a factor. Each thread takes some columns of the other factor."""

from collections.abc import Callable

from zluda_py.core.operations import CopyBox, Operation, Strides
from zluda_py.libraries.blas.host import cblas, tiles
from zluda_py.libraries.blas.host.cblas import (
    AS_STORED,
    CONJUGATED,
    LARGEST_INT,
    LETTERS,
    TRANSPOSED,
    Scalar,
    is_dense,
    layout,
    stored_half,
)
from zluda_py.libraries.blas.host.library import Launch
from zluda_py.libraries.blas.problems import Matrix, Product, Structure, Triangular

_Layout = Callable[[Matrix], tuple[int, int]]
_MIRRORED = (Structure.SYMMETRIC, Structure.HERMITIAN)


def plan_triangular(problem: Triangular, threads: int) -> Launch | None:
    solve, alpha, t, x, batch = problem
    order, layout_of = _order_of(x)
    (operation, t_leading), (x_operation, x_leading) = layout_of(t), layout_of(x)
    half = stored_half(t if operation in (AS_STORED, CONJUGATED) else t.transposed())
    if not (half and operation and x_operation == AS_STORED and _are_standard(t, x)):
        return None
    diagonal = cblas.UNIT if t.structure is Structure.UNIT_DIAGONAL else cblas.NON_UNIT
    modes, scalar = (order, cblas.LEFT, half, operation, diagonal), Scalar(alpha, x.element)
    calls = [
        (*modes, x.rows, columns, scalar, t, t_leading, _from_column(x, start), x_leading)
        for start, columns in _spans(x, tiles.parts(threads, batch))
    ]
    return cblas.launch_of(LETTERS[x.element] + ("trsm" if solve else "trmm"), calls, batch)


def plan_product(product: Product, threads: int) -> list[Operation]:
    """Empty if CBLAS has no routine for it."""
    compute, alpha, a, b, beta, c, d, batch, epilogue = product
    if b.band:
        a, b, c, d = (each.transposed() for each in (b, a, c, d))
    order, layout_of = _order_of(d)
    half, (operation, a_leading) = stored_half(a), layout_of(a)
    (b_operation, b_leading), (d_operation, d_leading) = layout_of(b), layout_of(d)
    if not (half and b_operation == d_operation == AS_STORED and _are_standard(a, b, d)):
        return []
    if c != d or batch > 1 or epilogue or compute is not d.element:
        return []
    if a.structure in _MIRRORED:
        name = "hemm" if a.structure is Structure.HERMITIAN and compute.is_complex else "symm"
        left, keep = (Scalar(alpha, compute), a, a_leading), Scalar(beta, compute)
        calls = [
            (
                order,
                cblas.LEFT,
                half,
                d.rows,
                columns,
                *left,
                _from_column(b, start),
                b_leading,
                keep,
                _from_column(d, start),
                d_leading,
            )
            for start, columns in _spans(d, threads)
        ]
        launch = cblas.launch_of(LETTERS[compute] + name, calls)
        return [launch.operation()] if launch and operation == AS_STORED else []
    # CBLAS multiplies by a triangle only in place.
    launch = plan_triangular(Triangular(False, alpha, a, d), threads)
    if not launch or beta != 0 or b.pointers or d.pointers or not b.address:
        return []
    size = compute.size
    length, lines = (d.rows, d.columns) if order == cblas.COLUMN_MAJOR else (d.columns, d.rows)
    to, source = Strides(d.address, d_leading * size, 0), Strides(b.address, b_leading * size, 0)
    return [CopyBox(to, source, (length * size, lines, 1)), launch.operation()]


def _order_of(result: Matrix) -> tuple[int, _Layout]:
    if layout(result)[0] == TRANSPOSED:
        return cblas.ROW_MAJOR, lambda matrix: layout(matrix.transposed())
    return cblas.COLUMN_MAJOR, layout


def _are_standard(square: Matrix, *others: Matrix) -> bool:
    return (
        square.element in LETTERS
        and not square.batch_stride
        and all(
            is_dense(each)
            and each.element is square.element
            and not each.batch_stride
            and max(each.rows, each.columns) <= LARGEST_INT
            for each in others
        )
    )


def _spans(result: Matrix, threads: int) -> list[tuple[int, int]]:
    return tiles.spans(result.columns, result.rows**2 * result.columns, threads)


def _from_column(matrix: Matrix, column: int) -> Matrix:
    return matrix._replace(address=matrix.address + column * matrix.column_stride * matrix.element.size)
