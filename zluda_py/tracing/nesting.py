"""Joins each call to its caller, its return and its work. Only the calls under way are kept."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zluda_py.tracing.reading import Call, Launch, Module, Record, Return, Start, Work


class Entered:
    """A call that has begun."""

    __slots__ = ("call", "caller", "depth", "time_in_callees")

    def __init__(self, call: Call, caller: "Entered | None") -> None:
        self.call = call
        self.caller = caller
        self.depth: int = caller.depth + 1 if caller else 0
        self.time_in_callees = 0


class Returned(NamedTuple):
    entered: Entered
    outcome: Return

    @property
    def duration(self) -> int:
        return max(self.outcome.time - self.entered.call.time, 0)


class Unfinished(NamedTuple):
    """A call that was under way when its process, or the trace, ended."""

    entered: Entered


class Launched(NamedTuple):
    launch: Launch
    entered: Entered | None


class Queued(NamedTuple):
    work: Work
    entered: Entered | None


Event = Start | Module | Entered | Returned | Unfinished | Launched | Queued


def nest(records: Iterable[Record]) -> Iterator[Event]:
    under_way: dict[tuple[int, int | None], Entered] = {}
    for record in records:
        if isinstance(record, Call):
            entered = Entered(record, under_way.get((record.pid, record.parent)))
            under_way[record.pid, record.id] = entered
            yield entered
        elif isinstance(record, Return):
            # Its call is missing if that line was damaged, which the reader reports.
            if ended := under_way.pop((record.pid, record.id), None):
                returned = Returned(ended, record)
                if ended.caller:
                    ended.caller.time_in_callees += returned.duration
                yield returned
        elif isinstance(record, Launch):
            yield Launched(record, under_way.get((record.pid, record.call)))
        elif isinstance(record, Work):
            yield Queued(record, under_way.get((record.pid, record.call)))
        elif isinstance(record, Start):
            for key in [key for key in under_way if key[0] == record.pid]:  # a pid comes again after an exec
                yield Unfinished(under_way.pop(key))
            yield record
        elif isinstance(record, Module):
            yield record
    yield from map(Unfinished, under_way.values())
