"""Puts a kernel's blocks in the order in which a warp prefers them.

A warp always runs the earliest block at which it has lanes. Every edge goes forward, except from each loop's
latch, and a loop's blocks lie together with the latch last. So lanes that part are together again wherever
their paths meet, and leave a loop together.
"""

from dataclasses import dataclass

from zluda_py.kernel_ir.graph import (
    add_latch,
    continuation,
    keep_elements_with_loads,
    reaching,
    reverse_postorder,
)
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
        keep_elements_with_loads(kernel)
        meetings = [block for block in kernel.blocks if any(map(_is_meeting, block.body))]
        self._tails = set(kernel.blocks) - reaching(meetings)  # from here on, no lane waits for another
        for block in list(kernel.blocks):
            self._split_at_stops(block, kernel.blocks)
        self._before_barrier = reaching([block for block in kernel.blocks if stop_of(block) is Op.BARRIER])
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
                block = continuation(block, blocks)
            block.body.append(node)
            if node.op in _STOPS:
                block = continuation(block, blocks)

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
            cycle = reaching([block], within=unplaced)
            unplaced -= cycle
            if len(cycle) == 1 and block not in block.successors:
                self._append(block, loop)
                continue
            inner = self.loop_headed_by[block] = Loop(len(self.order), 0, loop)
            latch = add_latch(block, cycle)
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
