"""Turns short branches at which lanes may part into selects.

Parting costs a mask, a jump that is hard to predict and a blend for each result: more than a few operations.
"""

from zluda_py.kernel_ir.graph import sort_blocks, substitute, users_of
from zluda_py.kernel_ir.nodes import PURE, Block, Kernel, Node, Op, Space, Type

_LONGEST_ARM = 12
_SLOW = {Op.UDIV, Op.SDIV, Op.UREM, Op.SREM, Op.FDIV, Op.SQRT, Op.INTRINSIC}
_CONVERSIONS = {Op.SITOFP, Op.UITOFP, Op.FPTOSI, Op.FPTOUI}
_OWN_TO_A_LANE = {Op.THREAD_ID, Op.LANE_ID, Op.ATOMIC}


def flatten_short_branches(kernel: Kernel) -> None:
    """Leaves blocks to be merged by `simplify`."""
    differing = _likely_to_differ(kernel)
    copies: dict[Node, Node] = {}
    flattened = [_flatten(block, copies) for block in reversed(kernel.blocks) if block.condition in differing]
    if any(flattened):
        substitute(kernel, copies)
        sort_blocks(kernel)


def _likely_to_differ(kernel: Kernel) -> set[Node]:
    """A guess is enough, since both forms are right."""
    users = users_of(kernel)
    pending = [
        node
        for node in kernel.nodes()
        if node.op in _OWN_TO_A_LANE or (node.op is Op.LOAD and node.detail.space is Space.LOCAL)
    ]
    found = set(pending)
    while pending:
        for user in users[pending.pop()]:
            if user not in found and user.op is not Op.BALLOT:
                found.add(user)
                pending.append(user)
    return found


def _flatten(block: Block, copies: dict[Node, Node]) -> bool:
    arms = [_arm(successor) for successor in block.successors]
    ends = [arm[-1] if arm else block for arm in arms]
    join, other = (
        arm[-1].successors[0] if arm else to for arm, to in zip(arms, block.successors, strict=True)
    )
    if join is not other or join is block or not join.phis:
        return False
    assert block.condition
    block.body += [node for arm in arms for each in arm for node in each.body]
    taken, skipped = map(join.predecessors.index, ends)
    for phi in join.phis:
        values = list(phi.operands)
        if values[taken] is not values[skipped]:
            values[taken] = Node(Op.SELECT, phi.type, (block.condition, values[taken], values[skipped]))
            block.body.append(values[taken])
        del values[skipped]
        phi.operands = tuple(values)
    join.predecessors[taken] = block
    del join.predecessors[skipped]
    block.condition, block.successors = None, [join]
    if len(join.predecessors) == 1:  # an enclosing branch may take this block as part of an arm
        copies |= {phi: phi.operands[0] for phi in join.phis}
        join.phis = []
    return True


def _arm(block: Block) -> list[Block]:
    """The straight, cheap blocks from this one on."""
    arm: list[Block] = []
    length = 0
    while len(block.predecessors) == len(block.successors) == 1 and all(map(_is_cheap, block.body)):
        length += sum(node.op is not Op.BITCAST for node in block.body)
        if length > _LONGEST_ARM:
            break
        arm.append(block)
        block = block.successors[0]
    return arm


def _is_cheap(node: Node) -> bool:
    if node.op in _CONVERSIONS:
        return Type.I64 not in (node.type, node.operands[0].type)
    return node.op in PURE and node.op not in _SLOW
