"""D = epilogue(alpha op(A) op(B) + beta C)."""

import functools
from typing import NamedTuple

from zluda_py.driver_api.library import AnyStream
from zluda_py.libraries.blas import engines
from zluda_py.libraries.blas.problems import Epilogue, Factor, Matrix, Product, Stored
from zluda_py.libraries.cublas.enums import Op
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublaslt.algorithm import MatmulAlgo
from zluda_py.libraries.cublaslt.descriptors import MatmulDesc, MatrixLayout
from zluda_py.libraries.cublaslt.enums import FILL_MODE_FULL, PointerMode, member_of
from zluda_py.libraries.cublaslt.epilogues import BiasGradient, epilogue_of
from zluda_py.libraries.cublaslt.handles import HandleForWork
from zluda_py.libraries.cublaslt.library import cublaslt
from zluda_py.libraries.cublaslt.operands import (
    batch_count,
    factor_at,
    matrix_of,
    require_memory,
    require_shape,
)
from zluda_py.libraries.cublaslt.type_rules import Types, types_of
from zluda_py.shim import Address, Size

# Attributes that would change the result, with the one value of each that we compute.
_FIXED = {"transc": Op.N, "fill_mode": FILL_MODE_FULL, "emulation_descriptor": 0} | {
    name: 0
    for name in MatmulDesc.names.values()
    if name.endswith(("scale_pointer", "scale_mode")) or "amax" in name or name.startswith("atomic_sync")
}


class Plan(NamedTuple):
    """A product that has been checked, but for its pointers."""

    types: Types
    pointer_mode: PointerMode
    alpha_batch_stride: int
    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix
    batch: int
    epilogue: Epilogue | None
    gradient: BiasGradient | None


def plan_of(description: int, layouts: list[int], addresses: tuple[int, ...] = (0, 0, 0, 0)) -> Plan:
    """`layouts` and `addresses` are those of A, B, C and D."""
    return _plan(MatmulDesc.contents(description), tuple(map(MatrixLayout.contents, layouts)), addresses)


@functools.lru_cache(maxsize=1024)  # programs describe the same products again in each step
def _plan(description: bytes, layouts: tuple[bytes, ...], addresses: tuple[int, ...]) -> Plan:
    matmul = MatmulDesc.from_buffer_copy(description)
    for name, only_value in _FIXED.items():
        if getattr(matmul, name) != only_value:
            raise unsupported(f"CUBLASLT_MATMUL_DESC_{name.upper()} is supported only at its default")
    mode = member_of(PointerMode, matmul.pointer_mode, "POINTER_MODE")
    if mode is PointerMode.ALPHA_DEVICE_VECTOR_BETA_ZERO and matmul.alpha_vector_batch_stride:
        raise invalid(f"ALPHA_VECTOR_BATCH_STRIDE must be zero in the pointer mode {mode.name}")

    described = [MatrixLayout.from_buffer_copy(layout) for layout in layouts]
    types = types_of(matmul.compute_type, matmul.scale_type, *(layout.type for layout in described))
    a, b, c, d = map(matrix_of, "ABCD", described, addresses, (matmul.transa, matmul.transb, Op.N, Op.N))
    require_shape("op(A)", a, d.rows, a.columns)
    require_shape("op(B)", b, a.columns, d.columns)
    require_shape("C", c, d.rows, d.columns)
    batch = batch_count(*described)
    epilogue, gradient = epilogue_of(matmul, types, a, b, d, batch)
    return Plan(types, mode, matmul.alpha_vector_batch_stride, a, b, c, d, batch, epilogue, gradient)


@cublaslt.export()
def cublasLtMatmul(
    handle: HandleForWork,
    description: Address,
    alpha: Address,
    a: Address,
    a_layout: Address,
    b: Address,
    b_layout: Address,
    beta: Address,
    c: Address,
    c_layout: Address,
    d: Address,
    d_layout: Address,
    algorithm: Address,
    workspace: Address,
    workspace_size: Size,
    stream: AnyStream,
) -> None:
    plan = plan_of(description, [a_layout, b_layout, c_layout, d_layout], (a, b, c, d))
    if algorithm:
        MatmulAlgo.read(algorithm).require_runnable(plan.types)
    if not plan.batch:
        return
    products = [_product(plan, *_factors(plan, alpha, beta))] if plan.d.rows and plan.d.columns else []
    if plan.gradient and plan.gradient.sums.rows:
        require_memory("BIAS_POINTER", plan.gradient.sums)
        require_memory("the matrix to sum", plan.gradient.terms)
        products.append(plan.gradient.as_product(stream, plan.batch))
    engines.submit(stream, *products)


def _factors(plan: Plan, alpha: int, beta: int) -> tuple[Factor, Factor]:
    element, mode = plan.types.scale, plan.pointer_mode

    def scalar(name: str, address: int) -> Factor:
        return factor_at(name, address, element, on_device=mode is PointerMode.DEVICE)

    def vector(name: str, address: int, batch_stride: int = 0) -> Factor:
        if not address:
            raise invalid(f"{name} is null")
        return Stored(address, element, row_stride=1, batch_stride=batch_stride)

    match mode:
        case PointerMode.HOST | PointerMode.DEVICE:
            return scalar("alpha", alpha), scalar("beta", beta)
        case PointerMode.DEVICE_VECTOR:
            return vector("alpha", alpha), vector("beta", beta)
        case PointerMode.ALPHA_DEVICE_VECTOR_BETA_ZERO:
            return vector("alpha", alpha), 0
        case PointerMode.ALPHA_DEVICE_VECTOR_BETA_HOST:
            return vector("alpha", alpha, plan.alpha_batch_stride), scalar("beta", beta)


def _product(plan: Plan, alpha: Factor, beta: Factor) -> Product:
    c = plan.d if beta == 0 else plan.c
    needed: dict[str, Matrix | None] = {"D": plan.d, "C": c}
    if alpha != 0:
        needed |= {"A": plan.a, "B": plan.b}
    if plan.epilogue:
        needed |= {"BIAS_POINTER": plan.epilogue.bias, "EPILOGUE_AUX_POINTER": plan.epilogue.auxiliary}
    for name, matrix in needed.items():
        require_memory(name, matrix)
    if (c.address, c.pointers) == (plan.d.address, plan.d.pointers) and c != plan.d:
        raise invalid("C and D are the same memory, so their layouts must be the same")
    return Product(plan.types.accumulator, alpha, plan.a, plan.b, beta, c, plan.d, plan.batch, plan.epilogue)
