"""Traps, sleeping, and instructions that concern only tools or the scheduler."""

from zluda_py.semantics.machine import Machine
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.value import Value
from zluda_py.status import Status


@instruction("trap|brkpt")
def trap(m: Machine) -> None:
    m.fault(Status.LAUNCH_FAILED)


@instruction("nanosleep.type a", type="u32")
def sleep(m: Machine, a: Value) -> None:
    m.sleep(a)


@instruction("pmevent{.mask} a:imm")
def count_event() -> None:
    """No profiler reads the counters."""


@instruction("griddepcontrol.action", action="launch_dependents wait")
def order_grids() -> None:
    """A kernel starts only after those that it depends on have finished."""


@instruction("setmaxnreg.action.sync.aligned.u32 count:imm", action="inc dec")
def move_registers() -> None:
    """The backend allocates registers for itself."""
