"""BLAS on the CPU device: OpenBLAS, kept to one thread a call, with the calls spread over the device's.

So there is one pool of threads, and the work is ordered, asynchronous and capturable as a kernel is.

product   dense products of every type, with batches and epilogues
calls     the other standard routines, by name
tiles     how a result is divided among threads
library   loading OpenBLAS, and launching the C in native/
"""

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas.host import library, product
from zluda_py.libraries.blas.problems import Call, Problem, Product


def serves(stream: Stream) -> bool:
    return stream.context.device.target((1, 1, 1)).backend == "cpu" and library.openblas() is not None


def submit_call(stream: Stream, call: Call) -> bool:
    return False


def submit(stream: Stream, problem: Problem) -> bool:
    return isinstance(problem, Product) and product.submit(stream, problem)
