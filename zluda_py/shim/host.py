"""Services of the process that we run in."""

import ctypes
import functools

from zluda_py import config


@functools.cache
def _bridge() -> ctypes.PyDLL:
    return ctypes.PyDLL(str(config.NATIVE_LIBRARIES / "libzluda_py.so"))


def raise_after_call(error: BaseException) -> None:
    """Hands an exception to the Python code that made this thread's C call, once the call has returned."""
    _bridge().zluda_py_raise_after_call(ctypes.py_object(error))
