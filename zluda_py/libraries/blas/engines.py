"""Chooses who computes a problem."""

from zluda_py.core.streams import Stream
from zluda_py.libraries.blas import hipblas, host, kernels
from zluda_py.libraries.blas.problems import Call, Problem


def submit(stream: Stream, *problems: Problem, call: Call | None = None) -> None:
    """Queues the problems in order. A library may do them all at once as `call`, or else one by one."""
    libraries = [library for library in (host, hipblas) if library.serves(stream)]
    if call and any(library.submit_call(stream, call) for library in libraries):
        return
    for problem in problems:
        if not any(library.submit(stream, problem) for library in libraries):
            kernels.submit(stream, problem)
