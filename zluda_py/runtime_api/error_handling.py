"""Error Handling."""

from zluda_py.core import context
from zluda_py.driver_api.error_handling import describe
from zluda_py.runtime_api.error_codes import name_of, status_of
from zluda_py.runtime_api.library import runtime, thread
from zluda_py.shim import Int
from zluda_py.shim.shortcuts import same_answer

UNRECOGNIZED = "unrecognized error code"  # the manual fixes this text


@runtime.export(guarded=False)
@same_answer
def cudaPeekAtLastError() -> Int:
    current = context.top()
    fault = current.failure if current and current.failure in context.STICKY else 0
    return thread.state.last_error or fault


@runtime.export(guarded=False)
@same_answer
def cudaGetLastError() -> Int:
    code = cudaPeekAtLastError()
    thread.state.last_error = 0
    return code


@runtime.export(guarded=False)
def cudaGetErrorName(code: Int) -> str:
    status = status_of(code)
    return UNRECOGNIZED if status is None else name_of(status)


@runtime.export(guarded=False)
def cudaGetErrorString(code: Int) -> str:
    status = status_of(code)
    return UNRECOGNIZED if status is None else describe(status)
