"""The part of Graph Management that is about a graph's shape and lifetime."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from zluda_py.core.graphs import dot
from zluda_py.core.graphs.graph import Dependencies, Edge, Graph, Node
from zluda_py.core.graphs.references import UserObject
from zluda_py.driver_api.graph_revisions import variant
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, In, InOut, Int, Out, Size, UInt, UInt64
from zluda_py.status import Status

NO_DESTRUCTOR_SYNC = 1
USER_OBJECT_MOVE = 1

Nodes = In[Node] | None
EdgeData = In[UInt64] | None  # a CUgraphEdgeData is 8 bytes
NodesOut = Out[Node | None] | None
EdgeDataOut = Out[UInt64] | None


def dependencies_of(nodes: Nodes, data: EdgeData, count: int) -> Dependencies:
    dependencies = dict(zip(_read(nodes, count), _read_data(data, count), strict=True))
    require(len(dependencies) == count)
    return dependencies


def require_lossless(data: Sequence[int]) -> None:
    if any(data):
        raise CudaError(Status.LOSSY_QUERY)


def _read(nodes: Nodes, count: int) -> list[Node]:
    require(count < 1 << 32 and (nodes or not count))
    return nodes.get_all(count) if nodes else []


def _read_data(data: EdgeData, count: int) -> list[int]:
    return data.get_all(count) if data else [0] * count


def _edges(sources: Nodes, targets: Nodes, data: EdgeData, count: int) -> list[Edge]:
    return list(map(Edge, _read(sources, count), _read(targets, count), _read_data(data, count)))


def _list(
    count: InOut[Size],
    columns: list[tuple[NodesOut, list[Node]]],
    data_array: EdgeDataOut = None,
    data: Sequence[int] = (),
) -> None:
    """Fills the arrays as far as they have room, and pads them with nulls. Without any, it only counts."""
    total = len(columns[0][1])
    arrays = [(array, nodes) for array, nodes in columns if array]
    if not arrays and not data_array:
        count.set(total)
        return
    require(len(arrays) == len(columns))
    room = count.get()
    if data_array:
        data_array.set_all([*data[:room], *[0] * (room - total)])
    else:
        require_lossless(data)
    for array, nodes in arrays:
        array.set_all([*nodes[:room], *[None] * (room - total)])
    count.set(min(room, total))


@driver.export()
def cuGraphCreate(graph: Out[Graph], flags: UInt) -> None:
    require(not flags)
    graph.set(Graph())


@driver.export()
def cuGraphDestroy(graph: Graph) -> None:
    graph.destroy()


@driver.export()
def cuGraphDestroyNode(node: Node) -> None:
    node.graph.remove(node)


@driver.export()
def cuGraphClone(clone: Out[Graph], original: Graph) -> None:
    clone.set(original.clone())


@driver.export()
def cuGraphNodeFindInClone(node: Out[Node], original: Node, clone: Graph) -> None:
    node.set(clone.clone_of(original))


@driver.export()
def cuGraphGetId(graph: Graph, number: Out[UInt]) -> None:
    number.set(graph.id)


@driver.export()
def cuGraphNodeGetLocalId(node: Node, number: Out[UInt]) -> None:
    number.set(node.id)


@driver.export()
def cuGraphNodeGetToolsId(node: Node, number: Out[UInt64]) -> None:
    number.set(node.tools_id)


@driver.export()
def cuGraphNodeGetContainingGraph(node: Node, graph: Out[Graph]) -> None:
    graph.set(node.graph)


@driver.export()
def cuGraphNodeGetType(node: Node, kind: Out[Int]) -> None:
    kind.set(node.work.type)


@driver.export()
def cuGraphGetNodes(graph: Graph, nodes: NodesOut, count: InOut[Size]) -> None:
    _list(count, [(nodes, list(graph.nodes))])


@driver.export()
def cuGraphGetRootNodes(graph: Graph, nodes: NodesOut, count: InOut[Size]) -> None:
    _list(count, [(nodes, [node for node in graph.nodes if not node.parents])])


@driver.export("cuGraphGetEdges_v2")
def cuGraphGetEdges(
    graph: Graph, sources: NodesOut, targets: NodesOut, data: EdgeDataOut, count: InOut[Size]
) -> None:
    edges = graph.edges.values()
    ends = [(sources, [edge.source for edge in edges]), (targets, [edge.target for edge in edges])]
    _list(count, ends, data, [edge.data for edge in edges])


@driver.export("cuGraphNodeGetDependencies_v2")
def cuGraphNodeGetDependencies(node: Node, nodes: NodesOut, data: EdgeDataOut, count: InOut[Size]) -> None:
    _list(count, [(nodes, list(node.parents))], data, list(node.parents.values()))


@driver.export("cuGraphNodeGetDependentNodes_v2")
def cuGraphNodeGetDependentNodes(node: Node, nodes: NodesOut, data: EdgeDataOut, count: InOut[Size]) -> None:
    _list(count, [(nodes, list(node.children))], data, list(node.children.values()))


@driver.export("cuGraphAddDependencies_v2")
def cuGraphAddDependencies(graph: Graph, sources: Nodes, targets: Nodes, data: EdgeData, count: Size) -> None:
    graph.connect(_edges(sources, targets, data, count))


@driver.export("cuGraphRemoveDependencies_v2")
def cuGraphRemoveDependencies(
    graph: Graph, sources: Nodes, targets: Nodes, data: EdgeData, count: Size
) -> None:
    graph.disconnect(_edges(sources, targets, data, count))


# Their first revisions have no edge data.
WITH_EDGE_DATA: tuple[Callable[..., None], ...] = (
    cuGraphGetEdges,
    cuGraphNodeGetDependencies,
    cuGraphNodeGetDependentNodes,
    cuGraphAddDependencies,
    cuGraphRemoveDependencies,
)
for _function in WITH_EDGE_DATA:
    driver.export(_function.__name__)(variant(_function, data=None))


@driver.export()
def cuGraphDebugDotPrint(graph: Graph, path: str, flags: UInt) -> None:
    try:
        Path(path).write_text(dot.render(graph, flags), "utf-8")
    except OSError as error:
        raise CudaError(Status.OPERATING_SYSTEM, f"cannot write {path}: {error.strerror}") from None


@driver.export()
def cuUserObjectCreate(
    result: Out[UserObject], pointer: Address, destructor: Callable[[Address], None], count: UInt, flags: UInt
) -> None:
    require(flags == NO_DESTRUCTOR_SYNC)
    result.set(UserObject(functools.partial(destructor, pointer), count))


@driver.export()
def cuUserObjectRetain(user_object: UserObject, count: UInt) -> None:
    user_object.retain(count)


@driver.export()
def cuUserObjectRelease(user_object: UserObject, count: UInt) -> None:
    user_object.release(count)


@driver.export()
def cuGraphRetainUserObject(graph: Graph, user_object: UserObject, count: UInt, flags: UInt) -> None:
    require(flags in (0, USER_OBJECT_MOVE))
    graph.hold(user_object, count)
    if flags:
        user_object.release(count)


@driver.export()
def cuGraphReleaseUserObject(graph: Graph, user_object: UserObject, count: UInt) -> None:
    graph.let_go(user_object, count)
