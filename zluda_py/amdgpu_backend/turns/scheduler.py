"""Rewrites a region of a kernel so that each thread keeps its own place in it.

The region is cut into segments, at its barriers and around the loops that hold a barrier or a wait. The wave
sweeps over the segments, again and again. A thread runs the segment at its place unless a lane of its warp is
at an earlier one, so a warp's lanes meet where their paths join, and the other warp holds nobody back.
"""

from dataclasses import dataclass, field

from zluda_py.amdgpu_backend.native import Native
from zluda_py.amdgpu_backend.turns.need import Region, has, is_meeting
from zluda_py.amdgpu_backend.turns.nesting import Loop, flattened, nested
from zluda_py.amdgpu_backend.turns.variables import Slots, leave_ssa
from zluda_py.kernel_ir.nodes import INTEGER_OF_WIDTH, Block, Kernel, Op
from zluda_py.semantics.machine import Cell, Machine
from zluda_py.semantics.types import PRED, U32, integer
from zluda_py.semantics.value import Value

# A place is a segment's number, plus _BLOCKED at the barrier before it; or one of the last two.
_BLOCKED = 1 << 20
_THROUGH, _EXITED = 2 * _BLOCKED, 2 * _BLOCKED + 1


@dataclass(slots=True, eq=False)
class _Segment:
    """Blocks that threads enter only at the head."""

    number: int
    head: Block
    loop: Loop | None  # the innermost of those that are cut
    blocks: list[Block] = field(default_factory=list)
    own_latches: set[Block] = field(default_factory=set)  # their edges to the head stay as they are
    repeats: list["_Segment"] = field(default_factory=list)  # the first segments of the loops that end here
    guard: Block = field(default_factory=Block)


def _is_barrier(block: Block) -> bool:
    return has(block, Op.BARRIER)


def _waits(loop: Loop) -> bool:
    return any(has(block, Op.PAUSE) for block in loop.blocks)


def _meets(block: Block) -> bool:
    return any(map(is_meeting, block.body))


