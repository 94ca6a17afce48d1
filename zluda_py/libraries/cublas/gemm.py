"""General matrix products: plain, with mixed types, and in batches and groups."""

import ctypes
from typing import NamedTuple

from zluda_py.libraries.blas.problems import Element, Factor, Problem, Product
from zluda_py.libraries.cublas.enums import Compute, Op
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.parameters import (
    Count,
    DataType,
    Index,
    Operand,
    Pointer,
    Scalar,
    count,
    member_of,
)
from zluda_py.libraries.cublas.routines import COMPLEX, REAL, STANDARD, Work, routine
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublas.storage import general, operand
from zluda_py.shim import Address, Int, Int64

# fmt: off
F16, BF16, F32, F64 = Element.F16, Element.BF16, Element.F32, Element.F64
C32, C64, I8, I32 = Element.C32, Element.C64, Element.I8, Element.I32

WITH_HALF = STANDARD | {"H": F16}
_POINTER_SIZE = 8
_ALGORITHMS = frozenset([*range(-1, 24), *range(99, 116), 999])  # we have one, and it stands for each


class Types(NamedTuple):
    inputs: Element
    result: Element
    scalars: Element


# cuBLAS's table, by the real type that a compute type names and the types of A, B and C.
_LEGAL = {
    (types.scalars.real, types.inputs, types.inputs, types.result): types
    for types in (
        Types(F16, F16, F16), Types(I8, I32, I32),
        Types(BF16, BF16, F32), Types(F16, F16, F32), Types(I8, F32, F32),
        Types(BF16, F32, F32), Types(F16, F32, F32), Types(F32, F32, F32), Types(C32, C32, C32),
        Types(F64, F64, F64), Types(C64, C64, C64),
    )
}


def _mixed(compute: Element, a: Element, b: Element, c: Element, algo: int = -1) -> Types:
    if algo not in _ALGORITHMS:
        raise invalid(f"algo is {algo}, which is no algorithm")
    if types := _LEGAL.get((compute, a, b, c)):
        return types
    raise unsupported(f"atype {a.name}, btype {b.name} and ctype {c.name} do not go with {compute.name}")


def _product(
    types: Types, transa: Op, transb: Op, m: int, n: int, k: int,
    alpha: Factor, a: int, lda: int, b: int, ldb: int, beta: Factor, c: int, ldc: int,
) -> Product:
    left = operand(a, types.inputs, transa, m, k, "lda", lda)
    right = operand(b, types.inputs, transb, k, n, "ldb", ldb)
    result = general(c, types.result, m, n, "ldc", ldc)
    return Product(F32 if types.scalars is F16 else types.scalars, alpha, left, right, beta, result, result)


def strided(one: Product, batch: int, a: int, b: int, c: int) -> Work:
    """A batch of products like `one`, with these strides."""
    left, right = one.a._replace(batch_stride=a), one.b._replace(batch_stride=b)
    result = one.c._replace(batch_stride=c)
    return [Product(one.compute, one.alpha, left, right, one.beta, result, result, batch)]


def scattered(one: Product, batch: int, a: int, b: int, c: int) -> Work:
    """A batch of products like `one`, whose addresses count from the pointers in these arrays."""
    left, right, result = one.a._replace(pointers=a), one.b._replace(pointers=b), one.c._replace(pointers=c)
    return [Product(one.compute, one.alpha, left, right, one.beta, result, result, batch)]


# The 3m forms may save multiplications at a cost in precision. Ours do not.
@routine("{}gemm_v2")
@routine("{}gemm", {"H": F16})
@routine("{}gemm3m", COMPLEX)
def gemm(
    t: Element, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Scalar, a: Operand, lda: Index, b: Operand, ldb: Index, beta: Scalar, c: Pointer, ldc: Index,
) -> Work:
    return [_product(Types(t, t, t), transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)]


@routine("{}gemmBatched", WITH_HALF)
@routine("{}gemm3mBatched", {"C": C32})
def gemm_batched(
    t: Element, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Scalar, aarray: Operand, lda: Index, barray: Operand, ldb: Index,
    beta: Scalar, carray: Pointer, ldc: Index, batchcount: Count,
) -> Work:
    one = _product(Types(t, t, t), transa, transb, m, n, k, alpha, 0, lda, 0, ldb, beta, 0, ldc)
    return scattered(one, batchcount, aarray, barray, carray)


