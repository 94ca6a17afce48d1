"""Layouts as matrices, and pointers as factors."""

from zluda_py.libraries.blas.problems import Element, Factor, Matrix, Stored
from zluda_py.libraries.cublas import scalars
from zluda_py.libraries.cublas.enums import Op
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublaslt.descriptors import MatrixLayout
from zluda_py.libraries.cublaslt.enums import BatchMode, Order, member_of
from zluda_py.libraries.cublaslt.type_rules import stored_element

_LONGEST_SIDE = 2**31 - 1


def matrix_of(name: str, layout: MatrixLayout, address: int, operation: int = Op.N) -> Matrix:
    order = member_of(Order, layout.order, f"{name}'s ORDER")
    if order not in (Order.COL, Order.ROW):
        raise unsupported(f"{name} has the tiled order {order.name}, which is not supported")
    if layout.plane_offset:
        raise unsupported(f"{name} has a PLANE_OFFSET: planar complex matrices are not supported")
    if max(layout.rows, layout.cols) > _LONGEST_SIDE:
        raise unsupported(f"{name} has {layout.rows} x {layout.cols} elements, which is too many")
    side, strides = (layout.rows, (1, layout.ld)) if order is Order.COL else (layout.cols, (layout.ld, 1))
    if layout.ld < side:
        raise invalid(f"{name}'s leading dimension is {layout.ld}, and must be at least {side}")

    matrix = Matrix(address, stored_element(layout.type, name), layout.rows, layout.cols, *strides)
    if member_of(BatchMode, layout.batch_mode, f"{name}'s BATCH_MODE") is BatchMode.POINTER_ARRAY:
        matrix = matrix._replace(address=0, pointers=address)
    elif layout.batch_count > 1:
        matrix = matrix._replace(batch_stride=layout.strided_batch_offset)

    op = member_of(Op, operation, f"TRANS{name}")
    if op is Op.N:
        return matrix
    return matrix.transposed()._replace(conjugated=op is Op.C and matrix.element.is_complex)


def batch_count(*layouts: MatrixLayout) -> int:
    counts = [layout.batch_count for layout in layouts]
    if len(set(counts)) > 1 or counts[0] < 0:
        raise invalid(f"the batch counts are {counts}, and must be equal and not negative")
    return counts[0]


def require_shape(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    if (matrix.rows, matrix.columns) != (rows, columns):
        raise invalid(f"{name} is {matrix.rows} x {matrix.columns}, and must be {rows} x {columns}")


def require_memory(name: str, matrix: Matrix | None) -> None:
    if matrix and matrix.rows and matrix.columns and not (matrix.address or matrix.pointers):
        raise invalid(f"{name} is null")


def factor_at(name: str, address: int, element: Element, on_device: bool) -> Factor:
    if not address:
        raise invalid(f"{name} is null")
    return Stored(address, element) if on_device else scalars.read(address, element)
