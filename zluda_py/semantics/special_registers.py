"""The predefined, read-only registers."""

import re
from collections.abc import Callable

from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.kernel_ir.nodes import WARP_SIZE, Op, Space
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import PRED, U32, U64
from zluda_py.semantics.value import Value

_MAX_WARPS = 48  # of a multiprocessor of compute capability 8.6


def _block_id(m: Machine, axis: int) -> Value:
    return m.pure(Op.BLOCK_ID, U32, detail=axis)


def _grid_size(m: Machine, axis: int) -> Value:
    return m.pure(Op.GRID_SIZE, U32, detail=axis)


def _lanes_below(m: Machine) -> Value:
    return (m.u32(1) << m.lane) - 1


def _lanes_up_to(m: Machine) -> Value:
    return (m.u32(2) << m.lane) - 1


# Without clusters, each block is a cluster of one.
_VECTORS: dict[str, Callable[[Machine, int], Value]] = {
    "%tid": lambda m, axis: m.thread_id(axis),
    "%ntid": lambda m, axis: m.block_size(axis),
    "%ctaid": _block_id,
    "%nctaid": _grid_size,
    "%clusterid": _block_id,
    "%nclusterid": _grid_size,
    "%cluster_ctaid": lambda m, _: m.u32(0),
    "%cluster_nctaid": lambda m, _: m.u32(1),
}
_SCALARS: dict[str, Callable[[Machine], Value]] = {
    "%laneid": lambda m: m.lane,
    "%warpid": lambda m: m.thread_index // WARP_SIZE,
    "%nwarpid": lambda m: m.u32(_MAX_WARPS),
    # The manual lets a thread's multiprocessor be any below the count, and promises nothing else of either.
    "%smid": lambda m: m.u32(0),
    "%nsmid": lambda m: m.u32(1),
    "%lanemask_eq": lambda m: m.u32(1) << m.lane,
    "%lanemask_lt": _lanes_below,
    "%lanemask_le": _lanes_up_to,
    "%lanemask_ge": lambda m: ~_lanes_below(m),
    "%lanemask_gt": lambda m: ~_lanes_up_to(m),
    "%clock": lambda m: m.effect(Op.CLOCK, U64).to(U32),
    "%clock_hi": lambda m: m.effect(Op.CLOCK, U64).field(32, U32),
    "%clock64": lambda m: m.effect(Op.CLOCK, U64),
    "%globaltimer": lambda m: m.effect(Op.NANOSECONDS, U64),
    "%globaltimer_lo": lambda m: m.effect(Op.NANOSECONDS, U64).to(U32),
    "%globaltimer_hi": lambda m: m.effect(Op.NANOSECONDS, U64).field(32, U32),
    "%dynamic_smem_size": lambda m: m.pure(Op.DYNAMIC_SHARED_SIZE, U32),
    "%total_smem_size": lambda m: m.window_size(Space.SHARED),
    "%aggr_smem_size": lambda m: m.window_size(Space.SHARED),
    "%is_explicit_cluster": lambda m: m.constant(PRED, 0),
    "%cluster_ctarank": lambda m: m.u32(0),
    "%cluster_nctarank": lambda m: m.u32(1),
}
_UNSUPPORTED = re.compile(r"%(gridid|envreg\d+|pm\d(_64)?|reserved_smem_offset_\w+|current_graph_exec)")


def special_register(m: Machine, name: str, selector: str | None) -> Value | None:
    if name in _VECTORS:
        if selector not in ("x", "y", "z", "w"):
            raise InvalidPtx(f"'{name}' needs one of .x, .y and .z")
        return m.u32(0) if selector == "w" else _VECTORS[name](m, "xyz".index(selector))
    if name in _SCALARS:
        return _SCALARS[name](m)
    if _UNSUPPORTED.fullmatch(name):
        raise UnsupportedPtx(f"the special register {name} is not supported")
    return None
