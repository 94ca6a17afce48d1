"""Supplies the barrier that reductions over a block, and loops over tiles, often lack.

In `slots[warp] = part; barrier; total = sum(slots)`, repeated, a warp may overwrite its slot before another
has read it. NVIDIA's warps leave a barrier together and read long before any gets that far, so real programs
have this race and never lose it. Warps that take turns lose it every time. The same goes for
`tile[thread] = input[i]; barrier; use(tile)`, repeated.

A second barrier goes after such reads. Threads may meet at different barriers, so all then get one.
"""

from collections.abc import Callable, Iterator

from zluda_py.kernel_ir.nodes import PURE, WARP_SIZE, Block, Kernel, Node, Op, Space, Type

_SLOTS_SIZE = WARP_SIZE * 8  # a slot for each warp
_MAX_THREADS = 1024

Span = tuple[int, int]  # the least and the greatest value
Store = tuple[Span, bool]  # where it goes, and whether its value comes straight from global memory
Place = tuple[Block, int]  # before this index of the body
Ranks = dict[Block, int]  # in reverse postorder

_LEAVES = {Op.LANE_ID: WARP_SIZE - 1, Op.THREAD_ID: _MAX_THREADS - 1, Op.BLOCK_SIZE: _MAX_THREADS}
_RULES: dict[Op, Callable[[Span, Span], Span]] = {
    Op.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    Op.OR: lambda a, b: (max(a[0], b[0]), a[1] + b[1]),
    Op.XOR: lambda a, b: (0, a[1] + b[1]),
    Op.MUL: lambda a, b: (a[0] * b[0], a[1] * b[1]),
    Op.AND: lambda a, b: (0, min(a[1], b[1])),
    Op.SHL: lambda a, b: (a[0] << min(b[0], 64), a[1] << min(b[1], 64)),
    **dict.fromkeys((Op.LSHR, Op.ASHR), lambda a, b: (a[0] >> b[1], a[1] >> b[0])),
    Op.UDIV: lambda a, b: (a[0] // max(b[1], 1), a[1] // max(b[0], 1)),
    Op.UREM: lambda a, b: (0, min(a[1], b[1])),
}


def fence_reused_slots(kernel: Kernel) -> None:
    if not any(node.op is Op.BARRIER for node in kernel.nodes()):
        return
    spans = _spans(kernel)
    ranks = {block: rank for rank, block in enumerate(kernel.blocks)}
    before, after = (_Stores(kernel, spans, forward) for forward in (False, True))
    seconds = {
        barrier: _after_racing_reads(
            (block, index + 1), before.at(block, index), after.at(block, index + 1), spans, ranks
        )
        for block in kernel.blocks
        for index, barrier in enumerate(block.body)
        if barrier.op is Op.BARRIER
    }
    if any(seconds.values()):
        following = {seconds[barrier] or barrier for barrier in seconds}
        for block in kernel.blocks:
            block.body = list(_with_barriers(block, following))


def _with_barriers(block: Block, following: set[Node | Block]) -> Iterator[Node]:
    if block in following:
        yield Node(Op.BARRIER, Type.VOID)
    for node in block.body:
        yield node
        if node in following:
            yield Node(Op.BARRIER, Type.VOID)


def _after_racing_reads(
    start: Place, earlier: set[Store], later: set[Store], spans: dict[Node, Span], ranks: Ranks
) -> Node | Block | None:
    """The node or the start of a block that a second barrier must follow, if one is needed."""
    if not later:
        return None
    last = None
    refills = [span for span, is_fill in earlier & later if is_fill]
    for load, after in _first_reads(start, ranks):
        if read := spans.get(load.operands[0]):
            is_slots = read[1] - read[0] < _SLOTS_SIZE
            is_refilled = any(read[0] <= span[1] and span[0] <= read[1] for span in refills)
            if is_refilled or (is_slots and any(read[0] <= span[0] <= read[1] for span, _ in later)):
                last = after
    return last


def _is_from_global_memory(value: Node) -> bool:
    while value.op in PURE and len(value.operands) == 1:
        (value,) = value.operands
    return value.op is Op.LOAD and value.detail.space is Space.GLOBAL


def _first_reads(start: Place, ranks: Ranks) -> Iterator[tuple[Node, Node | Block]]:
    """The loads of shared memory before any store, each with a later place that all threads pass."""
    block, index = start
    while True:
        for node in block.body[index:]:
            if _ends_reading(node):
                return
            if _is_shared(node, Op.LOAD):
                yield node, node
        branches, after = _branches(block, ranks)
        nodes = [node for branch in branches for node in branch.body]
        if after is None or any(map(_ends_reading, nodes)):
            return
        block, index = after, 0
        yield from ((node, block) for node in nodes if _is_shared(node, Op.LOAD))


def _branches(block: Block, ranks: Ranks) -> tuple[list[Block], Block | None]:
    """The blocks up to where all paths from this one meet, if no loop, exit or other entry lies between."""
    passed, ahead = [block], set(block.successors)
    while ahead:
        first = min(ahead, key=ranks.__getitem__)
        if first in passed or not set(first.predecessors).issubset(passed):
            break
        if len(ahead) == 1:
            return passed[1:], first
        if not first.successors:
            break
        passed.append(first)
        ahead = ahead - {first} | set(first.successors)
    return [], None


class _Stores:
    """Finds the stores to shared memory between a place and the next barriers, or the previous ones."""

    def __init__(self, kernel: Kernel, spans: dict[Node, Span], forward: bool) -> None:
        self._spans, self._forward = spans, forward
        self._beyond: dict[Block, set[Store]] = {block: set() for block in kernel.blocks}
        own = {block: self._scan(block, 0 if forward else len(block.body)) for block in kernel.blocks}
        pending = kernel.blocks[:] if forward else kernel.blocks[::-1]
        while pending:
            block = pending.pop()
            stores, is_open = own[block]
            seen = stores | self._beyond[block] if is_open else stores
            for neighbour in block.predecessors if forward else block.successors:
                if not seen <= self._beyond[neighbour]:
                    self._beyond[neighbour] |= seen
                    pending.append(neighbour)

    def at(self, block: Block, index: int) -> set[Store]:
        stores, is_open = self._scan(block, index)
        return stores | self._beyond[block] if is_open else stores

    def _scan(self, block: Block, index: int) -> tuple[set[Store], bool]:
        """Those in the block itself, and whether the way to its end is free."""
        stores: set[Store] = set()
        for at in range(index, len(block.body)) if self._forward else reversed(range(index)):
            node = block.body[at]
            if node.op is Op.BARRIER:
                return stores, False
            if _is_shared(node, Op.STORE) and (span := self._spans.get(node.operands[0])):
                stores.add((span, _is_from_global_memory(node.operands[1])))
        return stores, True


def _ends_reading(node: Node) -> bool:
    return node.op in (Op.BARRIER, Op.WARP_SYNC, Op.ATOMIC) or _is_shared(node, Op.STORE)


def _is_shared(node: Node, op: Op) -> bool:
    return node.op is op and node.detail.space is Space.SHARED


def _spans(kernel: Kernel) -> dict[Node, Span]:
    """Of the values that depend only on the thread's index. They are guesses: overflow is not followed."""
    spans: dict[Node, Span] = {}
    for node in kernel.nodes():
        spans.update((each, (each.detail, each.detail)) for each in node.operands if each.op is Op.CONSTANT)
        if node.op in _LEAVES:
            spans[node] = 0, _LEAVES[node.op]
        elif node.op in _RULES and all(operand in spans for operand in node.operands):
            least, greatest = _RULES[node.op](spans[node.operands[0]], spans[node.operands[1]])
            spans[node] = least % (1 << node.type.bits), min(greatest, 1 << node.type.bits)
    return spans
