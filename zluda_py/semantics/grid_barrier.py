"""The grid's barrier, for code that calls NVIDIA's device runtime for it. That library has no PTX.

The barrier's word is the one that cooperative_groups.h uses, so it follows the same rule: the blocks'
arrivals add up to 2^31, and a block goes on once the top bit has changed.
"""

from zluda_py.artifacts import GRID_WORKSPACE_SYMBOL
from zluda_py.kernel_ir.nodes import Op, Space
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import U32
from zluda_py.semantics.value import Value
from zluda_py.status import Status

_GRID_SCOPE = 1
_BARRIER_OFFSET = 4
_PHASE_BIT = 31


def handle(m: Machine, scope: Value) -> Value:
    """Null unless the launch is cooperative."""
    return scope.eq(_GRID_SCOPE).select(m.symbol(GRID_WORKSPACE_SYMBOL).address, 0)


def synchronize(m: Machine, workspace: Value, flags: Value) -> Value:
    with m.when(workspace.eq(0)):
        m.fault(Status.LAUNCH_FAILED)
    m.do(Op.BARRIER)
    with m.when(m.thread_index.eq(0)):
        barrier = Pointer(Space.GLOBAL, workspace + _BARRIER_OFFSET)
        m.fence("release", "device")
        before = barrier.atomic("add", _arrival(m))
        with m.loop() as leave_if:
            leave_if((barrier.load(U32, ordering="monotonic", scope="device") ^ before).bit(_PHASE_BIT))
            m.sleep(m.u32(0))
        m.fence("acquire", "device")
    m.do(Op.BARRIER)
    return m.u32(Status.SUCCESS)


def _arrival(m: Machine) -> Value:
    """One, except that the first block makes up the rest."""
    x, y, z = (m.pure(Op.BLOCK_ID, U32, detail=axis) for axis in range(3))
    width, height, depth = (m.pure(Op.GRID_SIZE, U32, detail=axis) for axis in range(3))
    return (x | y | z).eq(0).select(m.u32((1 << _PHASE_BIT) + 1) - width * height * depth, 1)
