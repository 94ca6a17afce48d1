"""Finds accesses of several values a lane whose values need not be sorted into lanes.

If a block does the same to each value that it loads, and only stores the results, it does not matter which
lane works on which. The first vector is then simply the first 32 values in memory, and so on.
"""

from collections.abc import Callable, Container

from zluda_py.cpu_backend.addressing import accessed_type
from zluda_py.cpu_backend.runs import MAX_STRIDE
from zluda_py.cpu_backend.shapes import Shape
from zluda_py.kernel_ir.nodes import PURE, Block, Node, Op, Space

Row = tuple[Node, ...]  # what corresponds in each of a lane's values


def unsorted_accesses(
    block: Block, shape_of: Callable[[Node], Shape], outliving: Container[Node]
) -> set[Node]:
    stores = [node for node in block.body if node.op is Op.STORE and _is_contiguous(node, shape_of)]
    if not stores:
        return set()
    own, members = set(block.body), set()
    for store in stores:
        if (sources := _sources(store.operands[1:], own, shape_of)) is not None:
            members |= {store, *sources}
    seen_elsewhere = (operand for node in own - members for operand in node.operands)
    if any(node in outliving for node in members) or not members.isdisjoint(
        (*seen_elsewhere, block.condition)
    ):
        return set()
    return {node for node in members if node.op in (Op.LOAD, Op.STORE)}


def _is_contiguous(access: Node, shape_of: Callable[[Node], Shape]) -> bool:
    kind, shape = access.detail.access, shape_of(access.operands[0])
    if kind.count == 1 or kind.ordering or kind.operation or shape.varies:
        return False
    is_reachable = kind.space in (Space.GLOBAL, Space.GENERIC) or (
        kind.space is Space.SHARED and not shape.wrap
    )
    return is_reachable and shape.stride == kind.count * accessed_type(access).bits // 8 <= MAX_STRIDE


def _sources(stored: Row, own: set[Node], shape_of: Callable[[Node], Shape]) -> set[Node] | None:
    """All that the values come from, if each comes in the same way from its own place in some loads."""
    found: set[Node] = set()
    pending, seen = [stored], {stored}
    while pending:
        row = pending.pop()
        first = row[0]
        if len(set(row)) == 1 and shape_of(first).is_uniform:
            continue
        if not own.issuperset(row) or not all(shape_of(node).varies for node in row):
            return None
        found.update(row)
        if first.op in (Op.LOAD, Op.ELEMENT):
            load = _place_in_whole(first)[0]
            is_in_order = all(_place_in_whole(node) == (load, index) for index, node in enumerate(row))
            if not (is_in_order and load.op is Op.LOAD and load.detail.access.count == len(row)):
                return None
            if not _is_contiguous(load, shape_of):
                return None
            found.add(load)
        elif first.op in PURE and first.op is not Op.INTRINSIC and all(_is_like(node, first) for node in row):
            fresh = set(zip(*(node.operands for node in row), strict=True)) - seen
            seen |= fresh
            pending += fresh
        else:
            return None
    return found


def _place_in_whole(node: Node) -> tuple[Node, int]:
    return (node.operands[0], node.detail) if node.op is Op.ELEMENT else (node, 0)


def _is_like(node: Node, other: Node) -> bool:
    return (node.op, node.type, node.detail) == (other.op, other.type, other.detail)
