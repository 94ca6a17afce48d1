"""Guesses at how addresses will behave. They choose between ways that are all right."""

from collections.abc import Mapping, Sequence

from zluda_py.kernel_ir.graph import users_of
from zluda_py.kernel_ir.nodes import PURE, Kernel, Node, Op, Space, signed_value

_THREAD_INDICES = (Op.THREAD_ID, Op.LANE_ID)


def block_steps(kernel: Kernel) -> dict[Node, int | None]:
    """How much greater a value is in the next block along x. Those that stay the same are left out."""
    steps: dict[Node, int | None] = {}
    for node in kernel.nodes():
        if node.op is Op.BLOCK_ID and node.detail == 0:
            steps[node] = 1
        elif not steps.keys().isdisjoint(node.operands):
            known = [step for each in node.operands if (step := steps.get(each, 0)) is not None]
            steps[node] = _step(node, known) if len(known) == len(node.operands) else None
    return steps


def _step(node: Node, operands: list[int]) -> int | None:
    last = node.operands[-1]
    match node.op:
        case Op.ADD | Op.OR | Op.ZEXT | Op.SEXT | Op.TRUNC:
            return sum(operands)
        case Op.PHI:
            return max(operands)
        case Op.MUL if last.op is Op.CONSTANT:
            return operands[0] * signed_value(last)
        case Op.SHL if last.op is Op.CONSTANT:
            return int(operands[0] << last.detail)
    return None


def likely_irregular(kernel: Kernel) -> set[Node]:
    """What comes from a thread's index by way of memory or a phi."""
    users = users_of(kernel)
    own = _reached(users, [node for node in kernel.nodes() if node.op in _THREAD_INDICES])
    return _reached(users, [node for node in own if node.op not in PURE])


def striding_over_grid(kernel: Kernel) -> set[Node]:
    """What comes from the grid's size by way of a phi, as the index of a grid-stride loop does."""
    users = users_of(kernel)
    sized = _reached(users, [node for node in kernel.nodes() if node.op is Op.GRID_SIZE])
    return _reached(users, [node for node in sized if node.op is Op.PHI], barred=(Op.LOAD,))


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
