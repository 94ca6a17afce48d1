"""The functions that PTX may call without defining them, because NVIDIA's driver supplies them."""

from collections.abc import Callable
from typing import NamedTuple

from zluda_py.kernel_ir.nodes import Space
from zluda_py.semantics import grid_barrier, heap, printing, unknown_formats
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.value import Value


class SystemCall(NamedTuple):
    result_sizes: list[int]
    parameter_sizes: list[int]
    meaning: Callable[..., Value | None]


def _set_conditional(m: Machine, handle: Value, value: Value) -> None:
    """The handle is the address of the condition's word."""
    Pointer(Space.GLOBAL, handle).store(value)


SYSTEM_CALLS = {
    "vprintf": SystemCall([4], [8, 8], unknown_formats.printf),
    "__assertfail": SystemCall([], [8, 8, 4, 8, 8], printing.assertion_failed),
    "malloc": SystemCall([8], [8], heap.malloc),
    "free": SystemCall([], [8], heap.free),
    "cudaGraphSetConditional": SystemCall([], [8, 4], _set_conditional),
    "cudaCGGetIntrinsicHandle": SystemCall([8], [4], grid_barrier.handle),
    "cudaCGSynchronize": SystemCall([4], [8, 4], grid_barrier.synchronize),
}
