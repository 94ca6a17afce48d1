"""Calls the helpers for accesses that go lane by lane, and gives them each lane's pointer."""

from collections.abc import Callable
from functools import partial, reduce

from zluda_py.cpu_backend.helpers import ADDRESSES, call_helper, each_lane, lane_address, lane_slot
from zluda_py.cpu_backend.indices import indexed, scaled
from zluda_py.cpu_backend.rows import PointerOf
from zluda_py.cpu_backend.runs import does_not_wrap
from zluda_py.cpu_backend.vectors import ALL_LANES, Lanes, VectorBuilder, i32
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name

_MANY_LANES = 6  # a loop over more costs more than a whole warp, mostly by its unforeseeable end

Act = Callable[[VectorBuilder, Operand, Operand], None]  # has a lane's pointer and number
WholeWarp = Callable[[VectorBuilder, PointerOf], None]


def unrolled(act: Act) -> WholeWarp:
    def write(code: VectorBuilder, pointer_of: PointerOf) -> None:
        for lane in range(WARP_SIZE):
            act(code, pointer_of(lane), Operand("i64", str(lane)))

    return write


class ScatteredAddress:
    def __init__(
        self, code: VectorBuilder, address: Lanes, window: Operand | None, displacement: int
    ) -> None:
        self._code = code
        self._indexed = indexed(code, address) if address.shape.varies else None
        self._address = self._indexed.indices if self._indexed else address
        if window:
            self._start = code.offset(window, displacement)
        else:
            base = self._indexed.base if self._indexed else Operand("i64", "0")
            self._start = code.binary("add", base, displacement)

    def for_each_lane(
        self, name: str, mask: Operand, act: Act, whole_warp: WholeWarp | None, may_repeat: bool
    ) -> None:
        """`whole_warp` takes the place of `act` if all lanes run, or if idle ones `may_repeat` another's."""
        address, known = self._address, self._indexed

        def write_body(code: VectorBuilder, start: Operand, mask: Operand, *parts: Operand) -> None:
            own = address._replace(parts=parts)
            if whole_warp:
                conditions = [code.compare("eq", mask, ALL_LANES), *does_not_wrap(code, own)]
                is_patched = may_repeat and address.shape.varies
                is_whole = reduce(partial(code.binary, "and"), conditions)
                code.branch(is_whole, "whole", "count" if is_patched else "partial")
                if is_patched:
                    code.start_block("count")
                    running = code.call("i32", "llvm.ctpop.i32", mask)
                    code.branch(code.compare("uge", running, _MANY_LANES), "patch", "partial")
                    code.start_block("patch")
                    _repeat_in_idle_lanes(code, address.type, mask)
                    code.jump("whole")
                code.start_block("whole")
                whole_warp(code, partial(self._pointer_in_whole_warp, code, start, own))
                code.do("ret void")
                code.start_block("partial")
            with each_lane(code, mask) as lane:
                act(code, self._pointer(code, start, lane_address(code, own, lane)), lane)

        if known:
            self._code.store(address.parts[0], ADDRESSES)
        pattern = f"{known.extension} {known.scale}" if known else tuple(address.shape._replace(zeros=0))
        name = f"{name} at {self._start.type} + {address.type.llvm} {pattern}"
        call_helper(self._code, name, write_body, self._start, mask, *(() if known else address.parts))

    def _pointer_in_whole_warp(self, code: VectorBuilder, start: Operand, own: Lanes, lane: int) -> Operand:
        if self._indexed:
            return self._pointer(code, start, lane_address(code, own, Operand("i64", str(lane))))
        run, place = divmod(lane, own.shape.width)
        return self._pointer(code, start, code.binary("add", own.bases[run], place * own.shape.stride))

    def _pointer(self, code: VectorBuilder, start: Operand, own: Operand) -> Operand:
        distance = scaled(code, self._indexed, own) if self._indexed else own
        if start.type == "ptr":
            return code.offset(start, distance)
        return code.cast("inttoptr", code.binary("add", start, distance), "ptr")


def _repeat_in_idle_lanes(code: VectorBuilder, type: Type, mask: Operand) -> None:
    """A register at a time, since a helper must save each one that it uses."""
    lanes = code.isa.lanes * Type.I32.bits // type.bits
    first = code.load(type.llvm, lane_slot(code, ADDRESSES, type, code.first_lane(mask)))
    substitute = code.splat(first, lanes)
    bits = code.splat(code.cast("zext", mask, "i64") if type is Type.I64 else mask, lanes)
    for start in range(0, WARP_SIZE, lanes):
        place = lane_slot(code, ADDRESSES, type, i32(start))
        shifts = ", ".join(f"{type.llvm} {type.bits - 1 - lane}" for lane in range(start, start + lanes))
        runs = code.compare("slt", code.binary("shl", bits, Operand(bits.type, f"<{shifts}>")), 0)
        # Without the freeze LLVM makes a masked store, which AMD's processors are slow at.
        own = code.freeze(code.load(type_name(type, lanes), place))
        code.store(code.select(runs, own, substitute), place)
