"""Marks the loops in which a thread may be waiting for another."""

from collections import defaultdict

from zluda_py.kernel_ir.graph import loops
from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op, Space, Type


def pause_in_waiting_loops(kernel: Kernel) -> None:
    if not any(map(_observes_others, kernel.nodes())):
        return
    for latch in {latch for latch, loop in loops(kernel) if _may_wait(loop)}:
        latch.body.append(Node(Op.PAUSE, Type.VOID))


def _observes_others(node: Node) -> bool:
    return node.op is Op.ATOMIC or (node.op is Op.LOAD and node.detail.ordering is not None)


def _may_wait(loop: set[Block]) -> bool:
    """Whether what the loop sees of other threads can reach one of its branches."""
    users: dict[Node, list[Node]] = defaultdict(list)
    nodes = [node for block in loop for node in (*block.phis, *block.body)]
    for node in nodes:
        for operand in node.operands:
            users[operand].append(node)
    conditions = {block.condition for block in loop}
    pending = list(filter(_observes_others, nodes))
    while pending:
        node = pending.pop()
        # Unoptimised code keeps its variables in local memory, where we lose sight of them.
        if node in conditions or (node.op is Op.STORE and node.detail.space in (Space.LOCAL, Space.GENERIC)):
            return True
        pending += users.pop(node, ())
    return False