class Scheduler:
    """Each of the region's barriers must have a block to itself."""

    def __init__(self, kernel: Kernel, region: Region, wave_size: int) -> None:
        self._kernel = kernel
        self._region = region
        self._wave_size = wave_size
        self._segments: list[_Segment] = []
        self._segment_of: dict[Block, _Segment] = {}
        self._m = Machine()
        self._place = Cell(self._m, U32)
        self._is_ahead = Cell(self._m, PRED)  # it has left a waiting loop before other lanes of its warp

    def rewrite(self) -> None:
        """Leaves the kernel with variables in place of phis."""
        region, m = self._region, self._m
        leave_ssa(self._kernel, region.blocks)
        self._cut(nested(region.first, region.blocks), None)
        ends = [region.end] if region.end else []
        self._slots = Slots(self._kernel, region.blocks, [*(each.head for each in self._segments), *ends])
        self._resumed = {block.successors[0] for block in region.blocks if _is_barrier(block)}

        (before,) = region.first.predecessors
        self._divert(before, region.first, self._segments[0].guard)
        joins = [Block() for _ in self._segments]
        for segment, join in zip(self._segments, joins, strict=True):
            self._divert_exits(segment, join)
        for segment, join in zip(self._segments, joins, strict=True):
            self._run(segment, join)
        m.builder.branch(self._anywhere(self._place.get() < _THROUGH).node, self._segments[0].guard)
        if region.end:
            with m.when(self._place.get().eq(_THROUGH)):
                self._enter(region.end)

    # Cutting

    def _cut(self, parts: list[Block | Loop], loop: Loop | None) -> None:
        for part in parts:
            if isinstance(part, Block):
                self._add(part, [part], loop)
            elif part.is_reducible and not _waits(part) and not any(map(_is_barrier, part.blocks)):
                self._add(part.header, list(flattened(part.parts)), loop)
            else:
                self._cut(part.parts, part)
                self._segments[-1].repeats.append(self._segment_of[part.header])

    def _add(self, head: Block, blocks: list[Block], loop: Loop | None) -> None:
        inside = set() if loop and head is loop.header else set(blocks)
        sources = [source for source in head.predecessors if source not in inside]
        segment, *others = {self._segment_of.get(source) for source in sources}
        if segment is None or others or segment.loop is not loop or self._parts(segment, sources, blocks):
            segment = _Segment(len(self._segments), head, loop, own_latches=inside)
            self._segments.append(segment)
        segment.blocks += blocks
        self._segment_of |= dict.fromkeys(blocks, segment)

    def _parts(self, segment: _Segment, sources: list[Block], blocks: list[Block]) -> bool:
        """Whether threads may have to stop on their way to these blocks."""
        is_first_meeting = any(map(_meets, blocks)) and not any(map(_meets, segment.blocks))
        return any(map(_is_barrier, sources)) or (self._region.frees_lanes and is_first_meeting)

    # The ways out of segments

    def _divert_exits(self, segment: _Segment, join: Block) -> None:
        for block in segment.blocks:
            for target in list(block.successors):
                is_head = target is self._region.end or target is self._segment_of[target].head
                if is_head and not (target is segment.head and block in segment.own_latches):
                    self._divert(block, target, join)
            if not block.successors:
                self._m.builder.start(block)
                self._place.set(_EXITED)
                self._m.builder.jump(join)
            elif _is_barrier(block):
                block.body = [node for node in block.body if node.op is not Op.BARRIER]

    def _divert(self, source: Block, target: Block, join: Block) -> None:
        """Has the threads on this edge note their place, and go to `join`."""
        detour = Block(predecessors=[source])
        source.successors[source.successors.index(target)] = detour
        target.predecessors.remove(source)
        self._m.builder.start(detour)
        self._slots.save(self._m.builder, target)
        if target is self._region.end:
            self._place.set(_THROUGH)
        else:
            self._place.set(self._segment_of[target].number + _BLOCKED * (target in self._resumed))
        loop = self._segment_of[source].loop if source in self._segment_of else None
        if self._region.frees_lanes and loop and target not in loop.blocks and _waits(loop):
            self._is_ahead.set(1)
        self._m.builder.jump(join)

    # The sweep

    def _run(self, segment: _Segment, join: Block) -> None:
        m, place = self._m, self._place
        if segment.number:
            m.builder.fall_into(segment.guard)
        else:
            m.builder.start(segment.guard)
        if segment.head in self._resumed:
            self._release(place.get().eq(segment.number + _BLOCKED))
        may_run = m.ballot(place.get() < segment.number).eq(0) if segment.number else m.constant(PRED, 1)
        is_here = place.get().eq(segment.number)
        if self._region.frees_lanes:
            self._is_ahead.set(self._is_ahead.get() & ~(may_run & is_here))
            if not any(map(_meets, segment.blocks)):
                may_run |= self._is_ahead.get()
        m.builder.branch((~(may_run & is_here)).node, join)
        self._enter(segment.head)
        m.builder.start(join)
        for first in segment.repeats:  # a short cut, for when nobody is anywhere else
            is_again = place.get().eq(first.number)
            is_elsewhere = ~is_again & (place.get() < _THROUGH)
            m.builder.branch((self._anywhere(is_again) & ~self._anywhere(is_elsewhere)).node, first.guard)

    def _enter(self, head: Block) -> None:
        self._slots.restore(self._m.builder, head)
        self._m.builder.jump(head)

    def _release(self, is_blocked: Value) -> None:
        """Passes the hardware's barrier once no thread of the wave can do anything else."""
        m, place = self._m, self._place
        with m.when(self._anywhere(is_blocked) & ~self._anywhere(place.get() < _BLOCKED)):
            m.do(Op.BARRIER)
            place.set(place.get() & ~_BLOCKED)

    def _anywhere(self, predicate: Value) -> Value:
        """In the wave."""
        type = INTEGER_OF_WIDTH[self._wave_size]
        ballot = Native(f"llvm.amdgcn.ballot.{type.llvm}", type.llvm, ("i1",), crosses_lanes=True)
        (lanes,) = ballot.apply(self._m, type, predicate.node)
        return Value(self._m, lanes, integer(self._wave_size)).ne(0)