@routine("{}gemmStridedBatched", WITH_HALF)
@routine("{}gemm3mStridedBatched", {"C": C32})
def gemm_strided(
    t: Element, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Scalar, a: Operand, lda: Index, stridea: Int64, b: Operand, ldb: Index, strideb: Int64,
    beta: Scalar, c: Pointer, ldc: Index, stridec: Int64, batchcount: Count,
) -> Work:
    one = _product(Types(t, t, t), transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    return strided(one, batchcount, stridea, strideb, stridec)


@routine("{}gemmEx", {"S": F32, "C": C32})
@routine("{}gemm3mEx", {"C": C32})
def typed_gemm_ex(
    t: Element, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Scalar, a: Operand, atype: DataType, lda: Index, b: Operand, btype: DataType, ldb: Index,
    beta: Scalar, c: Pointer, ctype: DataType, ldc: Index,
) -> Work:
    types = _mixed(F32, atype, btype, ctype)
    if types.scalars is not t:
        raise unsupported(f"atype is {atype.name}, which does not go with scalars of {t.name}")
    return [_product(types, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)]


@routine("GemmEx")
def gemm_ex(
    handle: BlasHandle, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Address, a: Operand, atype: DataType, lda: Index, b: Operand, btype: DataType, ldb: Index,
    beta: Address, c: Pointer, ctype: DataType, ldc: Index, computetype: Compute, algo: Int,
) -> list[Product]:
    types = _mixed(computetype.element, atype, btype, ctype, algo)
    scale, keep = handle.factor("alpha", alpha, types.scalars), handle.factor("beta", beta, types.scalars)
    return [_product(types, transa, transb, m, n, k, scale, a, lda, b, ldb, keep, c, ldc)]


@routine("GemmBatchedEx")
def gemm_batched_ex(
    handle: BlasHandle, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Address, aarray: Operand, atype: DataType, lda: Index, barray: Operand, btype: DataType,
    ldb: Index, beta: Address, carray: Pointer, ctype: DataType, ldc: Index, batchcount: Count,
    computetype: Compute, algo: Int,
) -> Work:
    (one,) = gemm_ex(
        handle, transa, transb, m, n, k, alpha, 0, atype, lda, 0, btype, ldb, beta, 0, ctype, ldc,
        computetype, algo,
    )
    return scattered(one, batchcount, aarray, barray, carray)


@routine("GemmStridedBatchedEx")
def gemm_strided_ex(
    handle: BlasHandle, transa: Op, transb: Op, m: Count, n: Count, k: Count,
    alpha: Address, a: Operand, atype: DataType, lda: Index, stridea: Int64,
    b: Operand, btype: DataType, ldb: Index, strideb: Int64,
    beta: Address, c: Pointer, ctype: DataType, ldc: Index, stridec: Int64, batchcount: Count,
    computetype: Compute, algo: Int,
) -> Work:
    (one,) = gemm_ex(
        handle, transa, transb, m, n, k, alpha, a, atype, lda, b, btype, ldb, beta, c, ctype, ldc,
        computetype, algo,
    )
    return strided(one, batchcount, stridea, strideb, stridec)


@routine("GemmGroupedBatchedEx")
def gemm_grouped_ex(
    handle: BlasHandle, width: Element, transa_array: Address, transb_array: Address,
    m_array: Address, n_array: Address, k_array: Address, alpha_array: Address,
    aarray: Operand, atype: DataType, lda_array: Address, barray: Operand, btype: DataType,
    ldb_array: Address, beta_array: Address, carray: Pointer, ctype: DataType, ldc_array: Address,
    group_count: Count, group_size: Address, computetype: Compute,
) -> Work:
    """The arrays of matrices are on the device. The others are on the host, with an entry a group."""
    types = _mixed(computetype.element, atype, btype, ctype)
    if handle.pointer_mode:
        raise unsupported("the scalars of groups cannot be in device memory")

    def integer(name: str, array: int, element: Element = width) -> int:
        if not array:
            raise invalid(f"{name} is null")
        storage = ctypes.c_int if element is I32 else ctypes.c_int64
        return storage.from_address(array + group * element.size).value

    def size(name: str, array: int) -> int:
        return count(f"{name}[{group}]", integer(name, array))

    def op(name: str, array: int) -> Op:
        return member_of(Op, f"{name}[{group}]", integer(name, array, I32))

    def scalar(name: str, array: int) -> Factor:
        return handle.factor(name, array and array + group * types.scalars.size, types.scalars)

    problems: list[Problem] = []
    offset = 0
    for group in range(group_count):  # noqa: B007 - the functions above read it
        one = _product(
            types, op("transa_array", transa_array), op("transb_array", transb_array),
            size("m_array", m_array), size("n_array", n_array), size("k_array", k_array),
            scalar("alpha_array", alpha_array), 0, integer("lda_array", lda_array),
            0, integer("ldb_array", ldb_array),
            scalar("beta_array", beta_array), 0, integer("ldc_array", ldc_array),
        )
        batch = size("group_size", group_size)
        problems += scattered(one, batch, *(array and array + offset for array in (aarray, barray, carray)))
        offset += batch * _POINTER_SIZE
    return problems


@routine("{}gemmGroupedBatched", REAL)
def gemm_grouped(
    handle: BlasHandle, t: Element, width: Element, transa_array: Address, transb_array: Address,
    m_array: Address, n_array: Address, k_array: Address, alpha_array: Address,
    aarray: Operand, lda_array: Address, barray: Operand, ldb_array: Address,
    beta_array: Address, carray: Pointer, ldc_array: Address, group_count: Count, group_size: Address,
) -> Work:
    return gemm_grouped_ex(
        handle, width, transa_array, transb_array, m_array, n_array, k_array, alpha_array,
        aarray, t, lda_array, barray, t, ldb_array, beta_array, carray, t, ldc_array, group_count, group_size,
        Compute.COMPUTE_32F if t is F32 else Compute.COMPUTE_64F,
    )
