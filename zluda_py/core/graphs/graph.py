"""Graphs as programs build them. As in CUDA, one thread at a time may use a graph."""

import ctypes
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from zluda_py.core.graphs.references import Counted
from zluda_py.core.graphs.work import NodeType, Work
from zluda_py.errors import CudaError, require
from zluda_py.shim import Handle
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.graphs.capture import Capture
    from zluda_py.core.graphs.conditions import Condition

graph_ids = itertools.count(1)  # for executable graphs too


class Port(IntEnum):
    DEFAULT = 0
    PROGRAMMATIC = 1
    LAUNCH_ORDER = 2


class Edge(NamedTuple):
    """`data` is a CUgraphEdgeData. It can let a node start early, which ours never do."""

    source: "Node"
    target: "Node"
    data: int = 0


Dependencies = dict["Node", int]  # each with its edge's data


class Node(Handle):
    invalid_status = Status.INVALID_VALUE

    def __init__(self, graph: "Graph", number: int, work: Work) -> None:
        self.graph, self.id, self.work = graph, number, work
        self.parents: Dependencies = {}
        self.children: Dependencies = {}
        self._lent: dict[tuple[str, int], ctypes.Array[ctypes.c_char]] = {}

    @property
    def tools_id(self) -> int:
        return self.graph.id << 32 | self.id

    def set(self, work: Work) -> None:
        previous = self.work
        require(work.type is previous.type)
        work = work.in_place_of(previous)
        work.join(self)
        self.work = work
        for body in previous.bodies:
            body.discard()

    def lend(self, purpose: str, data: bytes) -> int:
        """The address of a copy that lasts as long as the node: programs keep it across a `set`."""
        buffer = self._lent.setdefault((purpose, len(data)), ctypes.create_string_buffer(len(data)))
        buffer.raw = data
        return ctypes.addressof(buffer)

    def discard(self) -> None:
        self.retire()
        for body in self.work.bodies:
            body.discard()


class Graph(Handle):
    invalid_status = Status.INVALID_VALUE

    def __init__(self) -> None:
        self.id = next(graph_ids)
        self.nodes: dict[Node, None] = {}
        self.edges: dict[tuple[Node, Node], Edge] = {}
        self.owner: Node | None = None  # if it is a child graph, or a condition's body
        self.capture: Capture | None = None
        self.conditions: list[Condition] = []
        self.held: Counter[Counted] = Counter()
        self.instances = 0
        self._node_ids = itertools.count()
        self._clones: dict[Node, Node] = {}  # its nodes, by their originals

    def add(self, work: Work, dependencies: Dependencies) -> Node:
        node = Node(self, next(self._node_ids), work)
        edges = [Edge(source, node, data) for source, data in dependencies.items()]
        self.require_own(dependencies)
        for edge in edges:
            _check_data(edge)
        node.parents.update(dependencies)
        work.join(node)
        self.nodes[node] = None
        for edge in edges:
            self._link(edge)
        return node

    def remove(self, node: Node) -> None:
        self._require_removable()
        if self.capture:
            raise CudaError(Status.ILLEGAL_STATE)
        for source in list(node.parents):
            self._unlink(source, node)
        for target in list(node.children):
            self._unlink(node, target)
        del self.nodes[node]
        node.discard()

    def connect(self, edges: list[Edge]) -> None:
        """A cycle is found only by instantiating."""
        self._require_distinct(edges)
        for edge in edges:
            require(edge.source is not edge.target and (edge.source, edge.target) not in self.edges)
            _check_data(edge)
        for edge in edges:
            self._link(edge)

    def disconnect(self, edges: list[Edge]) -> None:
        if edges:
            self._require_removable()
        self._require_distinct(edges)
        require(all(self.edges.get((edge.source, edge.target)) == edge for edge in edges))
        for source, target, _ in edges:
            self._unlink(source, target)

    def require_own(self, nodes: Iterable[Node]) -> None:
        require(all(node in self.nodes for node in nodes))

    def root(self) -> "Graph":
        return self.owner.graph.root() if self.owner else self

    def family(self) -> Iterator["Graph"]:
        """It, and all the graphs within it."""
        yield self
        for node in self.nodes:
            for body in node.work.bodies:
                yield from body.family()

    def is_exclusive(self) -> bool:
        return any(node.work.is_exclusive for graph in self.family() for node in graph.nodes)

    def clone(self) -> "Graph":
        if self.is_exclusive():
            raise CudaError(Status.NOT_SUPPORTED)
        clone = Graph()
        twins = clone._clones = {node: clone.add(node.work.cloned(), {}) for node in self.nodes}
        for source, target, data in self.edges.values():
            clone._link(Edge(twins[source], twins[target], data))
        for counted, count in self.held.items():
            clone.hold(counted, count)
        return clone

    def clone_of(self, original: Node) -> Node:
        require(self._clones.get(original) in self.nodes)
        return self._clones[original]

    def hold(self, counted: Counted, count: int = 1) -> None:
        counted.retain(count)
        self.held[counted] += count

    def let_go(self, counted: Counted, count: int) -> None:
        require(0 < count <= self.held[counted])
        self.held -= Counter({counted: count})
        counted.release(count)

    def destroy(self) -> None:
        require(not self.owner)
        if self.capture:
            raise CudaError(Status.ILLEGAL_STATE)
        self.discard()

    def discard(self) -> None:
        self.retire()
        for node in self.nodes:
            node.discard()
        for condition in self.conditions:
            condition.retire()
        while self.held:
            counted, count = self.held.popitem()
            counted.release(count)

    def _require_distinct(self, edges: list[Edge]) -> None:
        pairs = {(edge.source, edge.target) for edge in edges}
        require(len(pairs) == len(edges))
        self.require_own(itertools.chain(*pairs))

    def _require_removable(self) -> None:
        if any(node.work.type in (NodeType.MEM_ALLOC, NodeType.MEM_FREE) for node in self.nodes):
            raise CudaError(Status.INVALID_VALUE)

    def _link(self, edge: Edge) -> None:
        source, target, data = edge
        self.edges[source, target] = edge
        source.children[target] = target.parents[source] = data

    def _unlink(self, source: Node, target: Node) -> None:
        del self.edges[source, target], source.children[target], target.parents[source]


def ancestry(nodes: Iterable[Node]) -> set[Node]:
    """The nodes, and all that they depend on."""
    found = set(nodes)
    pending = list(found)
    while pending:
        fresh = pending.pop().parents.keys() - found
        found |= fresh
        pending += fresh
    return found


def _check_data(edge: Edge) -> None:
    if edge.data:
        from_port, to_port, programmatic, *reserved = edge.data.to_bytes(8, "little")
        require(from_port <= max(Port) and not to_port and programmatic <= 1 and not any(reserved))
        require(edge.source.work.type is NodeType.KERNEL)
        require(edge.target.work.type is NodeType.KERNEL if programmatic else from_port != Port.PROGRAMMATIC)
