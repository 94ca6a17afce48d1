"""A trace as text: a line for each call, indented under its caller."""

from collections.abc import Iterable, Iterator

from zluda_py.tracing import phrases
from zluda_py.tracing.nesting import Entered, Event, Launched, Queued, Returned, Unfinished
from zluda_py.tracing.phrases import Line
from zluda_py.tracing.reading import Module, Start

_DEEPEST_INDENT = 32


def lines(events: Iterable[Event]) -> Iterator[Line]:
    """A call takes one line if nothing came between it and its return, and else two."""
    page = _Page()
    held: Entered | None = None
    for event in events:
        if held and isinstance(event, Returned) and event.entered is held:
            yield from page.whole_call(event)
        else:
            if held:
                yield Line(f"{page.margin(held, held.call.time)}{phrases.call(held.call)} ...")
            yield from page.lines(event)
        held = event if isinstance(event, Entered) else None


def failure_lines(events: Iterable[Event]) -> Iterator[Line]:
    """Only the calls that failed or never returned, each with its arguments."""
    page = _Page()
    for event in events:
        if isinstance(event, Returned) and event.outcome.failed:
            yield from page.whole_call(event)
        elif isinstance(event, Start | Unfinished):
            yield from page.lines(event)


class _Page:
    def __init__(self) -> None:
        self._origin: int | None = None

    def margin(self, entered: Entered, time: int | None, deeper: int = 0) -> str:
        seconds = "" if time is None else f"{(time - (self._origin or 0)) / 1e9:.6f}"
        call = entered.call
        thread = call.pid if call.thread == call.pid else f"{call.pid}/{call.thread}"
        return f"{seconds:>11}  {thread}  {'  ' * min(entered.depth + deeper, _DEEPEST_INDENT)}"

    def whole_call(self, returned: Returned) -> Iterator[Line]:
        call = returned.entered.call
        return self._ending(returned, call.time, phrases.call(call))

    def lines(self, event: Event) -> Iterator[Line]:
        match event:
            case Start():
                self._origin = event.time if self._origin is None else self._origin
                yield Line(phrases.process(event), is_heading=True)
            case Returned(entered, outcome):
                yield from self._ending(event, outcome.time, f"... {entered.call.name}")
            case Unfinished(entered):
                margin = self.margin(entered, entered.call.time)
                yield Line(f"{margin}{phrases.call(entered.call)} never returned", is_alarm=True)
            case Launched(launch, entered):
                yield Line(self._beneath(entered, launch.pid) + phrases.whole_launch(launch))
            case Queued(work, entered):
                yield Line(self._beneath(entered, work.pid) + phrases.work(work))
            case Module():
                yield Line(f"{self._beneath(None, event.pid)}PTX saved in {event.file}")

    def _beneath(self, entered: Entered | None, pid: int) -> str:
        return self.margin(entered, None, deeper=1) if entered else f"{'':11}  {pid}    "

    def _ending(self, returned: Returned, time: int, beginning: str) -> Iterator[Line]:
        entered, outcome = returned
        text = f"{beginning}{phrases.outcome(outcome)}  [{phrases.duration(returned.duration)}]"
        yield Line(self.margin(entered, time) + text, is_alarm=outcome.failed)
        for line in (outcome.message or "").splitlines():
            yield Line(self.margin(entered, None, deeper=1) + line, is_alarm=outcome.failed)
