"""Orders, dominators and edits of the control-flow graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op


def reverse_postorder(entry: Block, successors: Callable[[Block], Iterable[Block]]) -> list[Block]:
    order: list[Block] = []
    seen = {entry}
    stack = [(entry, iter(successors(entry)))]
    while stack:
        block, remaining = stack[-1]
        following = next((candidate for candidate in remaining if candidate not in seen), None)
        if following is None:
            order.append(block)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(successors(following))))
    return order[::-1]


def immediate_dominators(
    order: list[Block], predecessors: Callable[[Block], Iterable[Block]] = lambda block: block.predecessors
) -> dict[Block, Block]:
    """By Cooper, Harvey and Kennedy's iteration over a reverse postorder. The entry dominates itself."""
    rank = {block: index for index, block in enumerate(order)}
    dominator = {order[0]: order[0]}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            common, *others = (source for source in predecessors(block) if source in dominator)
            for other in others:
                while other is not common:
                    if rank[other] > rank[common]:
                        other = dominator[other]
                    else:
                        common = dominator[common]
            if dominator.get(block) is not common:
                dominator[block] = common
                changed = True
    return dominator


def dominator_tree_walk(order: list[Block], dominator: dict[Block, Block]) -> Iterable[tuple[Block, bool]]:
    """Gives each block twice: with True before the blocks that it dominates, and with False after them."""
    children: dict[Block, list[Block]] = {block: [] for block in order}
    for block in reversed(order[1:]):
        children[dominator[block]].append(block)
    stack = [(order[0], True)]
    while stack:
        block, entering = stack.pop()
        yield block, entering
        if entering:
            stack.append((block, False))
            stack.extend((child, True) for child in children[block])


def loops(kernel: Kernel) -> Iterable[tuple[Block, set[Block]]]:
    """For each edge that goes back in the kernel's order: its source, and the blocks of its loop."""
    rank = {block: index for index, block in enumerate(kernel.blocks)}
    for latch in kernel.blocks:
        for header in latch.successors:
            if rank[header] <= rank[latch]:
                yield latch, _loop_blocks(header, latch)


def _loop_blocks(header: Block, latch: Block) -> set[Block]:
    blocks = {header}
    pending = [latch]
    while pending:
        block = pending.pop()
        if block not in blocks:
            blocks.add(block)
            pending += block.predecessors
    return blocks


def users_of(kernel: Kernel) -> dict[Node, list[Node]]:
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in kernel.nodes():
        for operand in node.operands:
            users[operand].append(node)
    return users


def connect(source: Block, target: Block) -> None:
    source.successors.append(target)
    target.predecessors.append(source)


def disconnect(source: Block, target: Block) -> None:
    index = target.predecessors.index(source)
    del target.predecessors[index]
    for phi in target.phis:
        phi.operands = phi.operands[:index] + phi.operands[index + 1 :]
    source.successors.remove(target)
    source.condition = None


def sort_blocks(kernel: Kernel) -> None:
    """Puts the blocks in reverse postorder, and drops those that cannot be reached."""
    order = reverse_postorder(kernel.blocks[0], lambda block: block.successors)
    reachable = set(order)
    for block in order:
        for source in [source for source in block.predecessors if source not in reachable]:
            disconnect(source, block)
    kernel.blocks = order


def substitute(kernel: Kernel, replacements: dict[Node, Node]) -> None:
    """Redirects every use. A replacement may itself have been replaced."""

    def final(node: Node) -> Node:
        while node in replacements:
            node = replacements[node]
        return node

    for block in kernel.blocks:
        for node in (*block.phis, *block.body):
            node.operands = tuple(map(final, node.operands))
        if block.condition is not None:
            block.condition = final(block.condition)


def keep_elements_with_loads(kernel: Kernel) -> None:
    """So that a load or call that gives several values never outlives its block."""
    elements = defaultdict(list)
    for node in kernel.nodes():
        if node.op is Op.ELEMENT:
            elements[node.operands[0]].append(node)
    if elements:
        for block in kernel.blocks:
            others = [node for node in block.body if node.op is not Op.ELEMENT]
            block.body = [each for node in others for each in (node, *elements.get(node, ()))]


def continuation(block: Block, blocks: list[Block]) -> Block:
    """A new block after this one, which takes over its exits and joins `blocks`."""
    following = Block(condition=block.condition, successors=block.successors)
    for successor in following.successors:
        successor.predecessors[successor.predecessors.index(block)] = following
    block.condition, block.successors = None, []
    connect(block, following)
    blocks.append(following)
    return following


def reaching(targets: list[Block], within: set[Block] | None = None) -> set[Block]:
    found = set(targets)
    while targets:
        for source in targets.pop().predecessors:
            if source not in found and (within is None or source in within):
                found.add(source)
                targets.append(source)
    return found


def add_latch(header: Block, cycle: set[Block]) -> Block:
    """A new block through which all the edges from those blocks to the header go."""
    is_back = [source in cycle for source in header.predecessors]
    latch = Block(predecessors=[source for source in header.predecessors if source in cycle])
    for source in latch.predecessors:
        source.successors[source.successors.index(header)] = latch
    for phi in header.phis:
        carried = tuple(value for value, back in zip(phi.operands, is_back, strict=True) if back)
        if len(set(carried)) > 1:
            latch.phis.append(Node(Op.PHI, phi.type, carried))
            carried = (latch.phis[-1],)
        entering = (value for value, back in zip(phi.operands, is_back, strict=True) if not back)
        phi.operands = (*entering, carried[0])
    header.predecessors = [source for source in header.predecessors if source not in cycle]
    connect(latch, header)
    return latch
