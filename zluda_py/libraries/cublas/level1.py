"""Level 1, apart from rotations. A negative `n` is no error here: there is nothing to do."""

from zluda_py.libraries.blas.problems import Element, Fold, Reduction, Sum, Swap
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.parameters import DataType, Index, Operand, Pointer, Scalar
from zluda_py.libraries.cublas.routines import COMPLEX, REAL, Work, routine
from zluda_py.libraries.cublas.status import unsupported
from zluda_py.libraries.cublas.storage import result_vector, vector
from zluda_py.shim import Address

# fmt: off
REAL_FACTOR = {"Cs": Element.C32, "Zd": Element.C64}
REAL_RESULT = REAL | {"Sc": Element.C32, "Dz": Element.C64}
INDEX_RESULT = {"Is": Element.F32, "Id": Element.F64, "Ic": Element.C32, "Iz": Element.C64}

_HALVES = (Element.F16, Element.BF16)
_FLOATS = (*_HALVES, *REAL.values(), *COMPLEX.values())


def computed_in(element: Element) -> Element:
    return Element.F32 if element in _HALVES else element


def require_types(xtype: Element, /, **others: tuple[Element, ...]) -> None:
    """Each of the others is a type that was given, and then those that it may be."""
    if xtype not in _FLOATS:
        raise unsupported(f"the data type {xtype.name} is not a floating-point type")
    for name, (given, *allowed) in others.items():
        if given not in allowed:
            raise unsupported(f"{name} is {given.name}, which does not go with {xtype.name}")


@routine("{}axpy_v2")
def axpy(t: Element, n: Index, alpha: Scalar, x: Operand, incx: Index, y: Pointer, incy: Index) -> Work:
    result = result_vector(y, t, n, "incy", incy)
    return [] if alpha == 0 else [Sum(computed_in(t), alpha, vector(x, t, n, incx), 1, result, result)]


@routine("AxpyEx")
def axpy_ex(
    handle: BlasHandle, n: Index, alpha: Address, alphatype: DataType, x: Operand, xtype: DataType,
    incx: Index, y: Pointer, ytype: DataType, incy: Index, executiontype: DataType,
) -> Work:
    wide = computed_in(xtype)
    require_types(
        xtype, alphatype=(alphatype, wide), ytype=(ytype, xtype), executiontype=(executiontype, wide)
    )
    return axpy(xtype, n, handle.factor("alpha", alpha, wide), x, incx, y, incy)


@routine("{}scal_v2")
@routine("{}scal_v2", REAL_FACTOR, real=("alpha",))
def scal(t: Element, n: Index, alpha: Scalar, x: Pointer, incx: Index) -> Work:
    result = vector(x, t, n if incx > 0 else 0, incx)
    return [Sum(computed_in(t), alpha, result, 0, None, result)]


@routine("ScalEx")
def scal_ex(
    handle: BlasHandle, n: Index, alpha: Address, alphatype: DataType, x: Pointer, xtype: DataType,
    incx: Index, executiontype: DataType,
) -> Work:
    wide = computed_in(xtype)
    require_types(xtype, alphatype=(alphatype, wide, wide.real), executiontype=(executiontype, wide))
    return scal(xtype, n, handle.factor("alpha", alpha, alphatype), x, incx)


@routine("{}copy_v2")
def copy(t: Element, n: Index, x: Pointer, incx: Index, y: Pointer, incy: Index) -> Work:
    if not incy and n > 1:  # the last element is the one that stays
        return copy(t, 1, x + (n - 1) * max(incx, 0) * t.size, 1, y, 1)
    return [Sum(computed_in(t), 1, vector(x, t, n, incx), 0, None, vector(y, t, n, incy))]


@routine("CopyEx")
def copy_ex(
    n: Index, x: Pointer, xtype: DataType, incx: Index, y: Pointer, ytype: DataType, incy: Index
) -> Work:
    require_types(xtype, ytype=(ytype, xtype))
    return copy(xtype, n, x, incx, y, incy)


@routine("{}swap_v2")
def swap(t: Element, n: Index, x: Pointer, incx: Index, y: Pointer, incy: Index) -> Work:
    return [Swap(result_vector(x, t, n, "incx", incx), result_vector(y, t, n, "incy", incy))]


@routine("SwapEx")
def swap_ex(
    n: Index, x: Pointer, xtype: DataType, incx: Index, y: Pointer, ytype: DataType, incy: Index
) -> Work:
    require_types(xtype, ytype=(ytype, xtype))
    return swap(xtype, n, x, incx, y, incy)


@routine("{}dot_v2", REAL, conjugate=False)
@routine("{}dotu_v2", COMPLEX, conjugate=False)
@routine("{}dotc_v2", COMPLEX, conjugate=True)
def dot(
    t: Element, n: Index, x: Pointer, incx: Index, y: Pointer, incy: Index, result: Address,
    *, conjugate: bool,
) -> Work:
    first = vector(x, t, n, incx)._replace(conjugated=conjugate and t.is_complex)
    return [Reduction(Fold.DOT, computed_in(t), first, vector(y, t, n, incy), result, t)]


@routine("DotEx", conjugate=False)
@routine("DotcEx", conjugate=True)
def dot_ex(
    n: Index, x: Pointer, xtype: DataType, incx: Index, y: Pointer, ytype: DataType, incy: Index,
    result: Address, resulttype: DataType, executiontype: DataType, *, conjugate: bool,
) -> Work:
    require_types(
        xtype, ytype=(ytype, xtype), resulttype=(resulttype, xtype),
        executiontype=(executiontype, computed_in(xtype)),
    )
    return dot(xtype, n, x, incx, y, incy, result, conjugate=conjugate)


def _fold(fold: Fold, t: Element, n: int, x: int, incx: int, result: int, result_element: Element) -> Work:
    given = vector(x, t, n if incx > 0 else 0, incx)
    return [Reduction(fold, computed_in(t), given, None, result, result_element)]


@routine("{}nrm2_v2", REAL_RESULT, fold=Fold.NORM)
@routine("{}asum_v2", REAL_RESULT, fold=Fold.ABSOLUTE_SUM)
def measure(t: Element, n: Index, x: Pointer, incx: Index, result: Address, *, fold: Fold) -> Work:
    return _fold(fold, t, n, x, incx, result, t.real)


@routine("Nrm2Ex", fold=Fold.NORM)
@routine("AsumEx", fold=Fold.ABSOLUTE_SUM)
def measure_ex(
    n: Index, x: Pointer, xtype: DataType, incx: Index, result: Address, resulttype: DataType,
    executiontype: DataType, *, fold: Fold,
) -> Work:
    wide = computed_in(xtype)
    require_types(xtype, resulttype=(resulttype, xtype.real), executiontype=(executiontype, wide, wide.real))
    return _fold(fold, xtype, n, x, incx, result, resulttype)


@routine("{}amax_v2", INDEX_RESULT, fold=Fold.LARGEST)
@routine("{}amin_v2", INDEX_RESULT, fold=Fold.SMALLEST)
def find(
    t: Element, width: Element, n: Index, x: Pointer, incx: Index, result: Address, *, fold: Fold
) -> Work:
    return _fold(fold, t, n, x, incx, result, width)


@routine("IamaxEx", fold=Fold.LARGEST)
@routine("IaminEx", fold=Fold.SMALLEST)
def find_ex(
    width: Element, n: Index, x: Pointer, xtype: DataType, incx: Index, result: Address, *, fold: Fold
) -> Work:
    require_types(xtype)
    return _fold(fold, xtype, n, x, incx, result, width)
