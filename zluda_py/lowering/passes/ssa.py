"""Turns reads and writes of variables into pruned SSA form, by Cytron's method."""

from collections import defaultdict

from zluda_py.kernel_ir.graph import dominator_tree_walk, immediate_dominators, sort_blocks, substitute
from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op, Variable, constant


def construct_ssa(kernel: Kernel) -> None:
    sort_blocks(kernel)
    dominator = immediate_dominators(kernel.blocks)
    _place_phis(kernel, dominator)
    _rename(kernel, dominator)


def _frontiers(kernel: Kernel, dominator: dict[Block, Block]) -> dict[Block, list[Block]]:
    frontier: dict[Block, list[Block]] = {block: [] for block in kernel.blocks}
    for join in kernel.blocks:
        for block in join.predecessors:
            while block is not dominator[join] and frontier[block][-1:] != [join]:
                frontier[block].append(join)
                block = dominator[block]
    return frontier


def live_on_entry(kernel: Kernel, numbers: dict[Variable, int]) -> dict[Block, int]:
    """For each block, a set of variables as bits."""
    live, written = dict.fromkeys(kernel.blocks, 0), dict.fromkeys(kernel.blocks, 0)
    for block in kernel.blocks:
        for node in block.body:
            if node.op is Op.READ and node.detail in numbers:
                live[block] |= 1 << numbers[node.detail] & ~written[block]
            elif node.op is Op.WRITE and node.detail in numbers:
                written[block] |= 1 << numbers[node.detail]
    changed = True
    while changed:
        changed = False
        for block in reversed(kernel.blocks):
            for successor in block.successors:
                if added := live[successor] & ~written[block] & ~live[block]:
                    live[block] |= added
                    changed = True
    return live


def _place_phis(kernel: Kernel, dominator: dict[Block, Block]) -> None:
    writers: dict[Variable, list[Block]] = defaultdict(list)
    numbers: dict[Variable, int] = {}
    for block in kernel.blocks:
        for node in block.body:
            if node.op is Op.WRITE:
                writers[node.detail].append(block)
            elif node.op is Op.READ:
                numbers.setdefault(node.detail, len(numbers))

    frontier, live = _frontiers(kernel, dominator), live_on_entry(kernel, numbers)
    for variable, number in numbers.items():
        pending = writers[variable]
        placed: set[Block] = set()
        while pending:
            for join in frontier[pending.pop()]:
                if join not in placed and live[join] >> number & 1:
                    placed.add(join)
                    join.phis.append(Node(Op.PHI, variable.type, (), variable))
                    pending.append(join)


def _rename(kernel: Kernel, dominator: dict[Block, Block]) -> None:
    definitions: dict[Variable, list[Node]] = defaultdict(list)
    defined_in: dict[Block, list[Variable]] = {}
    incoming: dict[tuple[Block, Block], list[Node]] = {}
    replacements: dict[Node, Node] = {}

    def current(variable: Variable) -> Node:
        stack = definitions[variable]
        return stack[-1] if stack else constant(variable.type, 0)

    for block, entering in dominator_tree_walk(kernel.blocks, dominator):
        if not entering:
            for variable in defined_in.pop(block):
                definitions[variable].pop()
            continue
        defined_in[block] = []
        for node in (*block.phis, *block.body):
            if node.op is Op.READ:
                replacements[node] = current(node.detail)
            elif node.op in (Op.PHI, Op.WRITE):
                definitions[node.detail].append(node if node.op is Op.PHI else node.operands[0])
                defined_in[block].append(node.detail)
        block.body = [node for node in block.body if node.op not in (Op.READ, Op.WRITE)]
        for successor in block.successors:
            incoming[block, successor] = [current(phi.detail) for phi in successor.phis]

    for block in kernel.blocks:
        columns = zip(*(incoming[source, block] for source in block.predecessors), strict=True)
        for phi, operands in zip(block.phis, columns, strict=True):
            phi.operands, phi.detail = operands, None
    substitute(kernel, replacements)
