"""C = alpha op(A) + beta op(B), which changes a matrix's order or type."""

from zluda_py.driver_api.library import AnyStream
from zluda_py.libraries.blas import engines
from zluda_py.libraries.blas.problems import Element, Factor, Matrix, Sum
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublaslt.descriptors import MatrixLayout, MatrixTransformDesc
from zluda_py.libraries.cublaslt.enums import PointerMode, member_of
from zluda_py.libraries.cublaslt.handles import HandleForWork
from zluda_py.libraries.cublaslt.library import cublaslt
from zluda_py.libraries.cublaslt.operands import (
    batch_count,
    factor_at,
    matrix_of,
    require_memory,
    require_shape,
)
from zluda_py.libraries.cublaslt.type_rules import stored_element
from zluda_py.shim import Address

_REAL = (Element.F16, Element.BF16, Element.F32, Element.F64, Element.I8, Element.I32)
# By the type of the factors: what the sum is computed in, and what the matrices may hold.
_SCALE_TYPES = {
    Element.F16: (Element.F32, _REAL),
    Element.BF16: (Element.F32, _REAL),
    Element.F32: (Element.F32, _REAL),
    Element.F64: (Element.F64, _REAL),
    Element.I32: (Element.I32, (Element.I8, Element.I32)),
    Element.C32: (Element.C32, (Element.C32, Element.C64)),
    Element.C64: (Element.C64, (Element.C32, Element.C64)),
}


@cublaslt.export()
def cublasLtMatrixTransform(
    handle: HandleForWork,
    description: Address,
    alpha: Address,
    a: Address,
    a_layout: Address,
    beta: Address,
    b: Address,
    b_layout: Address,
    c: Address,
    c_layout: Address,
    stream: AnyStream,
) -> None:
    transform = MatrixTransformDesc.read(description)
    scale = stored_element(transform.scale_type, "SCALE_TYPE")
    if scale not in _SCALE_TYPES:
        raise unsupported(f"SCALE_TYPE cannot be {scale.name}")
    compute, elements = _SCALE_TYPES[scale]
    mode = member_of(PointerMode, transform.pointer_mode, "POINTER_MODE")
    if mode not in (PointerMode.HOST, PointerMode.DEVICE):
        raise unsupported(f"the pointer mode {mode.name} is only for products")
    result_layout = MatrixLayout.read(c_layout)
    result = matrix_of("C", result_layout, c)
    batch = batch_count(result_layout)

    def require_element(name: str, matrix: Matrix) -> None:
        if matrix.element not in elements:
            raise unsupported(f"{name} is of {matrix.element.name}, but the factors are of {scale.name}")

    def term(name: str, factor: Factor, address: int, layout: int, op: int) -> tuple[Factor, Matrix] | None:
        """A null matrix is left out, unless its factor shows that it is needed."""
        if not address:
            if isinstance(factor, complex | float | int) and factor and result.rows and result.columns:
                raise invalid(f"{name} is null, but its factor is not zero")
            return None
        described = MatrixLayout.read(layout)
        batch_count(described, result_layout)
        matrix = matrix_of(name, described, address, op)
        require_shape(f"op({name})", matrix, result.rows, result.columns)
        require_element(name, matrix)
        if address == c and matrix != result:
            raise unsupported(f"{name} is the same memory as C, so it must have its layout and no transpose")
        return factor, matrix

    def factor_of(name: str, address: int, matrix: int) -> Factor:
        return factor_at(name, address, scale, mode is PointerMode.DEVICE) if address or matrix else 0

    require_element("C", result)
    first = term("A", factor_of("alpha", alpha, a), a, a_layout, transform.transa)
    second = term("B", factor_of("beta", beta, b), b, b_layout, transform.transb)
    if not first:
        first, second = second or (0, result), None
    if batch and result.rows and result.columns:
        require_memory("C", result)
        beta_factor, b_matrix = second or (0, None)
        engines.submit(stream, Sum(compute, first[0], first[1], beta_factor, b_matrix, result, batch))
