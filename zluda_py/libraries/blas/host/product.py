"""Products of dense matrices, in tiles. The structs and the methods are those of native/product.h and .c."""

import functools
import struct
from typing import NamedTuple

from zluda_py.libraries.blas.host import library, tiles
from zluda_py.libraries.blas.host.cblas import (
    AS_STORED,
    LARGEST_INT,
    LETTERS,
    LOWER,
    TRANSPOSED,
    UPPER,
    encoded,
    is_dense,
    layout,
    stored_half,
)
from zluda_py.libraries.blas.host.library import Launch
from zluda_py.libraries.blas.problems import (
    Activation,
    Element,
    Epilogue,
    Factor,
    Matrix,
    Product,
    Stored,
    Structure,
)

_HEADER = struct.Struct("=Q6qi2h")
_FACTOR = struct.Struct("=Q2q2iq16s")
_MATRIX = struct.Struct("=qQ3q4i")

_ACTIVATIONS = (None, Activation.RELU, Activation.GELU, Activation.RELU_GRADIENT, Activation.GELU_GRADIENT)
_TRIANGLES = (None, LOWER, UPPER)
_MASKED = (Activation.RELU, Activation.RELU_GRADIENT)
_FLOATS = (Element.F32, Element.F16, Element.BF16)
_WIDENED = (*_FLOATS, Element.I8)
_MOST_SKINNY_COLUMNS = 4
_NO_EPILOGUE = Epilogue()


class _Method(NamedTuple):
    entry: str
    most_rows: int  # of a tile
    most_columns: int
    depth: int  # of the panels that are converted at once; zero if there is no workspace
    least_cost: int = 1  # of reading an element of a, in multiplications


_DIRECT = _Method("direct_product", 4096, 4096, 0)
_STAGED = _Method("staged_product", 1024, 512, 384)
_INTEGER = _Method("integer_product", 512, 512, 512)
_SKINNY = _Method("skinny_product", 1024, 16, 4096, least_cost=8)


@functools.lru_cache(maxsize=4096)  # programs repeat their products, addresses and all
def plan(product: Product, threads: int) -> Launch | None:
    product = _oriented(product)
    method = _method_for(product)
    if method is None:
        return None
    compute, alpha, a, b, beta, c, d, batch, epilogue = product
    bias, activation, auxiliary = epilogue or _NO_EPILOGUE
    work = d.rows * max(d.columns, method.least_cost) * max(a.columns, 1) * batch
    threads = tiles.useful_threads(work, threads)
    if d.band:
        rows = columns = tiles.triangle_side(d.rows, threads)
    else:
        rows, columns = tiles.shape(d.rows, d.columns, batch, method.most_rows, method.most_columns, threads)
    grid = (tiles.parts(d.rows, rows), tiles.parts(d.columns, columns), batch)

    depth = workspace_size = 0
    if method.depth:
        depth = tiles.side(a.columns, tiles.parts(a.columns, method.depth)) if a.columns else tiles.ALIGNMENT
        workspace_size = 4 * (2 * rows * columns + (rows + columns) * depth)
    gemm = library.routine(LETTERS[d.element if method is _DIRECT else Element.F32] + "gemm")
    sizes = (d.rows, d.columns, a.columns, rows, columns, depth)
    is_hermitian = d.structure is Structure.HERMITIAN and d.element.is_complex
    scalar = Element.F32 if compute in _FLOATS else compute
    fields = (
        _HEADER.pack(
            gemm, *sizes, _ACTIVATIONS.index(activation), _TRIANGLES.index(stored_half(d)), is_hermitian
        ),
        *(_packed_factor(factor, scalar) for factor in (alpha, beta)),
        *map(_packed_matrix, (a, b, c, d, bias, auxiliary)),
    )
    return Launch("gemm", method.entry, grid, workspace_size, b"".join(fields))


def _varies_by_row(factor: Factor) -> bool:
    return isinstance(factor, Stored) and factor.row_stride != 0


