"""Reshapes a kernel so that its products can go to the matrix unit."""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby

from zluda_py.amdgpu_backend.matrix_machine import is_matrix_instruction, is_product
from zluda_py.amdgpu_backend.native import Native
from zluda_py.kernel_ir.graph import connect, sort_blocks
from zluda_py.kernel_ir.nodes import PURE, Block, Kernel, Node, Op, Type, constant
from zluda_py.semantics.fragments import dimensions

_BALLOT = Native("llvm.amdgcn.ballot.i64", "i64", ("i1",), crosses_lanes=True)
_MAY_BE_COPIED = PURE | {Op.LOAD, Op.STORE, Op.CALL, Op.SHUFFLE}


def split_edges(kernel: Kernel) -> None:
    """Makes room for converting a phi's operand only where it is taken, and so outside a loop that ends."""
    for source in kernel.blocks:
        for index, target in enumerate(source.successors):
            if source.condition is not None and target.phis:
                edge = source.successors[index] = Block(successors=[target], predecessors=[source])
                target.predecessors[target.predecessors.index(source)] = edge
    sort_blocks(kernel)


def guard_products(kernel: Kernel, blocks: list[Block]) -> list[Block]:
    """MFMA writes all 64 lanes even if a warp is elsewhere or missing, so such blocks must ask first.

    Each stretch of matrix instructions gets a copy, for when both warps are there. Gives those copies.
    """
    copies = []
    for block in blocks:
        stretches = []
        for _, group in groupby(block.body, lambda node: node.op in _MAY_BE_COPIED):
            if any(map(is_product, nodes := list(group))):
                stretches.append(next(node for node in nodes if is_matrix_instruction(node)))
                stretches.append(next(node for node in reversed(nodes) if is_matrix_instruction(node)))
        while stretches:
            end, start = block.body.index(stretches.pop()) + 1, block.body.index(stretches.pop())
            copies.append(_guard(block, start, end))
    sort_blocks(kernel)
    return copies


def _guard(block: Block, start: int, end: int) -> Block:
    """The old nodes become the phis after the two copies, so that their users need no change."""
    inside = set(block.body[start:end])
    parts = [node for node in block.body[end:] if node.op is Op.ELEMENT and node.operands[0] in inside]
    stretch = block.body[start:end] + parts
    rest = Block([], [node for node in block.body[end:] if node not in parts], block.condition)
    rest.successors, block.successors = block.successors, []
    for successor in rest.successors:
        successor.predecessors[successor.predecessors.index(block)] = rest
    running = Node(Op.WARP_INTRINSIC, Type.I64, (constant(Type.I1, 1),), _BALLOT)
    block.condition = Node(Op.ICMP, Type.I1, (running, constant(Type.I64, -1)), "eq")
    block.body = [*block.body[:start], running, block.condition]
    versions = [_copied(stretch), _copied(stretch)]
    for version in versions:
        connect(block, branch := Block(body=list(version.values())))
        connect(branch, rest)
    for node in stretch:
        if node.type is not Type.VOID:
            node.op, node.operands, node.detail = Op.PHI, tuple(each[node] for each in versions), None
            rest.phis.append(node)
    return block.successors[0]


def _copied(nodes: list[Node]) -> dict[Node, Node]:
    copies: dict[Node, Node] = {}
    for node in nodes:
        operands = tuple(copies.get(operand, operand) for operand in node.operands)
        copies[node] = Node(node.op, node.type, operands, node.detail)
    return copies


def pair_products(block: Block) -> list[tuple[Node, ...]]:
    """Gives its products, those of 8 columns in pairs where they share their A.

    The first of a pair moves down to the second, with the arithmetic that uses it.
    """
    keys = {node: _pairing_key(node) for node in block.body if is_product(node)}
    to_come = Counter(keys.values())
    firsts: dict[Hashable, Node] = {}
    held: dict[Node, None] = {}
    body: list[Node] = []
    partners: dict[Node, Node] = {}

    def release(*nodes: Node) -> None:
        for node in nodes:
            if node in held:
                del held[node]
                release(*node.operands)
                body.append(node)

    for node in block.body:
        if node.op in PURE and any(operand in held for operand in node.operands):
            held[node] = None
            continue
        if node in keys:
            to_come[keys[node]] -= 1
            first = firsts.pop(keys[node], None)
            if first not in held and to_come[keys[node]]:
                firsts[keys[node]], held[node] = node, None
                continue
        release(*node.operands)
        if node in keys and first is not None and first in held:
            release(first)
            partners[node] = first
        body.append(node)
        if node in keys:
            for waiting in [each for each in held if each.op in PURE]:
                if not any(operand in held for operand in waiting.operands):
                    release(waiting)
    release(*held)
    block.body = body
    paired = set(partners.values())
    lasts = (node for node in body if node in keys and node not in paired)
    return [(partners[node], node) if node in partners else (node,) for node in lasts]


def _pairing_key(node: Node) -> Hashable:
    m, n, _ = dimensions(node.detail.shape)
    return (node.detail, node.operands[: node.detail.word_count("a")]) if m <= 16 and n == 8 else node
