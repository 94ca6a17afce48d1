"""Services of the process that we run in."""

import atexit
import ctypes
import functools
import os
from collections.abc import Callable

from zluda_py import config


@functools.cache
def _bridge() -> ctypes.PyDLL:
    bridge = ctypes.PyDLL(str(config.NATIVE_LIBRARIES / "libzluda_py.so"))
    bridge.zluda_py_at_exit.restype = ctypes.c_bool
    return bridge


def at_exit(function: Callable[[], object]) -> None:
    """Runs `function` when this process exits, before the destructors of the libraries loaded so far."""
    owner = os.getpid()

    def run() -> None:
        if os.getpid() == owner:
            function()

    if not _bridge().zluda_py_at_exit(ctypes.py_object(run)):
        atexit.register(run)


def raise_after_call(error: BaseException) -> None:
    """Hands an exception to the Python code that made this thread's C call, once the call has returned."""
    _bridge().zluda_py_raise_after_call(ctypes.py_object(error))
