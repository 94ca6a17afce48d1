"""Takes a routine's problems to the handle's stream, and its results to where the pointer mode says."""

import ctypes
from collections.abc import Sequence

from zluda_py.core.operations import Fill
from zluda_py.errors import CudaError
from zluda_py.libraries.blas import engines
from zluda_py.libraries.blas.problems import Call, Problem, Product, Reduction, Scaling, Sum, Triangular
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.status import invalid


def has_work(problem: Problem) -> bool:
    """False where reference BLAS returns at once."""
    if isinstance(problem, Product):
        changes_nothing = problem.beta == 1 and (problem.alpha == 0 or not problem.a.columns)
        if changes_nothing and problem.c is problem.d:
            return False
    if isinstance(problem, (Product, Sum, Triangular)) and not problem.batch:
        return False
    result = problem.d if isinstance(problem, (Product, Sum, Scaling)) else problem.x
    return result.rows > 0 and result.columns > 0


def submit(handle: BlasHandle, problems: Sequence[Problem], call: Call | None) -> None:
    if work := list(filter(has_work, problems)):
        engines.submit(handle.stream, *work, call=call)


def reduce(handle: BlasHandle, problems: Sequence[Problem], call: Call | None) -> None:
    """For one reduction, whose result is zero if its vector is empty."""
    (problem,) = problems
    assert isinstance(problem, Reduction)
    result, size, stream = problem.result, problem.result_element.size, handle.stream
    if not result:
        raise invalid("result is null")
    if handle.pointer_mode:
        if has_work(problem):
            engines.submit(stream, problem, call=call)
        else:
            stream.submit(Fill(result, 0, 1, size))
    elif not has_work(problem):
        ctypes.memset(result, 0, size)
    else:
        try:
            stream.refuse_capture()
        except CudaError as error:
            raise CudaError(error.status, "a result in host memory cannot be captured into a graph") from None
        with handle.scratch_lock:
            scratch = handle.scratch()
            if call:
                call.arguments["result"] = scratch
            engines.submit(stream, problem._replace(result=scratch), call=call)
            stream.synchronize()
            ctypes.memmove(result, scratch, size)
