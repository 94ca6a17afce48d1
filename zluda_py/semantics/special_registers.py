"""The predefined, read-only registers."""

from collections.abc import Callable

from zluda_py.artifacts import GRID_ID_SYMBOL, GRID_WORKSPACE_SYMBOL
from zluda_py.errors import InvalidPtx
from zluda_py.kernel_ir.nodes import WARP_SIZE, Op, Space
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import PRED, U32, U64
from zluda_py.semantics.value import Value

COMPONENTS = {name: index for names in ("xyzw", "rgba") for index, name in enumerate(names)}
_MAX_WARPS = 48  # of a multiprocessor of compute capability 8.6
_RESERVED_SHARED = 1024  # cooperative groups keep their tiles of several warps there


def _block_id(m: Machine, axis: int) -> Value:
    return m.pure(Op.BLOCK_ID, U32, detail=axis)


def _grid_size(m: Machine, axis: int) -> Value:
    return m.pure(Op.GRID_SIZE, U32, detail=axis)


def _reserved_shared(m: Machine, offset: int) -> Value:
    return m.shared("reserved", _RESERVED_SHARED, 16).address + offset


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
    "%gridid": lambda m: m.symbol(GRID_ID_SYMBOL).address,
    "%reserved_smem_offset_begin": lambda m: _reserved_shared(m, 0),
    "%reserved_smem_offset_0": lambda m: _reserved_shared(m, 0),
    "%reserved_smem_offset_1": lambda m: _reserved_shared(m, _RESERVED_SHARED // 2),
    "%reserved_smem_offset_end": lambda m: _reserved_shared(m, _RESERVED_SHARED),
    "%reserved_smem_offset_cap": lambda m: m.u32(_RESERVED_SHARED),
    "%current_graph_exec": lambda m: m.constant(U64, 0),  # as in any kernel outside a device graph
    # The manual leaves the performance counters undefined, and the environment registers to the driver.
    **{f"%pm{n}{width}": lambda m: m.u32(0) for n in range(8) for width in ("", "_64")},
    **{f"%envreg{n}": lambda m: m.u32(0) for n in range(32)},
    # Cooperative groups look here for the barrier of grid.sync().
    "%envreg1": lambda m: m.symbol(GRID_WORKSPACE_SYMBOL).address.field(32, U32),
    "%envreg2": lambda m: m.symbol(GRID_WORKSPACE_SYMBOL).address.to(U32),
}


def is_special_vector(name: str) -> bool:
    return name in _VECTORS


def special_register(m: Machine, name: str, selector: str | None) -> Value | None:
    if name in _VECTORS:
        if selector not in COMPONENTS:
            raise InvalidPtx(f"'{name}' needs one of .x, .y and .z")
        return _VECTORS[name](m, COMPONENTS[selector]) if COMPONENTS[selector] < 3 else m.u32(0)
    if name in _SCALARS:
        return _SCALARS[name](m)
    return None
