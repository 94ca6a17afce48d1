"""Lays a graph out on queues, once, so that a launch is a loop over ready-made steps.

Track 0 is the launching stream's own queue, and is all that a chain of nodes needs. Independent branches get
further tracks, and markers order the tracks where an edge crosses.
"""

import heapq
import itertools
from collections.abc import Iterator

from zluda_py.core.context import Context
from zluda_py.core.events import Event, EventFlags
from zluda_py.core.graphs.chains import Chain
from zluda_py.core.graphs.conditions import ConditionalWork
from zluda_py.core.graphs.slots import Slot, all_within
from zluda_py.core.graphs.work import BatchWork, KernelWork
from zluda_py.core.launches import BundledLaunches
from zluda_py.core.operations import Operation, Record, Wait
from zluda_py.core.streams import Stream
from zluda_py.device import Marker, Queue

_USUAL_TRACKS = 4  # beyond these, branches share a track, unless one might then wait for the other for ever
_MOST_TRACKS = 32

Steps = list[tuple[int, Operation]]  # each with its track
_Clock = dict["_Track", int]  # how many of each track's tasks are known to be done


class _Task:
    """One without a slot runs nothing, and only passes on what its parents know."""

    def __init__(self, slot: Slot | None = None) -> None:
        self.slot = slot
        self.parents: list[_Task] = []
        self.clock: _Clock = {}
        self.gates = 0  # a bit for each task up to this one that waits for something outside the graph
        self.steps: Steps = []
        self.marker: Marker | None = None


class _Track:
    def __init__(self, number: int, context: Context, tasks: list[_Task]) -> None:
        self.number, self.context, self.tasks = number, context, tasks


class Plan:
    """For launches in the streams of one context, one at a time."""

    def __init__(self, slots: list[Slot], context: Context) -> None:
        self._contexts = [context]  # of each track
        self._events: list[Event] = []
        self._queues: list[Queue] = []
        self._chains: list[Chain] = []
        # Branches may signal each other through memory, so none may hold up another on shared hardware.
        self._isolates = any(isinstance(slot.work, BatchWork) for slot in all_within(slots))
        self._steps = _Layout(self, 0, context).steps(slots)

    @property
    def only_bundle(self) -> BundledLaunches | None:
        """All that a launch queues, if it is that simple."""
        return self._chains[0].only_bundle if self._chains and self._steps == [(0, self._chains[0])] else None

    def note_change(self) -> None:
        for chain in self._chains:
            chain.may_have_changed = True

    def run(self, stream: Stream, queue: Queue) -> None:
        self._queues = [queue, *stream.side_queues(self._contexts[1:])]
        if self._isolates and len(self._queues) > 1:
            for each in self._queues:
                each.isolate()
        self.take(self._steps)

    def take(self, steps: Steps) -> None:
        queues = self._queues
        for track, step in steps:
            step.enqueue(queues[track])

    def chained(self, steps: Steps) -> Steps:
        def place(step: tuple[int, Operation]) -> int | None:
            return step[0] if isinstance(step[1], Slot) and isinstance(step[1].work, KernelWork) else None

        result: Steps = []
        for track, group in itertools.groupby(steps, place):
            if track is None:
                result += group
            else:
                self._chains.append(Chain([step for _, step in group if isinstance(step, Slot)]))
                result.append((track, self._chains[-1]))
        return result

    def new_track(self, context: Context) -> int:
        self._contexts.append(context)
        return len(self._contexts) - 1

    def new_marker(self, context: Context) -> Marker:
        self._events.append(Event(context, EventFlags.DISABLE_TIMING))
        return self._events[-1].marker

    def destroy(self) -> None:
        for chain in self._chains:
            chain.unbundle()
        for event in self._events:
            event.destroy()


class _Decision:
    def __init__(self, plan: Plan, slot: Slot, track: _Track) -> None:
        self._plan, self._slot = plan, slot
        self._bodies = [_Layout(plan, track.number, track.context).steps(body) for body in slot.bodies]

    def enqueue(self, queue: Queue) -> None:
        assert isinstance(self._slot.work, ConditionalWork)
        for choice in self._slot.work.choices(queue):
            self._plan.take(self._bodies[choice])


