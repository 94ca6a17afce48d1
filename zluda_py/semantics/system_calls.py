"""The functions that PTX may call without defining them, because NVIDIA's driver supplies them."""

from collections.abc import Callable
from typing import NamedTuple

from zluda_py.semantics import heap, printing
from zluda_py.semantics.value import Value


class SystemCall(NamedTuple):
    result_sizes: list[int]
    parameter_sizes: list[int]
    meaning: Callable[..., Value | None]


SYSTEM_CALLS = {
    "vprintf": SystemCall([4], [8, 8], printing.printf),
    "__assertfail": SystemCall([], [8, 8, 4, 8, 8], printing.assertion_failed),
    "malloc": SystemCall([8], [8], heap.malloc),
    "free": SystemCall([], [8], heap.free),
}
