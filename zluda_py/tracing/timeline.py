"""A trace in the JSON of the Trace Event Format, which Perfetto opens."""

import json
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from zluda_py.tracing import phrases
from zluda_py.tracing.nesting import Entered, Event, Launched, Queued, Returned, Unfinished
from zluda_py.tracing.reading import Call, Start


def pieces(events: Iterable[Event]) -> Iterator[str]:
    """The text of one JSON object, an event at a time."""
    yield '{"displayTimeUnit": "ns", "traceEvents": ['
    separator = "\n"
    for entry in _entries(events):
        yield separator + json.dumps(entry)
        separator = ",\n"
    yield "\n]}\n"


def _entries(events: Iterable[Event]) -> Iterator[dict[str, Any]]:
    latest = 0
    for event in events:
        match event:
            case Entered():
                latest = event.call.time
            case Returned(entered, outcome):
                latest = outcome.time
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
                # The trace has no time for a kernel, so its mark goes where the call that queued it begins.
                thread, time = (entered.call.thread, entered.call.time) if entered else (launch.pid, latest)
                args = {"symbol": launch.kernel, "grid": launch.grid, "block": launch.block, **launch.details}
                if launch.conditional:
                    args["conditional"] = True
                category = "capture" if launch.captured else "launch"
                yield _mark(phrases.kernel(launch.kernel), category, launch.pid, thread, time) | {
                    "args": args
                }
            case Queued(work, entered):
                thread, time = (entered.call.thread, entered.call.time) if entered else (work.pid, latest)
                yield _mark(work.operation, "work", work.pid, thread, time) | {"args": work.details}
            case Start():
                latest = event.time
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
