"""Shuffles whose pattern is known, without the address and the trip through LDS of `ds_bpermute`.

DPP and `permlane` stay within rows of 16 lanes or swap two of them, and `ds_swizzle` within 32. So the two
warps of a wide wave never meet. No value passes through a third lane, which might not be running.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

from zluda_py.amdgpu_backend.magnitudes import origin
from zluda_py.amdgpu_backend.native import Native
from zluda_py.amdgpu_backend.targets import Feature, Processor
from zluda_py.kernel_ir.folding import Folder
from zluda_py.kernel_ir.graph import users_of
from zluda_py.kernel_ir.nodes import PURE, WARP_SIZE, Kernel, Node, Op, Type, constant
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import PRED, U32
from zluda_py.semantics.value import Value

Pattern = tuple[int, ...]  # the lane that each lane reads

_ROW = 16
_LANES = range(WARP_SIZE)
_DEEPEST = 12  # operations between the lane's number and the source's
_ROW_SHL, _ROW_SHR, _ROW_ROR, _ROW_MIRROR, _ROW_HALF_MIRROR = 0x100, 0x110, 0x120, 0x140, 0x141
_ROW_SHARE, _ROW_XMASK = 0x150, 0x160
_ALL_ROWS = _ALL_BANKS = 0xF
_FLOAT_STEPS = frozenset((Op.FADD, Op.FMUL, Op.FMIN, Op.FMAX))
_INTEGER_STEPS = frozenset((Op.ADD, Op.AND, Op.OR, Op.XOR, Op.UMIN, Op.UMAX, Op.SMIN, Op.SMAX))


class Shuffler:
    def __init__(self, kernel: Kernel, processor: Processor) -> None:
        self._reducing = _steps_of_reductions(kernel)
        self._processor = processor
        self._patterns: dict[Node, tuple[Node, ...] | None] = {}

    def replace(self, m: Machine, shuffle: Node) -> Value | None:
        value, lane = Value(m, shuffle.operands[0], U32), shuffle.operands[1]
        sources = self._on_each_lane(lane, _DEEPEST)
        if sources is None:
            return None
        return self._shuffle(value, tuple(node.detail for node in sources), shuffle in self._reducing)

    def _on_each_lane(self, node: Node, depth: int) -> tuple[Node, ...] | None:
        """Its constants, if it depends only on the lane."""
        if node.op is Op.CONSTANT:
            return (node,) * WARP_SIZE
        if node.op is Op.LANE_ID:
            return tuple(constant(Type.I32, lane) for lane in _LANES)
        if node not in self._patterns and node.op in PURE and node.operands and depth:
            self._patterns[node] = None
            columns = [self._on_each_lane(operand, depth - 1) for operand in node.operands]
            rows = zip(*filter(None, columns), strict=True) if all(columns) else ()
            folded = tuple(Folder().pure(node.op, node.type, row, node.detail) for row in rows)
            if folded and all(each.op is Op.CONSTANT for each in folded):
                self._patterns[node] = folded
        return self._patterns.get(node)

    def _shuffle(self, x: Value, pattern: Pattern, may_fold: bool) -> Value | None:
        has_permlane = self._processor.has(Feature.PERMLANE16)
        if pattern == tuple(_LANES) or x.known is not None:
            return x
        if (control := _whole_moves(has_permlane).get(pattern)) is not None:
            return _move(x, control, kept=None if may_fold else x)
        if len(set(pattern)) == 1 and not self._processor.pairs_warps:
            return _across("readlane.i32", x, x.like(pattern[0]))
        low, high = pattern[:_ROW], pattern[_ROW:]
        reads_one_row = len({source & _ROW for source in low}) == 1
        if has_permlane and reads_one_row and high == tuple(source ^ _ROW for source in low):
            return _permute_rows(x, low, crosses=low[0] >= _ROW)
        if (masks := _swizzle_masks(pattern)) is not None:
            return _across("ds.swizzle", x, x.like(masks))
        return _shift(x, pattern, has_permlane)


def _steps_of_reductions(kernel: Kernel) -> set[Node]:
    """The shuffles that only serve `x op shuffle(x)`. No others may be folded into their users.

    LLVM swaps the operands of an instruction with DPP as of any other. It also folds into `v_subrev_u32` and
    the shifts, where a card moves the wrong operand; and the last sum of integers can become a subtraction.
    """
    shuffles = [node for node in kernel.nodes() if node.op is Op.SHUFFLE]
    users = users_of(kernel) if shuffles else {}

    def final_users(node: Node) -> list[Node]:
        groups = (final_users(user) if user.op is Op.BITCAST else [user] for user in users[node])
        return [user for group in groups for user in group]

    def is_step(shuffle: Node, user: Node) -> bool:
        goes_on = user.op in _INTEGER_STEPS and any(each.op is Op.SHUFFLE for each in users[user])
        is_with_itself = set(map(origin, user.operands)) == {shuffle, origin(shuffle.operands[0])}
        return is_with_itself and (goes_on or user.op in _FLOAT_STEPS)

    return {each for each in shuffles if all(is_step(each, user) for user in final_users(each))}


def _across(name: str, *operands: Value) -> Value:
    m, types = operands[0].machine, tuple(operand.node.type.llvm for operand in operands)
    native = Native(f"llvm.amdgcn.{name}", "i32", types, crosses_lanes=True)
    return Value(m, native.apply(m, Type.I32, *(operand.node for operand in operands))[0], U32)


def _move(x: Value, control: int, kept: Value | None) -> Value:
    """Lanes without a source get `kept`. Without that, LLVM can fold the move into the value's user."""
    settings = map(x.like, (control, _ALL_ROWS, _ALL_BANKS))
    reads_zero = x.machine.constant(PRED, kept is None)
    return _across("update.dpp.i32", x.like(0) if kept is None else kept, x, *settings, reads_zero)


