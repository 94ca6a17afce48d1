"""The library, and the state that the runtime adds to the driver's: a thread's device and last error."""

import functools
import threading
from collections.abc import Callable

from zluda_py.core import context, gpus
from zluda_py.core.attributes import DRIVER_VERSION
from zluda_py.core.context import PrimaryContext
from zluda_py.errors import CudaError
from zluda_py.runtime_api.error_codes import code_of
from zluda_py.shim import Library, shortcuts
from zluda_py.status import Status

CUDA_11 = "libcudart.so.11.0"
CUDA_12 = "libcudart.so.12"
CUDA_13 = "libcudart.so.13"
VERSIONS = {CUDA_11: 11080, CUDA_12: 12090, CUDA_13: DRIVER_VERSION}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.state = shortcuts.thread_state()


thread = _Thread()
_retained: set[PrimaryContext] = set()
_lock = threading.RLock()


def current_ordinal() -> int:
    gpus.initialize()
    current = context.top()
    return current.gpu.ordinal if current else thread.state.ordinal


def open_device(ordinal: int) -> PrimaryContext:
    """The runtime retains a primary context once, and for good."""
    gpus.initialize()
    primary = context.primary_context(ordinal)
    with _lock:
        if primary in _retained:
            primary.activate()
        else:
            primary.retain()
            _retained.add(primary)
    return primary


def select_device(ordinal: int) -> None:
    context.replace_top(open_device(ordinal))
    thread.state.ordinal = ordinal


def provide_context() -> None:
    """The runtime works in the thread's current context, or else opens its device's primary one."""
    current = context.top()
    if current is None or (
        current.failure is Status.CONTEXT_IS_DESTROYED and isinstance(current, PrimaryContext)
    ):
        select_device(current_ordinal())
    gpus.require_initialized()


def _remember(error: CudaError) -> int:
    code = code_of(error)
    if code != Status.NOT_READY:  # an answer, and no error
        thread.state.last_error = code
    return code


runtime = Library(CUDA_11, CUDA_12, CUDA_13, package=__package__, guard=provide_context, on_failure=_remember)


def export_for_any_device(name: str, function: Callable[..., None], only: str | tuple[str, ...] = ()) -> None:
    """Exports a driver function that needs the devices, but no context."""

    @functools.wraps(function)
    def initialized(*arguments: object) -> None:
        gpus.initialize()
        function(*arguments)

    runtime.export(name, only=only, guarded=False)(initialized)
