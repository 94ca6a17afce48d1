"""Finds the stores that may bypass the cache. native/streaming.c decides whether they do.

Such a store saves reading the line that it overwrites. Other threads may see it late, until the launch ends.
"""

from collections import defaultdict

from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Space, Type

_FAR = (Space.GLOBAL, Space.GENERIC)


def mark_streaming_stores(kernel: Kernel) -> None:
    """Results qualify if they go through a pointer that the kernel does not read through."""
    nodes = list(kernel.nodes())
    if any(map(_publishes, nodes)):
        return
    origins = _origins(nodes)
    accesses = [node for node in nodes if node.op in (Op.LOAD, Op.STORE) and node.detail.access.space in _FAR]
    read = {origin for node in accesses if node.op is Op.LOAD for origin in origins[node.operands[0]]}
    for node in accesses:
        own = origins[node.operands[0]]
        if node.op is Op.STORE and node.detail.access.space is Space.GLOBAL and own - read:
            node.detail = node.detail._replace(may_stream=True)


def _publishes(node: Node) -> bool:
    """Whether another block may learn from this that earlier stores are done."""
    if node.op is Op.FENCE:
        return bool(node.detail.scope != "block")
    if node.op not in (Op.STORE, Op.ATOMIC) or node.detail.access.space not in _FAR:
        return False
    ordering = node.detail.access.ordering
    return ordering is not None and (node.op is Op.STORE or ordering != "monotonic")


def _origins(nodes: list[Node]) -> dict[Node, frozenset[object]]:
    """The loaded words of which each address may be a sum. One pass finds those that a loop starts with."""
    origins: dict[Node, frozenset[object]] = defaultdict(frozenset)
    for node in nodes:
        if node.type is not Type.I64:
            continue
        if node.op in (Op.ADD, Op.PHI, Op.SELECT):
            origins[node] = frozenset().union(*(origins[operand] for operand in node.operands))
        elif node.op is Op.LOAD and node.detail.access.space is Space.ARGUMENTS:
            origins[node] = frozenset([(node.operands[0], node.detail.displacement)])
        elif node.op in (Op.LOAD, Op.ELEMENT):
            origins[node] = frozenset([node])
    return origins
