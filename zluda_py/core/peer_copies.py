"""The order of a synchronous copy between contexts."""

import contextlib
from collections.abc import Iterable, Iterator

from zluda_py.core.context import Context
from zluda_py.core.operations import Record, Wait
from zluda_py.core.streams import Stream


@contextlib.contextmanager
def serialized(stream: Stream, ends: Iterable[Context]) -> Iterator[None]:
    """Puts what is submitted to the stream in order with the legacy streams of the ends' contexts."""
    others = {end.legacy_stream for end in ends if end.is_open and end is not stream.context}
    for other in others:
        _put_behind(stream, other)
    yield
    for other in others:
        _put_behind(other, stream)


def _put_behind(later: Stream, earlier: Stream) -> None:
    marker = earlier.context.device.create_marker()
    try:
        earlier.submit(Record(marker))
        later.submit(Wait(marker))
    finally:
        marker.destroy()
