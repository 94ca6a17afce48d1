"""Folds constants and branches, merges equal expressions and straight runs of blocks, and drops dead code."""

from zluda_py.kernel_ir.folding import Folder
from zluda_py.kernel_ir.graph import (
    disconnect,
    dominator_tree_walk,
    immediate_dominators,
    sort_blocks,
    substitute,
)
from zluda_py.kernel_ir.nodes import PURE, Block, Kernel, Node, Op

_REMOVABLE = PURE | {Op.PHI, Op.SHUFFLE, Op.BALLOT, Op.CALL, Op.WARP_INTRINSIC}
_MAX_ROUNDS = 4


def simplify(kernel: Kernel) -> None:
    remove_dead_code(kernel)
    for _ in range(_MAX_ROUNDS):
        _remove_trivial_phis(kernel)
        _fold_expressions(kernel)
        if not _fold_branches(kernel):
            break
    _remove_trivial_phis(kernel)
    _merge_blocks(kernel)
    remove_dead_code(kernel)


def remove_dead_code(kernel: Kernel) -> None:
    pending = [node for node in kernel.nodes() if node.op not in _REMOVABLE and not _is_plain_load(node)]
    pending += [block.condition for block in kernel.blocks if block.condition is not None]
    live = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if operand not in live:
                live.add(operand)
                pending.append(operand)
    for block in kernel.blocks:
        block.phis = [phi for phi in block.phis if phi in live]
        block.body = [node for node in block.body if node in live]


def _is_plain_load(node: Node) -> bool:
    return node.op is Op.LOAD and node.detail.ordering is None


def _remove_trivial_phis(kernel: Kernel) -> None:
    replacements: dict[Node, Node] = {}

    def final(node: Node) -> Node:
        while node in replacements:
            node = replacements[node]
        return node

    count = -1
    while count != len(replacements):
        count = len(replacements)
        for block in kernel.blocks:
            for phi in block.phis:
                sources = set(map(final, phi.operands)) - {phi}
                if len(sources) == 1:
                    replacements[phi] = sources.pop()
            block.phis = [phi for phi in block.phis if phi not in replacements]
    if replacements:
        substitute(kernel, replacements)


def _fold_expressions(kernel: Kernel) -> None:
    folder = Folder()
    renamed: dict[Node, Node] = {}
    known_before: dict[Block, int] = {}
    for block, entering in dominator_tree_walk(kernel.blocks, immediate_dominators(kernel.blocks)):
        if not entering:
            while len(folder.known) > known_before[block]:
                folder.known.popitem()
            continue
        known_before[block] = len(folder.known)
        folder.body = []
        for node in block.body:
            node.operands = tuple([renamed.get(operand, operand) for operand in node.operands])
            if node.op in PURE:
                renamed[node] = folder.pure(node.op, node.type, node.operands, node.detail)
            else:
                folder.body.append(node)
        block.body = folder.body
        if block.condition is not None:
            block.condition = renamed.get(block.condition, block.condition)
    for block in kernel.blocks:
        for phi in block.phis:
            phi.operands = tuple([renamed.get(operand, operand) for operand in phi.operands])


def _fold_branches(kernel: Kernel) -> bool:
    folded = False
    for block in kernel.blocks:
        if block.condition is not None and block.condition.op is Op.CONSTANT:
            disconnect(block, block.successors[block.condition.detail])
            folded = True
    if folded:
        sort_blocks(kernel)
    return folded


def _merge_blocks(kernel: Kernel) -> None:
    for block in kernel.blocks:
        while len(block.successors) == 1 and len(block.successors[0].predecessors) == 1:
            following = block.successors[0]
            block.body += following.body
            _take_over_exits(block, following)
        for index, following in enumerate(block.successors):
            _bypass_if_empty(block, index, following)
    sort_blocks(kernel)


def _take_over_exits(block: Block, absorbed: Block) -> None:
    block.condition, block.successors = absorbed.condition, absorbed.successors
    absorbed.successors = []
    for successor in block.successors:
        successor.predecessors[successor.predecessors.index(absorbed)] = block


def _bypass_if_empty(block: Block, index: int, empty: Block) -> None:
    while len(empty.predecessors) == len(empty.successors) == 1 and not empty.body:
        target = empty.successors[0]
        if target in block.successors:
            return
        block.successors[index] = target
        target.predecessors[target.predecessors.index(empty)] = block
        empty.successors = []
        empty = target
