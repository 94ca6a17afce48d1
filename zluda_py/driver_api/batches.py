"""What the calls that take a batch of operations share."""

import itertools
from typing import TypeVar

from zluda_py.core.streams import Stream
from zluda_py.errors import require
from zluda_py.shim import In

T = TypeVar("T")

NO_INDEX = 2**64 - 1  # for a failure that is no one operation's


def check_batch(stream: Stream, count: int, flags: int = 0) -> None:
    stream.context.require_usable()
    require(count and not flags and stream is not stream.scope.legacy_stream)


def spread(values: In[T], starts: In[int], runs: int, count: int) -> list[T]:
    """A value for each operation, from runs that each give a value and the first operation that has it."""
    require(0 < runs <= count)
    bounds = [*starts.get_all(runs), count]
    lengths = [end - start for start, end in itertools.pairwise(bounds)]
    require(bounds[0] == 0 and min(lengths) > 0)
    return [value for value, length in zip(values.get_all(runs), lengths, strict=True) for _ in range(length)]
