"""Capturing the same work again, to give an existing graph new parameters."""

from collections.abc import Callable
from enum import IntEnum

from zluda_py.core import capture_rules
from zluda_py.core.capture_rules import CaptureMode
from zluda_py.core.graphs import updates
from zluda_py.core.graphs.capture import Capture
from zluda_py.core.graphs.graph import Dependencies, Graph, Node
from zluda_py.core.graphs.memory import AllocationWork, FreeWork
from zluda_py.core.graphs.references import UserObject
from zluda_py.core.graphs.work import Work
from zluda_py.core.streams import Stream
from zluda_py.status import Status


class RecaptureStatus(IntEnum):
    ELIGIBLE_FOR_UPDATE = 0
    INELIGIBLE_FOR_UPDATE = 1


Approval = Callable[[Node, Work, RecaptureStatus], bool]


class Recapture(Capture):
    def __init__(self, origin: Stream, mode: CaptureMode, graph: Graph, approve: Approval | None) -> None:
        """`approve` is asked before a node gets other parameters."""
        super().__init__(origin, mode, graph, {})
        self._expected = iter(list(graph.nodes))
        self._approve = approve
        for counted, count in list(graph.held.items()):
            if isinstance(counted, UserObject):
                graph.let_go(counted, count)

    def add(self, work: Work, dependencies: Dependencies) -> Node:
        node = next(self._expected, None)
        self._require(node and node.parents == dependencies and node.work.type is work.type)
        assert node
        old = node.work
        if isinstance(work, AllocationWork) and isinstance(old, AllocationWork):
            self._require((work.properties, work.size) == (old.properties, old.size))
        elif isinstance(work, FreeWork):
            self._require(work.summary() == old.summary())
        else:
            if self._approve and (work.subject, work.summary()) != (old.subject, old.summary()):
                self._require(self._approve(node, work, RecaptureStatus(bool(updates.objection(old, work)))))
            node.work = work
        return node

    def _check_complete(self) -> None:
        super()._check_complete()
        self._require(next(self._expected, None) is None)

    def _require(self, condition: object) -> None:
        if not condition:
            capture_rules.refuse([self], Status.INVALID_VALUE)
