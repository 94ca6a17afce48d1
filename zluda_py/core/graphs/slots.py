"""An executable graph's own copy of the nodes."""

import graphlib
from collections.abc import Callable, Iterator
from enum import IntEnum

from zluda_py.core.context import Context
from zluda_py.core.graphs.conditions import ConditionalWork
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.work import NodeType, Work
from zluda_py.core.launches import KernelLaunch
from zluda_py.core.operations import Operation
from zluda_py.device import Queue
from zluda_py.errors import CudaError, require
from zluda_py.status import Status

_FOR_DEVICES = frozenset({NodeType.KERNEL, NodeType.MEMCPY, NodeType.MEMSET, NodeType.GRAPH})
_IN_CONDITIONAL_BODIES = _FOR_DEVICES | {NodeType.EMPTY, NodeType.CONDITIONAL}


class InstantiateResult(IntEnum):
    SUCCESS = 0
    ERROR = 1
    INVALID_STRUCTURE = 2
    NODE_OPERATION_NOT_SUPPORTED = 3
    MULTIPLE_CTXS_NOT_SUPPORTED = 4
    CONDITIONAL_HANDLE_UNUSED = 5


class InvalidGraph(CudaError):
    def __init__(self, result: InstantiateResult, node: Node | None = None) -> None:
        super().__init__(Status.INVALID_VALUE)
        self.result, self.node = result, node


class Slot:
    enqueue: Callable[[Queue], None]

    def __init__(self, node: Node) -> None:
        self.node = node
        self.parents: dict[Slot, int] = {}
        self.is_exit = not node.children
        self.bodies = [copy_of(body) for body in node.work.bodies]
        self.operation: Operation | None = None  # stays the same object for as long as it launches the same
        self.fill(node.work, enabled=True)

    def fill(self, work: Work, enabled: bool) -> None:
        self.work, self.enabled = work, enabled
        operation = work.operation if enabled else None
        if not (isinstance(operation, KernelLaunch) and operation == self.operation):
            self.operation = operation
        self.enqueue = operation.enqueue if operation else _do_nothing


def copy_of(graph: Graph) -> list[Slot]:
    """In the order in which the nodes were added."""
    slots = {node: Slot(node) for node in graph.nodes}
    for node, slot in slots.items():
        slot.parents = {slots[parent]: data for parent, data in node.parents.items()}
    return list(slots.values())


def all_within(slots: list[Slot]) -> Iterator[Slot]:
    for slot in slots:
        yield slot
        for body in slot.bodies:
            yield from all_within(body)


def validate(root: Graph) -> None:
    for graph in root.family():
        if graph.capture:
            raise CudaError(Status.ILLEGAL_STATE)
        try:
            graphlib.TopologicalSorter({node: node.parents for node in graph.nodes}).prepare()
        except graphlib.CycleError as error:
            raise InvalidGraph(InstantiateResult.INVALID_STRUCTURE, error.args[1][0]) from None
        if not all(condition.is_used() for condition in graph.conditions):
            raise InvalidGraph(InstantiateResult.CONDITIONAL_HANDLE_UNUSED)
        if graph.owner and isinstance(graph.owner.work, ConditionalWork):
            _validate_within(graph, _IN_CONDITIONAL_BODIES, graph.owner.work.context)


def validate_for_device(root: Graph) -> None:
    contexts = [node.work.context for graph in root.family() for node in graph.nodes if node.work.context]
    _validate_within(root, _FOR_DEVICES, next(iter(contexts), None))
    require(contexts)


def _validate_within(root: Graph, types: frozenset[NodeType], context: Context | None) -> None:
    for node in (node for graph in root.family() for node in graph.nodes):
        if node.work.type not in types:
            raise InvalidGraph(InstantiateResult.NODE_OPERATION_NOT_SUPPORTED, node)
        if node.work.context not in (None, context):
            raise InvalidGraph(InstantiateResult.MULTIPLE_CTXS_NOT_SUPPORTED, node)


def _do_nothing(queue: Queue) -> None:
    pass
