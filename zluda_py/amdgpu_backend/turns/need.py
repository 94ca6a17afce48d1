"""Finds the part of a kernel, if any, that threads with one program counter could get wrong or hang in."""

from collections.abc import Iterator
from typing import NamedTuple

from zluda_py.amdgpu_backend.turns.partings import Partings
from zluda_py.kernel_ir.graph import immediate_dominators, reaching, reverse_postorder
from zluda_py.kernel_ir.nodes import WARP_SIZE, Block, Kernel, Node, Op, Space
from zluda_py.lowering.passes.waiting import observes_others

_MEETINGS = {Op.WARP_SYNC, Op.SHUFFLE, Op.BALLOT, Op.CALL, Op.WARP_INTRINSIC}


class Need(NamedTuple):
    blocks: set[Block]  # where threads stop while others of their wave have work to do
    apart: set[Block]  # those that the wave may not run as one
    lasts: bool  # the warps may be at different barriers, and so stay out of step to the end
    frees_lanes: bool  # a lane may wait for another of its own warp


class Region(NamedTuple):
    """The wave enters it together, at `first`, and leaves it for the barrier at `end` or by exiting."""

    first: Block
    blocks: set[Block]
    end: Block | None
    frees_lanes: bool


def has(block: Block, op: Op) -> bool:
    return any(node.op is op for node in block.body)


def is_meeting(node: Node) -> bool:
    """Whether a warp's lanes must be together for it."""
    return node.op in _MEETINGS or (node.op in (Op.LOAD, Op.STORE) and node.detail.operation is not None)


def find_need(kernel: Kernel, pairs_warps: bool) -> Need | None:
    waits = {block for block in kernel.blocks if has(block, Op.PAUSE)}
    barriers = {block for block in kernel.blocks if has(block, Op.BARRIER)}
    if not (waits or (barriers and pairs_warps)):
        return None
    # Without a waiting loop, nothing orders a thread's last stores to global memory before others' loads.
    spaces = {Space.SHARED, Space.GENERIC} | ({Space.GLOBAL} if waits else set())
    writers = {block for block in kernel.blocks if any(_writes(node, spaces) for node in block.body)}
    busy = reaching(list(waits | barriers | writers))

    in_warp = Partings(kernel, busy, WARP_SIZE) if waits else None
    in_wave = Partings(kernel, busy, 2 * WARP_SIZE) if pairs_warps or not in_warp else in_warp
    lanes_wait = set(_waiting_for_own_warp(in_warp, waits, spaces)) if in_warp else set()
    warps_wait = set(_waiting_for_other_warp(in_wave, waits, spaces)) if pairs_warps else set()
    split = barriers & in_wave.apart
    if lanes_wait or warps_wait or (split and pairs_warps):
        return Need(lanes_wait | warps_wait | split, in_wave.apart, bool(split), bool(lanes_wait))
    return None


def _writes(node: Node, spaces: set[Space]) -> bool:
    return node.op in (Op.STORE, Op.ATOMIC) and node.detail.space in spaces


def _waiting_for_other_warp(partings: Partings, waits: set[Block], spaces: set[Space]) -> Iterator[Block]:
    """The waits that halt threads which took another way, and which have something to write."""
    for branch, zone in partings.zones.items():
        for wait in waits & zone:
            leading = reaching([wait], within=zone - {branch}) if wait is not branch else zone
            for way, other in (branch.successors, branch.successors[::-1]):
                if way in leading and any(
                    _writes(node, spaces) for node in _ahead(other, until_meeting=False)
                ):
                    yield wait


def _waiting_for_own_warp(partings: Partings, waits: set[Block], spaces: set[Space]) -> Iterator[Block]:
    """The loops that lanes leave one by one, to write what the others may be waiting for.

    Lanes that only read global memory usually wait for other blocks, so then it must be the same address.
    """
    for branch, zone in partings.zones.items():
        if branch in zone and waits & (loop := reaching([branch], within=zone)):
            polls = [node for block in loop for node in block.body if observes_others(node)]
            is_lock = any(poll.op is Op.ATOMIC or poll.detail.space is not Space.GLOBAL for poll in polls)
            addresses = {poll.operands[0] for poll in polls}
            ahead = (
                node for way in set(branch.successors) - loop for node in _ahead(way, until_meeting=True)
            )
            if any(_writes(node, spaces) and (is_lock or node.operands[0] in addresses) for node in ahead):
                yield from waits & loop


def _ahead(start: Block, until_meeting: bool) -> Iterator[Node]:
    """What a thread can do before it must itself wait."""
    pending, seen = [start], {start}
    while pending:
        block = pending.pop()
        for node in block.body:
            if node.op is Op.BARRIER or (until_meeting and is_meeting(node)):
                break
            yield node
        else:
            pending += set(block.successors) - seen
            seen.update(block.successors)


def enclose(kernel: Kernel, need: Need) -> tuple[Block, set[Block], Block | None]:
    """A small region around the need: the block before it, its blocks, and the barrier that it ends at."""
    dominator = immediate_dominators(kernel.blocks)
    ends = [] if need.lasts else [block for block in kernel.blocks if has(block, Op.BARRIER)]
    before = next(block for block in kernel.blocks if block in need.blocks)
    while True:
        before = dominator[before]
        if before in need.apart:
            continue
        for end in (*ends, None):
            inside = _up_to(end, before)
            entrants = {source for block in inside | {end} if block for source in block.predecessors}
            is_closed = before not in inside and entrants <= inside | {before}
            if is_closed and need.blocks <= inside:
                return before, inside, end


def _up_to(end: Block | None, before: Block) -> set[Block]:
    blocks = reverse_postorder(before, lambda block: (each for each in block.successors if each is not end))
    return {each for block in blocks for each in block.successors if each is not end}
