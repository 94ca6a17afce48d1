"""What C is to do when a call that has just succeeded comes again: see `shim.shortcuts`.

Each function gives the words of a struct in shim/native/lessons.h, or None if the call must stay in Python.
"""

import ctypes
import itertools
from array import array
from typing import TYPE_CHECKING

from zluda_py.artifacts import Dim3
from zluda_py.core import address_space
from zluda_py.core.attributes import MAX_GRID
from zluda_py.core.context import Context, Scope
from zluda_py.core.memory import Buffer
from zluda_py.core.operations import Record, Wait
from zluda_py.core.queues import Lane
from zluda_py.core.streams import Stream
from zluda_py.device import NativeCall
from zluda_py.shim import shortcuts
from zluda_py.shim.shortcuts import Counter

if TYPE_CHECKING:
    from zluda_py.core.events import Event
    from zluda_py.core.functions import Function

_CALL_ARGUMENTS = 5
_LARGEST_ARGUMENTS = 8192  # C builds them on the caller's stack

_Word = int | Counter | None  # a counter stands for its address


def launch(function: "Function", stream: Stream, block: Dim3) -> bytes | None:
    code, signature, queue = function.code_for(block), function.signature, stream.lane.queue
    blank = bytes(signature.size) + code.trailer
    if code.grid_id_offset is not None or len(blank) > _LARGEST_ARGUMENTS:
        return None
    call, most_blocks = queue.native.launch(code.kernel, block)
    channel = code.channel
    words = _pack(
        call.may_block,
        *_order(stream),
        *((channel.permit_of(queue), channel.writing) if channel else (None, None)),
        call.function,
        *call.arguments,
        *map(min, MAX_GRID, most_blocks),
        function.dynamic_shared_limit(code.shared_size),
        len(blank),
        function.parameters.end,
        len(signature.parameters),
        *itertools.chain(*signature.parameters),
    )
    return words + blank


def work(stream: Stream, *calls: NativeCall) -> bytes:
    may_block = any(call.may_block for call in calls)
    return _pack(may_block, *_order(stream), len(calls), *itertools.chain(*map(_words_of, calls)))


def copy(stream: Stream, destination: int, source: int, size: int) -> bytes | None:
    """Only within plain allocations, of which nothing can change but that they are freed."""
    for address in (destination, source):
        allocation = address_space.find(address)
        if not (size and allocation) or not isinstance(allocation.owner, Buffer):
            return None
        if shortcuts.forget not in allocation.notes.before_free:
            address_space.before_free(allocation, shortcuts.forget)
    return work(stream, stream.lane.queue.native.copy(destination, source, size))


def record(event: "Event", stream: Stream) -> bytes | None:
    if not (isinstance(event.recording(), Record) and event.remember()):
        return None
    return work(stream, stream.lane.queue.native.record(event.marker))


def hold_back(event: "Event", stream: Stream) -> bytes | None:
    if not (isinstance(event.waiting(), Wait) and event.remember()):
        return None
    return work(stream, stream.lane.queue.native.wait(event.marker))


def event_wait(event: "Event", *, blocking: bool) -> bytes | None:
    if not (isinstance(event.recording(), Record) and event.remember()):
        return None
    return _wait(event.context, [(event.marker.native_check(blocking), None)])


def stream_wait(stream: Stream, *, blocking: bool) -> bytes:
    """The stream's own lane is last, since the legacy one may take over the others' work meanwhile."""
    queues, own = stream.scope.queues, stream.lane
    others = [lane for lane in queues.lanes if lane is not own] if own is queues.legacy else []
    steps: list[tuple[NativeCall, Lane | None]] = [
        (lane.queue.native.check(blocking), lane) for lane in others
    ]
    return _wait(stream.context, [*steps, (own.queue.native.check(blocking), None)])


def scope_wait(scope: Scope) -> bytes:
    return _wait(scope.context, [(lane.queue.native.check(True), None) for lane in scope.queues.all_lanes()])


def _wait(context: Context, steps: list[tuple[NativeCall, Lane | None]]) -> bytes:
    """A step with a lane is only for when that is ahead of the legacy one."""
    first = steps[0][0]
    words: list[_Word] = [first.may_block, context.channel.has_writers, first.busy, len(steps)]
    for call, lane in steps:
        words += (*_words_of(call), *((lane.work, lane.work_ordered) if lane else (None, None)))
    return _pack(*words)


def _order(stream: Stream) -> tuple[_Word, ...]:
    if not stream.blocking:
        return (None,) * 4
    queues, lane = stream.scope.queues, stream.lane
    if lane is queues.legacy:
        return queues.blocking_work, lane.seen, lane.work, None
    return queues.legacy.work, lane.seen, lane.work, queues.blocking_work


def _words_of(call: NativeCall) -> tuple[int, ...]:
    return call.function, *call.arguments, *[0] * (_CALL_ARGUMENTS - len(call.arguments))


def _pack(*words: _Word) -> bytes:
    return array("Q", (ctypes.addressof(w) if isinstance(w, Counter) else w or 0 for w in words)).tobytes()
