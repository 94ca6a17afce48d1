"""Puts a kernel's blocks in the order in which a warp prefers them.

A warp always runs the earliest block at which it has lanes. Every edge goes forward, except from each loop's
latch, and a loop's blocks lie together with the latch last. So lanes that part are together again wherever
their paths meet, and leave a loop together.
"""

from collections import defaultdict
from dataclasses import dataclass

from zluda_py.kernel_ir.graph import connect, reverse_postorder
from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op

_STOPS = (Op.BARRIER, Op.PAUSE, Op.WARP_SYNC)
_MEETINGS = (Op.BARRIER, Op.WARP_SYNC, Op.SHUFFLE, Op.BALLOT, Op.CALL)


@dataclass(slots=True, eq=False)
class Loop:
    """A range of the order. An irreducible loop has other entries besides its first block."""

    first: int
    last: int
    parent: "Loop | None"

    def __contains__(self, rank: int) -> bool:
        return self.first <= rank <= self.last


def stop_of(block: Block) -> Op | None:
    """The operation at which lanes may stop, if the block ends in one."""
    return block.body[-1].op if block.body and block.body[-1].op in _STOPS else None


def _is_meeting(node: Node) -> bool:
    return node.op in _MEETINGS or (node.op is Op.LOAD and node.detail.access.operation is not None)


def is_exit(block: Block) -> bool:
    """Lanes that go to such a block need not wait there."""
    return not block.body and not block.successors


class Flow:
    def __init__(self, kernel: Kernel) -> None:
        self.pauses = any(node.op is Op.PAUSE for node in kernel.nodes())
        _keep_elements_with_loads(kernel)
        meetings = [block for block in kernel.blocks if any(map(_is_meeting, block.body))]
        self._tails = set(kernel.blocks) - _reaching(meetings)  # from here on, no lane waits for another
        for block in list(kernel.blocks):
            self._split_at_stops(block, kernel.blocks)
        self._before_barrier = _reaching([block for block in kernel.blocks if stop_of(block) is Op.BARRIER])
        self.order: list[Block] = []
        self.innermost_loop: dict[Block, Loop | None] = {}
        self.loop_headed_by: dict[Block, Loop] = {}
        self._place(kernel.blocks[0], set(kernel.blocks), None)
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        kernel.blocks = self.order

    def _split_at_stops(self, block: Block, blocks: list[Block]) -> None:
        """A stop ends its block. A WARP_SYNC may have to be tried again, so it also starts one."""
        nodes, block.body = block.body, []
        for node in nodes:
            if node.op is Op.WARP_SYNC:
                if not self.pauses:
                    continue
                block = _continuation(block, blocks)
            block.body.append(node)
            if node.op in _STOPS:
                block = _continuation(block, blocks)

    def _place(self, header: Block, members: set[Block], loop: Loop | None) -> None:
        """Orders the cycles of a region by Kosaraju's method, and each of those as a region in turn."""

        def successors(block: Block) -> list[Block]:
            # Lanes with no barrier ahead go first, so that they have exited when the others reach one.
            inside = [successor for successor in block.successors if successor in members]
            return sorted(inside, key=lambda successor: successor not in self._before_barrier)

        order = reverse_postorder(header, successors)
        unplaced = members - {header}
        self._append(header, loop)
        for block in order:
            if block not in unplaced:
                continue
            cycle = _reaching([block], within=unplaced)
            unplaced -= cycle
            if len(cycle) == 1 and block not in block.successors:
                self._append(block, loop)
                continue
            inner = self.loop_headed_by[block] = Loop(len(self.order), 0, loop)
            latch = _add_latch(block, cycle)
            tails = self._private_tails(cycle) & unplaced
            unplaced -= tails
            self._place(block, cycle | tails, inner)
            inner.last = len(self.order)
            self._append(latch, inner)

    def _private_tails(self, cycle: set[Block]) -> set[Block]:
        """The ways out of a loop with barriers that lead straight to an exit, as a failed assertion does.

        Placed inside the loop, they leave no lanes waiting at its barriers.
        """
        tails: set[Block] = set()
        if any(stop_of(block) is Op.BARRIER for block in cycle):
            for start in {successor for block in cycle for successor in block.successors} & self._tails:
                tail = {
                    block for block in reverse_postorder(start, lambda b: b.successors) if not is_exit(block)
                }
                sources = {source for block in tail for source in block.predecessors}
                if tail <= self._tails and sources <= cycle | tail:
                    tails |= tail
        return tails

    def _append(self, block: Block, loop: Loop | None) -> None:
        self.order.append(block)
        self.innermost_loop[block] = loop


def _keep_elements_with_loads(kernel: Kernel) -> None:
    """So that a load or call that gives several values never outlives its block."""
    elements = defaultdict(list)
    for node in kernel.nodes():
        if node.op is Op.ELEMENT:
            elements[node.operands[0]].append(node)
    if elements:
        for block in kernel.blocks:
            others = [node for node in block.body if node.op is not Op.ELEMENT]
            block.body = [each for node in others for each in (node, *elements.get(node, ()))]


def _continuation(block: Block, blocks: list[Block]) -> Block:
    following = Block(condition=block.condition, successors=block.successors)
    for successor in following.successors:
        successor.predecessors[successor.predecessors.index(block)] = following
    block.condition, block.successors = None, []
    connect(block, following)
    blocks.append(following)
    return following


def _reaching(targets: list[Block], within: set[Block] | None = None) -> set[Block]:
    found = set(targets)
    while targets:
        for source in targets.pop().predecessors:
            if source not in found and (within is None or source in within):
                found.add(source)
                targets.append(source)
    return found


def _add_latch(header: Block, cycle: set[Block]) -> Block:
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
