"""BLAS on the CPU device: OpenBLAS, kept to one thread a call, with the calls spread over the device's.

So there is one pool of threads, and the work is ordered, asynchronous and capturable as a kernel is.

product     products of dense matrices, of every type, with batches and epilogues
triangles   the rest of level 3
routines    levels 1 and 2
tiles       how work is divided among threads
cblas       its conventions, and its calls as data
library     loading OpenBLAS, and launching the C in native/
"""

from zluda_py.core.operations import Operation
from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.host import library, product, routines, triangles
from zluda_py.libraries.blas.problems import Call, Problem, Product, Reduction, Triangular


def serves(stream: Stream) -> bool:
    return stream.context.device.target((1, 1, 1)).backend == "cpu" and library.openblas() is not None


def submit_call(stream: Stream, call: Call) -> bool:
    operations = _operations(routines.plan_call(call, len(stream.scope.multiprocessors)))
    return _submit_all(stream, operations)


def submit(stream: Stream, problem: Problem) -> bool:
    return _submit_all(stream, _plan(problem, len(stream.scope.multiprocessors)))


def _plan(problem: Problem, threads: int) -> list[Operation]:
    match problem:
        case Product() if problem.a.band or problem.b.band:
            return triangles.plan_product(problem, threads)
        case Product():
            return _operations(product.plan(problem, threads))
        case Triangular():
            return _operations(triangles.plan_triangular(problem, threads))
        case Reduction():
            return _operations(routines.plan_reduction(problem))
    return []


def _operations(launch: library.Launch | None) -> list[Operation]:
    return [launch.operation()] if launch else []


def _submit_all(stream: Stream, operations: list[Operation]) -> bool:
    for operation in operations:
        stream.submit(operation)
    return bool(operations)
