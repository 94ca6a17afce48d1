"""The library, and the state that the runtime adds to the driver's: a thread's device and last error."""

import threading

from zluda_py.core import context, gpus
from zluda_py.core.context import PrimaryContext
from zluda_py.errors import CudaError
from zluda_py.runtime_api.error_codes import code_of
from zluda_py.shim import Library
from zluda_py.status import Status

CUDA_11 = "libcudart.so.11.0"
CUDA_12 = "libcudart.so.12"
CUDA_13 = "libcudart.so.13"


class _Thread(threading.local):
    ordinal = 0  # its device, for as long as no context is current
    last_error = 0


thread = _Thread()
_retained: set[PrimaryContext] = set()
_lock = threading.RLock()


def current_ordinal() -> int:
    gpus.initialize()
    current = context.top()
    return current.gpu.ordinal if current else thread.ordinal


def select_device(ordinal: int) -> None:
    gpus.initialize()
    primary = context.primary_context(ordinal)
    with _lock:
        if primary in _retained:
            primary.activate()
        else:
            primary.retain()
            _retained.add(primary)
    context.replace_top(primary)
    thread.ordinal = ordinal


def _provide_context() -> None:
    """The runtime works in the thread's current context, or else opens its device's primary one."""
    current = context.top()
    if current is None or (current.failure and isinstance(current, PrimaryContext)):
        select_device(current_ordinal())
    gpus.require_initialized()


def _remember(error: CudaError) -> int:
    code = code_of(error)
    if code != Status.NOT_READY:  # an answer, and no error
        thread.last_error = code
    return code


runtime = Library(
    CUDA_11, CUDA_12, CUDA_13, package=__package__, guard=_provide_context, on_failure=_remember
)
