"""The functions with which programs find, inspect and configure algorithms."""

import ctypes
from collections.abc import Callable
from typing import Annotated

from zluda_py.libraries.cublas.status import BlasStatus, invalid, unsupported
from zluda_py.libraries.cublaslt.algorithm import (
    ALGORITHM_ID,
    POINTER_MODES,
    MatmulAlgo,
    epilogue_mask,
    numerics_of,
)
from zluda_py.libraries.cublaslt.descriptors import MatmulPreference
from zluda_py.libraries.cublaslt.enums import Search, member_of
from zluda_py.libraries.cublaslt.handles import AnyHandle
from zluda_py.libraries.cublaslt.library import cublaslt
from zluda_py.libraries.cublaslt.matmul import plan_of
from zluda_py.libraries.cublaslt.storage import answer
from zluda_py.libraries.cublaslt.type_rules import Types, types_of
from zluda_py.shim import Address, Float, Int, Out, Size, c_layout


@c_layout
class cublasLtMatmulHeuristicResult_t(ctypes.Structure):
    algo: Annotated[bytes, ctypes.c_uint64 * 8]
    workspaceSize: Size
    state: Int
    wavesCount: Float
    reserved: Annotated[bytes, ctypes.c_int * 4]

    def describe_ours(self) -> None:
        """It needs no workspace, and we do not estimate waves."""
        self.workspaceSize, self.state, self.wavesCount = 0, BlasStatus.SUCCESS, 0


@cublaslt.export()
def cublasLtMatmulAlgoGetHeuristic(
    handle: AnyHandle,
    description: Address,
    a_layout: Address,
    b_layout: Address,
    c_layout: Address,
    d_layout: Address,
    preference: Address,
    requested: Int,
    best: cublasLtMatmulHeuristicResult_t,
    found: Out[Int],
) -> None:
    found.set(0)
    _require_room(requested)
    wishes = MatmulPreference.read(preference)
    types = plan_of(description, [a_layout, b_layout, c_layout, d_layout]).types
    if member_of(Search, wishes.search_mode, "SEARCH_MODE") is Search.LIMITED_BY_ALGO_ID:
        MatmulAlgo.read(ctypes.addressof(best))
    if excluded := numerics_of(types) & ~wishes.impl_mask:
        raise unsupported(f"the preference's IMPL_MASK excludes {excluded.name}, which the one algorithm has")
    if wishes.pointer_mode_mask & ~POINTER_MODES or wishes.epilogue_mask & ~epilogue_mask(types):
        raise unsupported(
            "the preference asks for a pointer mode or an epilogue that these types do not have"
        )
    MatmulAlgo.make(ctypes.addressof(best), types)
    best.describe_ours()
    found.set(1)


@cublaslt.export()
def cublasLtMatmulAlgoCheck(
    handle: AnyHandle,
    description: Address,
    a_layout: Address,
    b_layout: Address,
    c_layout: Address,
    d_layout: Address,
    algorithm: Address,
    result: cublasLtMatmulHeuristicResult_t,
) -> None:
    types = plan_of(description, [a_layout, b_layout, c_layout, d_layout]).types
    MatmulAlgo.read(algorithm).require_runnable(types)
    result.describe_ours()


@cublaslt.export()
def cublasLtMatmulAlgoGetIds(
    handle: AnyHandle,
    compute_type: Int,
    scale_type: Int,
    a_type: Int,
    b_type: Int,
    c_type: Int,
    d_type: Int,
    requested: Int,
    ids: Out[Int],
    found: Out[Int],
) -> None:
    found.set(0)
    _require_room(requested)
    types_of(compute_type, scale_type, a_type, b_type, c_type, d_type)
    ids.set(ALGORITHM_ID)
    found.set(1)


@cublaslt.export()
def cublasLtMatmulAlgoInit(
    handle: AnyHandle,
    compute_type: Int,
    scale_type: Int,
    a_type: Int,
    b_type: Int,
    c_type: Int,
    d_type: Int,
    id: Int,
    algorithm: Address,
) -> None:
    if id != ALGORITHM_ID:
        raise invalid(f"there is no algorithm {id}: the only one is {ALGORITHM_ID}")
    MatmulAlgo.make(algorithm, types_of(compute_type, scale_type, a_type, b_type, c_type, d_type))


def _require_room(requested: int) -> None:
    if requested <= 0:
        raise invalid(f"{requested} algorithms are requested")


@cublaslt.export()
def cublasLtMatmulAlgoConfigSetAttribute(
    algorithm: Address, attribute: Int, buffer: Address, size: Size
) -> None:
    if MatmulAlgo.names.get(attribute) == "id":
        raise invalid("an algorithm's ID cannot be set")
    MatmulAlgo.set_attribute(algorithm, attribute, buffer, size)


@cublaslt.export()
def cublasLtMatmulAlgoConfigGetAttribute(
    algorithm: Address, attribute: Int, buffer: Address, size: Size, written: Out[Size] | None
) -> None:
    MatmulAlgo.get_attribute(algorithm, attribute, buffer, size, written)


# By number: the name, the size in bytes, and the value. The lists of tiles and of stages are empty.
CAPABILITIES: dict[int, tuple[str, int, int | Callable[[Types], int]]] = {
    0: ("SPLITK_SUPPORT", 4, False),
    1: ("REDUCTION_SCHEME_MASK", 4, 0),
    2: ("CTA_SWIZZLING_SUPPORT", 4, False),
    3: ("STRIDED_BATCH_SUPPORT", 4, True),
    4: ("OUT_OF_PLACE_RESULT_SUPPORT", 4, True),
    5: ("UPLO_SUPPORT", 4, False),
    6: ("TILE_IDS", 0, 0),
    7: ("CUSTOM_OPTION_MAX", 4, 0),
    8: ("MATHMODE_IMPL", 4, 0),
    9: ("GAUSSIAN_IMPL", 4, False),
    10: ("CUSTOM_MEMORY_ORDER", 4, False),
    11: ("POINTER_MODE_MASK", 4, POINTER_MODES),
    12: ("EPILOGUE_MASK", 4, epilogue_mask),
    13: ("STAGES_IDS", 0, 0),
    14: ("LD_NEGATIVE", 4, False),
    15: ("NUMERICAL_IMPL_FLAGS", 8, numerics_of),
    16: ("MIN_ALIGNMENT_A_BYTES", 4, lambda types: types.inputs.size),
    17: ("MIN_ALIGNMENT_B_BYTES", 4, lambda types: types.inputs.size),
    18: ("MIN_ALIGNMENT_C_BYTES", 4, lambda types: types.result.size),
    19: ("MIN_ALIGNMENT_D_BYTES", 4, lambda types: types.result.size),
    20: ("ATOMIC_SYNC", 4, False),
    21: ("POINTER_ARRAY_BATCH_SUPPORT", 4, True),
    22: ("FLOATING_POINT_EMULATION_SUPPORT", 4, False),
}


@cublaslt.export()
def cublasLtMatmulAlgoCapGetAttribute(
    algorithm: Address, attribute: Int, buffer: Address, size: Size, written: Out[Size] | None
) -> None:
    types = MatmulAlgo.read(algorithm).types
    if attribute not in CAPABILITIES:
        raise invalid(f"an algorithm has no capability {attribute}")
    name, length, value = CAPABILITIES[attribute]
    if length:
        number = value(types) if callable(value) else value
        answer(name, number.to_bytes(length, "little"), buffer, size, written)
    elif written:  # an empty list fits in any buffer
        written.set(0)