def _oriented(product: Product) -> Product:
    """Transposes both sides, if that makes d skinny or its columns contiguous."""
    _, alpha, a, b, beta, c, d, _, epilogue = product
    bias, activation, auxiliary = epilogue or _NO_EPILOGUE
    if auxiliary and activation in _MASKED:
        wanted = auxiliary.row_stride != 1
    elif product.compute in _FLOATS and min(d.rows, d.columns) <= _MOST_SKINNY_COLUMNS and not d.band:
        wanted = d.rows < d.columns
    else:
        wanted = layout(d)[0] == TRANSPOSED
    if not wanted or _varies_by_row(alpha) or _varies_by_row(beta):
        return product
    epilogue = epilogue and Epilogue(
        bias and bias.transposed(), activation, auxiliary and auxiliary.transposed()
    )
    return product._replace(
        a=b.transposed(), b=a.transposed(), c=c.transposed(), d=d.transposed(), epilogue=epilogue
    )


def _method_for(product: Product) -> _Method | None:
    _, _, a, b, _, c, d, batch, _ = product
    if batch > LARGEST_INT or not is_dense(a) or not is_dense(b):
        return None
    if not is_dense(c) or not is_dense(d):
        is_triangle = c == d and stored_half(d) and d.structure is not Structure.UNIT_DIAGONAL
        return _DIRECT if is_triangle and _suits_cblas(product) else None
    if product.compute is Element.I32:
        return _INTEGER if _suits_integers(product) else None
    staged = _suits_floats(product)
    if staged and d.columns <= _MOST_SKINNY_COLUMNS and 1 in (a.row_stride, a.column_stride):
        return _SKINNY
    return _DIRECT if _suits_cblas(product) else _STAGED if staged else None


def _is_scalar_of(element: Element, factor: Factor) -> bool:
    if isinstance(factor, Stored):
        return factor.element in (element, element.real) and not factor.row_stride
    return element is not Element.I32 or float(factor.real).is_integer()


def _suits_cblas(product: Product) -> bool:
    compute, alpha, a, b, beta, c, d, _, epilogue = product
    return (
        compute in LETTERS
        and a.element is b.element is c.element is d.element is compute
        and not any(epilogue or ())
        and _is_scalar_of(compute, alpha)
        and _is_scalar_of(compute, beta)
        and a.columns <= LARGEST_INT
        and bool(layout(a)[0] and layout(b)[0])
        and layout(c)[0] == layout(d)[0] == AS_STORED
    )


def _suits_integers(product: Product) -> bool:
    _, alpha, a, b, beta, c, d, _, epilogue = product
    return (
        a.element is b.element is Element.I8
        and c.element is d.element is Element.I32
        and not any(epilogue or ())
        and _is_scalar_of(Element.I32, alpha)
        and _is_scalar_of(Element.I32, beta)
    )


def _suits_floats(product: Product) -> bool:
    compute, alpha, a, b, beta, c, d, _, epilogue = product
    bias, activation, auxiliary = epilogue or _NO_EPILOGUE
    if auxiliary and activation in _MASKED:
        if auxiliary.row_stride != 1 or auxiliary.column_stride % 8 or auxiliary.batch_stride % 8:
            return False
    elif auxiliary and (auxiliary.element not in _FLOATS or not activation):
        return False
    read = (each for each in (alpha, a, b, beta, c, bias) if isinstance(each, Matrix | Stored))
    return compute in _FLOATS and d.element in _FLOATS and all(each.element in _WIDENED for each in read)


def _packed_matrix(matrix: Matrix | None) -> bytes:
    if matrix is None:
        return bytes(_MATRIX.size)
    strides = (matrix.row_stride, matrix.column_stride, matrix.batch_stride)
    element = matrix.element
    return _MATRIX.pack(
        matrix.address, matrix.pointers, *strides, element.value, element.size, *layout(matrix)
    )


def _packed_factor(factor: Factor, scalar: Element) -> bytes:
    if isinstance(factor, Stored):
        address, element, conjugated, row_stride, batch_stride = factor
        return _FACTOR.pack(address, row_stride, batch_stride, element.value, element.size, conjugated, b"")
    return _FACTOR.pack(0, 0, 0, scalar.value, scalar.size, False, encoded(factor, scalar))
