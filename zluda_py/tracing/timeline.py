"""A trace in the JSON of the Trace Event Format, which Perfetto opens."""

import json
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from zluda_py.tracing import phrases
from zluda_py.tracing.nesting import Entered, Event, Launched, Queued, Returned, Unfinished
from zluda_py.tracing.reading import Call, Start

_MARK_SPACING = 10  # nanoseconds. Perfetto stacks marks that share a time, and a graph has hundreds.


def pieces(events: Iterable[Event]) -> Iterator[str]:
    """The text of one JSON object, an event at a time."""
    yield '{"displayTimeUnit": "ns", "traceEvents": ['
    separator = "\n"
    for entry in _entries(events):
        yield separator + json.dumps(entry)
        separator = ",\n"
    yield "\n]}\n"


class _Places:
    """The trace has no times for work, so a call's marks stand in a row from where it begins."""

    def __init__(self) -> None:
        self.latest = 0
        self._last_marks: dict[Entered, int] = {}

    def next(self, entered: Entered | None, pid: int) -> tuple[int, int, int]:
        """The process, thread and time of a mark."""
        if entered is None:
            self.latest += _MARK_SPACING
            return pid, pid, self.latest
        time = self._last_marks[entered] = self._last_marks.get(entered, entered.call.time) + _MARK_SPACING
        return pid, entered.call.thread, time

    def forget(self, entered: Entered) -> None:
        self._last_marks.pop(entered, None)


def _entries(events: Iterable[Event]) -> Iterator[dict[str, Any]]:
    places = _Places()
    for event in events:
        match event:
            case Entered():
                places.latest = event.call.time
            case Returned(entered, outcome):
                places.latest = outcome.time
                places.forget(entered)
                entry = _slice(entered.call, "X")
                entry["dur"] = event.duration / 1000
                details = {
                    "status": None if outcome.status is None else phrases.status(outcome),
                    "result": outcome.result,
                    "outputs": outcome.outputs or None,
                    "message": outcome.message,
                }
                entry["args"] |= {name: value for name, value in details.items() if value is not None}
                yield entry
                if outcome.failed:  # a short call is too thin to find by eye
                    name = f"{entered.call.name}: {phrases.status(outcome)}"
                    yield _mark(name, "failure", outcome.pid, entered.call.thread, entered.call.time)
            case Unfinished(entered):
                yield _slice(entered.call, "B")  # with no "E", it is drawn to the end of the trace
            case Launched(launch, entered):
                args = {"symbol": launch.kernel, "grid": launch.grid, "block": launch.block, **launch.details}
                if launch.conditional:
                    args["conditional"] = True
                category = "capture" if launch.captured else "launch"
                name = phrases.kernel(launch.kernel)
                yield _mark(name, category, *places.next(entered, launch.pid)) | {"args": args}
            case Queued(work, entered):
                yield _mark(work.operation, "work", *places.next(entered, work.pid)) | {"args": work.details}
            case Start():
                places.latest = event.time
                title = {"name": shlex.join(event.command)}
                yield {"ph": "M", "name": "process_name", "pid": event.pid, "tid": event.pid, "args": title}


def _slice(call: Call, phase: str) -> dict[str, Any]:
    return {
        "ph": phase,
        "name": call.name,
        "cat": call.library,
        "pid": call.pid,
        "tid": call.thread,
        "ts": call.time / 1000,
        "args": {"arguments": call.arguments} | ({"kernel": call.kernel} if call.kernel else {}),
    }


def _mark(name: str, category: str, pid: int, thread: int, time: int) -> dict[str, Any]:
    return {"ph": "i", "s": "t", "name": name, "cat": category, "pid": pid, "tid": thread, "ts": time / 1000}
