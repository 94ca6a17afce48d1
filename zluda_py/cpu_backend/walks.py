"""Writes a pointer that walks through a loop as its start plus a distance, which is the same in all lanes.

Where the starts have no pattern, that leaves the loop no vector of pointers to advance: see `indices`.
"""

from collections.abc import Mapping, Sequence

from zluda_py.kernel_ir.graph import substitute, users_of
from zluda_py.kernel_ir.nodes import PURE, Kernel, Node, Op, Space, Type, constant

_THREAD_INDICES = (Op.THREAD_ID, Op.LANE_ID)


def split_walking_pointers(kernel: Kernel) -> None:
    candidates = [
        (block, phi, back)
        for block in kernel.blocks
        for phi in block.phis
        if phi.type is Type.I64 and len(phi.operands) == 2
        for back, value in enumerate(phi.operands)
        if value.op is Op.ADD and value.operands[0] is phi and value.operands[1].op is Op.CONSTANT
    ]
    if not candidates:
        return
    irregular = _likely_irregular(kernel)
    distances: dict[object, Node] = {}
    sums: dict[Node, Node] = {}
    for block, phi, back in candidates:
        start, step = phi.operands[1 - back], phi.operands[back].operands[1]
        if start not in irregular:
            continue
        if (block, step) not in distances:
            distance = distances[block, step] = Node(Op.PHI, Type.I64)
            further, zero = Node(Op.ADD, Type.I64, (distance, step)), constant(Type.I64, 0)
            distance.operands = (zero, further) if back else (further, zero)
            block.phis.append(distance)
            block.predecessors[back].body.append(further)
        sums[phi] = Node(Op.ADD, Type.I64, (start, distances[block, step]))
        block.phis.remove(phi)
        block.body.insert(0, sums[phi])
    substitute(kernel, sums)


def _likely_irregular(kernel: Kernel) -> set[Node]:
    """What comes from a thread's index by way of memory or a phi. A guess will do: both forms are right."""
    users = users_of(kernel)
    own = _reached(users, [node for node in kernel.nodes() if node.op in _THREAD_INDICES])
    return _reached(users, [node for node in own if node.op not in PURE])


def likely_regular(kernel: Kernel) -> set[Node]:
    """What comes from a thread's index without a look-up in a table on the way."""

    def is_own_load(node: Node) -> bool:
        return node.op is Op.LOAD and node.detail.space in (Space.LOCAL, Space.GENERIC)

    sources = [node for node in kernel.nodes() if node.op in _THREAD_INDICES or is_own_load(node)]
    return _reached(users_of(kernel), sources, barred=(Op.LOAD,))


def _reached(
    users: Mapping[Node, Sequence[Node]], sources: list[Node], barred: tuple[Op, ...] = ()
) -> set[Node]:
    found = set(sources)
    while sources:
        fresh = {user for user in users[sources.pop()] if user not in found and user.op not in barred}
        found |= fresh
        sources += fresh
    return found
