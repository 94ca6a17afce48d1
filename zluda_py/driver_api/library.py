"""The library, and the kinds of parameter that its functions share."""

from typing import Annotated

from zluda_py.core import context, gpus
from zluda_py.core.context import Context, Scope
from zluda_py.core.streams import Stream
from zluda_py.errors import CudaError
from zluda_py.shim import Converted, Library, Supplied
from zluda_py.status import Status

STREAM_LEGACY = 1
STREAM_PER_THREAD = 2

driver = Library("libcuda.so.1", package=__package__, guard=gpus.require_initialized)


def _legacy_stream() -> Stream:
    return context.current_scope().legacy_stream


def _per_thread_stream() -> Stream:
    return context.current_scope().per_thread_stream()


def stream_named(handle: int) -> Stream:
    if handle <= STREAM_LEGACY:
        return _legacy_stream()
    if handle == STREAM_PER_THREAD:
        return _per_thread_stream()
    stream = Stream.from_handle(handle)
    if stream.scope.retired:
        raise CudaError(Status.STREAM_DETACHED)
    return stream


CurrentContext = Annotated[Context, Supplied(context.current)]
CurrentScope = Annotated[Scope, Supplied(context.current_scope)]
DefaultStream = Annotated[Stream, Supplied(_legacy_stream, per_thread=_per_thread_stream)]
# One that the program created, or a default stream.
AnyStream = Annotated[
    Stream, Converted(stream_named, per_thread=lambda handle: stream_named(handle or STREAM_PER_THREAD))
]
# The same with the handle that named it, which a callback gets back.
NamedStream = Annotated[
    tuple[Stream, int],
    Converted(
        lambda handle: (stream_named(handle), handle),
        per_thread=lambda handle: (stream_named(handle or STREAM_PER_THREAD), handle),
    ),
]