class _Layout:
    """Of a graph that starts and ends on one track."""

    def __init__(self, plan: Plan, track: int, context: Context) -> None:
        self._plan = plan
        self._start = _Task()
        self._main = _Track(track, context, [self._start])
        self._start.clock[self._main] = 1
        self._tracks = [self._main]
        self._next_gate = 1

    def steps(self, slots: list[Slot]) -> Steps:
        tasks, end = [self._start], _Task()
        _flatten(slots, self._start, end, tasks)
        ordered = list(_in_order(tasks))
        for task in ordered:
            for parent in task.parents:
                _learn(task, parent)
            if task.slot:
                self._place(task, task.slot)
        end.clock = {track: len(track.tasks) for track in self._tracks}
        self._append(end, self._main)
        return self._plan.chained([step for task in (*ordered, end) for step in task.steps])

    def _place(self, task: _Task, slot: Slot) -> None:
        track = self._choose(task, slot.work.context)
        self._append(task, track)
        task.steps.append((track.number, _Decision(self._plan, slot, track) if slot.bodies else slot))
        if slot.work.waits:
            task.gates |= self._next_gate
            self._next_gate <<= 1

    def _choose(self, task: _Task, context: Context | None) -> _Track:
        tracks = [track for track in self._tracks if context in (None, track.context)]
        for track in tracks:
            if task.clock.get(track) == len(track.tasks):
                return track
        if len(tracks) >= _USUAL_TRACKS:
            safe = [track for track in tracks if not track.tasks[-1].gates & ~task.gates]
            if safe or len(tracks) >= _MOST_TRACKS:
                return min(safe or tracks, key=lambda track: len(track.tasks))
        context = context or self._main.context
        self._tracks.append(_Track(self._plan.new_track(context), context, []))
        return self._tracks[-1]

    def _append(self, task: _Task, track: _Track) -> None:
        """Makes the track wait for just those tasks that it is not yet known to follow."""
        previous = track.tasks[-1] if track.tasks else _Task()
        awaited = {
            other: other.tasks[done - 1]
            for other, done in task.clock.items()
            if done > previous.clock.get(other, 0)
        }
        for other, source in awaited.items():
            done = task.clock[other]
            if not any(each is not source and each.clock.get(other, 0) >= done for each in awaited.values()):
                task.steps.append((track.number, Wait(self._marker_after(source, other))))
        _learn(task, previous)
        track.tasks.append(task)
        task.clock[track] = len(track.tasks)

    def _marker_after(self, task: _Task, track: _Track) -> Marker:
        if task.marker is None:
            task.marker = self._plan.new_marker(track.context)
            task.steps.append((track.number, Record(task.marker)))
        return task.marker


def _learn(task: _Task, earlier: _Task) -> None:
    task.gates |= earlier.gates
    for track, done in earlier.clock.items():
        task.clock[track] = max(done, task.clock.get(track, 0))


def _flatten(slots: list[Slot], start: _Task, end: _Task, tasks: list[_Task]) -> None:
    """Puts the slots between two tasks, with the nodes of child graphs in their place."""
    first, last = {}, {}
    for slot in slots:
        is_conditional = isinstance(slot.work, ConditionalWork)
        first[slot] = last[slot] = _Task(slot if slot.work.operation or is_conditional else None)
        tasks.append(first[slot])
        if slot.bodies and not is_conditional:
            last[slot] = _Task()
            _flatten(slot.bodies[0], first[slot], last[slot], tasks)
            tasks.append(last[slot])
    for slot in slots:
        first[slot].parents = [last[parent] for parent in slot.parents] or [start]
    end.parents = [last[slot] for slot in slots if slot.is_exit] or [start]


def _in_order(tasks: list[_Task]) -> Iterator[_Task]:
    """Parents come first. A task that waits or stalls the caller comes late: it may need another to start."""
    unmet = [len(task.parents) for task in tasks]
    children: dict[_Task, list[int]] = {task: [] for task in tasks}
    for index, task in enumerate(tasks):
        for parent in task.parents:
            children[parent].append(index)
    ready = [(0, 0)]
    while ready:
        yield (task := tasks[heapq.heappop(ready)[1]])
        for index in children[task]:
            unmet[index] -= 1
            if not unmet[index]:
                slot = tasks[index].slot
                heapq.heappush(ready, (2 * slot.work.stalls + slot.work.waits if slot else 0, index))
