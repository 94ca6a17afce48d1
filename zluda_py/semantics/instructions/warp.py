"""Exchanges between the lanes of a warp.

The lanes of a member mask are taken to arrive together, as they do when they run the same instruction.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.instructions import floating, integer
from zluda_py.semantics.instructions.bitwise import LOGIC, logic, lowest_one
from zluda_py.semantics.machine import Cell, Machine
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import PRED, S32, U32
from zluda_py.semantics.value import Value

_SHUFFLES = "up down bfly idx"


@instruction("shfl.sync.mode.type d{|p}, a, b, c, members", mode=_SHUFFLES, type="b32")
@instruction("shfl.mode.type d{|p}, a, b, c", mode=_SHUFFLES, type="b32")
def shuffle(m: Machine, mode: str, a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    lane, delta, segment = m.lane.view(S32), b & 31, (c >> 8) & 31
    first = lane & segment
    bound = first | (c & 31 & ~segment)
    source = {
        "up": lane - delta,
        "down": lane + delta,
        "bfly": lane ^ delta,
        "idx": first | (delta & ~segment),
    }[mode]
    if (
        mode in ("bfly", "idx") and c.known == 31
    ):  # the usual whole-warp case, which backends like to see plainly
        return m.shuffle(a, source), m.constant(PRED, 1)
    in_range = source >= bound if mode == "up" else source <= bound
    return m.shuffle(a, in_range.select(source, lane)), in_range


@instruction("vote.sync.ballot.b32 d, a:pred, members:b32")
@instruction("vote.ballot.b32 d, a:pred")
def ballot(m: Machine, a: Value, members: Value | int = -1) -> Value:
    return m.ballot(a) & members


@instruction("vote.sync.mode.type p, a, members:b32", mode="all any uni", type="pred")
@instruction("vote.mode.type p, a", mode="all any uni", type="pred")
def vote(m: Machine, mode: str, a: Value, members: Value | int = -1) -> Value:
    every, none = ballot(m, ~a, members).eq(0), ballot(m, a, members).eq(0)
    return {"all": every, "any": ~none, "uni": every | none}[mode]


@instruction("activemask.b32 d")
def active_mask(m: Machine) -> Value:
    return m.active_lanes


@instruction("bar.warp.sync members:b32")
def synchronize_warp(m: Machine) -> None:
    m.do(Op.WARP_SYNC)


@instruction("elect.sync d{|p}, members:b32")
def elect(m: Machine, members: Value) -> tuple[Value, Value]:
    leader = lowest_one(m.active_lanes & members)
    return leader, m.lane.eq(leader)


@contextmanager
def _until_none_left(m: Machine) -> Iterator[tuple[Value, Cell]]:
    """A loop that all running lanes stay in. Gives the lowest lane left, and the set, to shrink."""
    left = m.cell(m.active_lanes)
    with m.loop() as leave_if:
        yield lowest_one(left.get()), left
        leave_if(left.get().eq(0))


def _equals_lane(m: Machine, a: Value, lane: Value) -> Value:
    low, *high = (m.shuffle(word, lane).eq(word) for word in a.split(U32))
    return low & high[0] if high else low


@instruction("match.any.sync.type d, a, members:b32", type="b32 b64")
def match_any(m: Machine, a: Value, members: Value) -> Value:
    peers = m.cell(m.u32(0))
    with _until_none_left(m) as (leader, left):
        same = _equals_lane(m, a, leader)
        group = m.ballot(same)
        peers.set(same.select(group, peers.get()))
        left.set(left.get() & ~group)
    return peers.get() & members


@instruction("match.all.sync.type d{|p}, a, members:b32", type="b32 b64")
def match_all(m: Machine, a: Value, members: Value) -> tuple[Value, Value]:
    present = m.active_lanes & members
    same = vote(m, "all", _equals_lane(m, a, lowest_one(present)), members)
    return same.select(present, 0), same


def _reduce(m: Machine, combine: Callable[[Value, Value], Value], a: Value, members: Value) -> Value:
    total = m.cell(a)
    is_whole_warp = m.ballot(members.eq(-1)).eq(-1)
    with m.when(is_whole_warp):
        for distance in (16, 8, 4, 2, 1):
            total.set(combine(total.get(), m.shuffle(total.get(), m.lane ^ distance)))
    with m.when(~is_whole_warp), _until_none_left(m) as (lane, left):
        counts = members.bit(lane) & m.lane.ne(lane)
        total.set(counts.select(combine(total.get(), m.shuffle(a, lane)), total.get()))
        left.set(left.get() & (left.get() - 1))
    return total.get()


@instruction("redux.sync.op.type d, a, members:b32", op="add min max", type="u32 s32")
@instruction("redux.sync.op.type d, a, members:b32", op=" ".join(LOGIC), type="b32")
def reduce_integers(m: Machine, op: str, a: Value, members: Value) -> Value:
    def combine(a: Value, b: Value) -> Value:
        return a + b if op == "add" else logic(op, a, b) if op in LOGIC else integer.extreme(op, a, b)

    return _reduce(m, combine, a, members)


@instruction("redux.sync.op{.abs}{.NaN}.type d, a, members:b32", op="min max", type="f32")
def reduce_floats(m: Machine, op: str, abs: bool, NaN: bool, a: Value, members: Value) -> Value:
    return _reduce(
        m, lambda a, b: floating.extreme(m, op, a, b, NaN=NaN), a.apply(Op.FABS) if abs else a, members
    )
