"""Which changes an executable graph can take."""

from collections.abc import Iterator
from enum import IntEnum

from zluda_py.core.graphs.conditions import ConditionalWork
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.slots import Slot
from zluda_py.core.graphs.work import BatchWork, CopyWork, FillWork, KernelWork, Work
from zluda_py.errors import CudaError
from zluda_py.status import Status


class UpdateResult(IntEnum):
    SUCCESS = 0
    ERROR = 1
    ERROR_TOPOLOGY_CHANGED = 2
    ERROR_NODE_TYPE_CHANGED = 3
    ERROR_FUNCTION_CHANGED = 4
    ERROR_PARAMETERS_CHANGED = 5
    ERROR_NOT_SUPPORTED = 6
    ERROR_UNSUPPORTED_FUNCTION_CHANGE = 7
    ERROR_ATTRIBUTES_CHANGED = 8


class UpdateFailure(CudaError):
    def __init__(self, result: UpdateResult, node: Node | None = None, parent: Node | None = None) -> None:
        super().__init__(Status.GRAPH_EXEC_UPDATE_FAILURE)
        self.result, self.node, self.parent = result, node, parent


def changes(slots: list[Slot], graph: Graph, fixed_priorities: bool) -> Iterator[tuple[Slot, Work]]:
    """The new work for each slot, at every depth. Apply none until all have come: it may fail midway."""
    for node, slot in _pairs(slots, graph).items():
        if result := objection(slot.work, node.work, fixed_priorities):
            raise UpdateFailure(result, node)
        yield slot, node.work
        for body_slots, body in zip(slot.bodies, node.work.bodies, strict=True):
            yield from changes(body_slots, body, fixed_priorities)


def objection(old: Work, new: Work, fixed_priorities: bool = False) -> UpdateResult:
    """SUCCESS, which is false, if there is none."""
    if old.type is not new.type:
        return UpdateResult.ERROR_NODE_TYPE_CHANGED
    if isinstance(old, KernelWork) and isinstance(new, KernelWork):
        if old.context is not new.context:
            return UpdateResult.ERROR_UNSUPPORTED_FUNCTION_CHANGE
        reprioritised = fixed_priorities and old.attributes.priority != new.attributes.priority
        if reprioritised or old.launch.cooperative != new.launch.cooperative:
            return UpdateResult.ERROR_ATTRIBUTES_CHANGED
    if _fixed_part(old) != _fixed_part(new):
        return UpdateResult.ERROR_PARAMETERS_CHANGED
    return UpdateResult.SUCCESS


def _fixed_part(work: Work) -> object:
    match work:
        case CopyWork():
            return work.context, work.places
        case FillWork(box=box):
            shape = box.extent[1] > 1 and (box.extent, box.element_size, box.destination.pitch)
            return work.context, work.place, shape
        case BatchWork():
            return work.context, len(work.batch.described)
        case ConditionalWork():
            return work.context, work.kind, len(work.bodies)
    return work.context


def _pairs(slots: list[Slot], graph: Graph) -> dict[Node, Slot]:
    """As in CUDA, exit nodes pair up in the order of their creation, and the rest in the order of edges."""
    changed = UpdateResult.ERROR_TOPOLOGY_CHANGED
    if len(slots) != len(graph.nodes):
        raise UpdateFailure(changed)
    exits = [node for node in graph.nodes if not node.children]
    old_exits = [slot for slot in slots if slot.is_exit]
    if len(exits) != len(old_exits):
        raise UpdateFailure(changed, exits[-1] if exits else None)
    pairs = dict(zip(exits, old_exits, strict=True))
    taken = set(old_exits)
    for node in (pending := exits):  # it grows meanwhile
        slot = pairs[node]
        if len(node.parents) != len(slot.parents):
            raise UpdateFailure(changed, node)
        for (parent, data), (old, old_data) in zip(node.parents.items(), slot.parents.items(), strict=True):
            if parent not in pairs and old not in taken:
                pairs[parent] = old
                taken.add(old)
                pending.append(parent)
            if pairs.get(parent) is not old or data != old_data:
                raise UpdateFailure(changed, node, parent)
    return pairs