def _permute_rows(x: Value, sources: Pattern, crosses: bool) -> Value:
    selectors = sum(source % _ROW << 4 * lane for lane, source in enumerate(sources))
    no, yes = (x.machine.constant(PRED, truth) for truth in (False, True))
    name = "permlanex16.i32" if crosses else "permlane16.i32"
    return _across(name, x, x, x.like(selectors), x.like(selectors >> 32), no, yes)


@cache
def _whole_moves(has_permlane: bool) -> dict[Pattern, int]:
    """The controls of DPP that give every lane a source."""

    def controls() -> Iterator[tuple[int, list[int]]]:
        for quad in product(range(4), repeat=4):
            control = sum(source << 2 * lane for lane, source in enumerate(quad))
            yield control, [lane & 12 | quad[lane % 4] for lane in range(_ROW)]
        yield _ROW_MIRROR, [lane ^ 15 for lane in range(_ROW)]
        yield _ROW_HALF_MIRROR, [lane ^ 7 for lane in range(_ROW)]
        for n in range(1, _ROW):
            yield _ROW_ROR + n, [(lane - n) % _ROW for lane in range(_ROW)]
        for n in range(_ROW if has_permlane else 0):
            yield _ROW_SHARE + n, [n] * _ROW
            yield _ROW_XMASK + n, [lane ^ n for lane in range(_ROW)]

    return {(*row, *(source + _ROW for source in row)): control for control, row in controls()}


def _swizzle_masks(pattern: Pattern) -> int | None:
    """`ds_swizzle` keeps, flips or fixes each bit of the lane's number."""
    kept, flipped = pattern[0] ^ pattern[-1], pattern[0]
    return kept | flipped << 10 if all(pattern[lane] == lane & kept ^ flipped for lane in _LANES) else None


def _shift(x: Value, pattern: Pattern, has_permlane: bool) -> Value | None:
    """Up or down, in groups at whose end lanes keep their own value."""
    distances = {source - lane for lane, source in enumerate(pattern)} - {0}
    distance = distances.pop()
    if distances or abs(distance) >= _ROW:
        return None
    control = _ROW_SHL + distance if distance > 0 else _ROW_SHR - distance
    moving = {lane for lane in _LANES if pattern[lane] != lane}
    within_row = {lane for lane in _LANES if 0 <= lane % _ROW + distance < _ROW}
    if moving == within_row:
        return _move(x, control, kept=x)
    lane = x.machine.lane
    if moving < within_row:
        return x.like(sum(1 << each for each in moving)).bit(lane).select(_move(x, control, kept=x), x)
    if not has_permlane or len(moving) < WARP_SIZE - abs(distance):
        return None
    other_row = _permute_rows(x, tuple(each + distance for each in range(_ROW)), crosses=True)
    return _move(x, control, kept=(lane < _ROW if distance > 0 else lane >= _ROW).select(other_row, x))
