"""Gives a generic access its true space, where the origin of its address shows it."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Space, Type, constant
from zluda_py.lowering.passes.simplify import simplify

_ACCESSES = (Op.LOAD, Op.STORE, Op.ATOMIC)


class _Origin(Enum):
    """Besides these, a value's origin may be a Space: that window plus a plain value."""

    PLAIN = auto()  # owes nothing to a window, so as an address it is global
    MIXED = auto()


Origins = dict[Node, Space | _Origin]


def resolve_generic_addresses(kernel: Kernel) -> None:
    accesses = [
        node for node in kernel.nodes() if node.op in _ACCESSES and node.detail.space is Space.GENERIC
    ]
    has_local_window = any(node.op is Op.WINDOW and node.detail is Space.LOCAL for node in kernel.nodes())
    if not accesses and not has_local_window:
        return
    origins = _trace_origins(kernel, windows_in_memory=False)
    if any(origins.get(value, _Origin.PLAIN) is not _Origin.PLAIN for value in _stored_values(kernel)):
        origins = _trace_origins(kernel, windows_in_memory=True)
    offsets = _add_offsets(kernel, origins)
    for access in accesses:
        address = access.operands[0]
        origin = origins.get(address, _Origin.PLAIN)
        if isinstance(origin, Space):
            access.operands = (offsets[address], *access.operands[1:])
            access.detail = replace(access.detail, space=origin)
        elif origin is _Origin.PLAIN:
            access.detail = replace(access.detail, space=Space.GLOBAL)
    if has_local_window:
        _accept_generic_as_local(kernel, origins)
    if offsets:
        simplify(kernel)


def _accept_generic_as_local(kernel: Kernel, origins: Origins) -> None:
    """LLVM reads variadic arguments by `ld.local` at a generic address. Our window is not aligned."""
    for block in kernel.blocks:
        body: list[Node] = []
        for node in block.body:
            if node.op in _ACCESSES and node.detail.space is Space.LOCAL:
                node.operands = (_within_window(node.operands[0], origins, body), *node.operands[1:])
            body.append(node)
        block.body = body


def _within_window(address: Node, origins: Origins, body: list[Node]) -> Node:
    def add(op: Op, type: Type, *operands: Node, detail: Space | None = None) -> Node:
        body.append(Node(op, type, operands, detail))
        return body[-1]

    if origins.get(address, _Origin.PLAIN) is _Origin.PLAIN:
        return address
    if address.op is Op.ADD and address.operands[1].op is Op.CONSTANT:
        return add(Op.ADD, Type.I32, _within_window(address.operands[0], origins, body), address.operands[1])
    if address.op is not Op.TRUNC:
        return address
    # For an address that is local already, the difference wraps to a huge number.
    (whole,) = address.operands
    offset = add(Op.SUB, Type.I64, whole, add(Op.WINDOW, Type.I64, detail=Space.LOCAL))
    return add(Op.TRUNC, Type.I32, add(Op.UMIN, Type.I64, whole, offset))


def _stored_values(kernel: Kernel) -> Iterator[Node]:
    for node in kernel.nodes():
        if node.op in (Op.STORE, Op.ATOMIC):
            yield from node.operands[1:]


def _trace_origins(kernel: Kernel, windows_in_memory: bool) -> Origins:
    origins: Origins = {}
    changed = True
    while changed:
        changed = False
        for node in kernel.nodes():
            origin = _origin(node, origins, windows_in_memory)
            known = origins.setdefault(node, origin)
            # A first guess ignores back edges, so a later change can only be to the safe answer.
            if known is not origin and known is not _Origin.MIXED:
                origins[node] = _Origin.MIXED
                changed = True
            elif node.op is Op.PHI and any(_is_unvisited(operand, origins) for operand in node.operands):
                changed = True
    return origins


def _is_unvisited(node: Node, origins: Origins) -> bool:
    return node not in origins and node.op is not Op.CONSTANT


def _origin(node: Node, origins: Origins, windows_in_memory: bool) -> Space | _Origin:
    if node.op is Op.WINDOW:
        space: Space = node.detail
        return space
    if node.op in (Op.LOAD, Op.ATOMIC):
        may_hold_window = windows_in_memory and node.detail.space is not Space.ARGUMENTS
        return _Origin.MIXED if may_hold_window else _Origin.PLAIN
    if node.type is Type.I1:
        return _Origin.PLAIN
    inputs = node.operands[1:] if node.op is Op.SELECT else node.operands
    found = [origins.get(value, _Origin.PLAIN) for value in inputs if not _is_unvisited(value, origins)]
    traced = [origin for origin in found if origin is not _Origin.PLAIN]
    if not traced:
        return _Origin.PLAIN
    if node.op in (Op.PHI, Op.SELECT) and len(set(found)) == 1:
        return traced[0]
    if node.op is Op.ADD and len(traced) == 1:
        return traced[0]
    if node.op is Op.SUB and found[1] is _Origin.PLAIN:
        return found[0]
    if node.op is Op.SUB and found[0] is found[1] and isinstance(found[0], Space):
        return _Origin.PLAIN
    return _Origin.MIXED


def _add_offsets(kernel: Kernel, origins: Origins) -> dict[Node, Node]:
    """Beside each address in a window, computes its offset there in the same way."""
    offsets = {
        node: constant(Type.I32, 0) if node.op is Op.WINDOW else Node(node.op, Type.I32)
        for node, origin in origins.items()
        if isinstance(origin, Space)
    }
    for block in kernel.blocks:
        for phi in [phi for phi in block.phis if phi in offsets]:
            offsets[phi].operands = tuple(offsets[operand] for operand in phi.operands)
            block.phis.append(offsets[phi])
        body: list[Node] = []
        for node in block.body:
            body.append(node)
            if node in offsets and node.op is not Op.WINDOW:
                offsets[node].operands = tuple(_narrowed(operand, offsets, body) for operand in node.operands)
                body.append(offsets[node])
        block.body = body
    return offsets


def _narrowed(operand: Node, offsets: dict[Node, Node], body: list[Node]) -> Node:
    if operand in offsets:
        return offsets[operand]
    if operand.type is Type.I1:
        return operand
    body.append(Node(Op.TRUNC, Type.I32, (operand,)))
    return body[-1]
