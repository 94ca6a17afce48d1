"""Writes the operations between the lanes of a warp. A wave of 64 holds two warps."""

from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import WARP_SIZE, Kernel, Node, Op, Type
from zluda_py.llvm_ir import FunctionBuilder, Operand, literal


def _i32(number: int) -> Operand:
    return literal(Type.I32, number)


class LaneWriter:
    def __init__(self, function: FunctionBuilder, kernel: Kernel, processor: Processor) -> None:
        self._function = function
        self._kernel = kernel
        self._processor = processor

    def write(self, node: Node, operands: list[Operand]) -> Operand:
        function, is_wide = self._function, self._processor.wave_size > WARP_SIZE
        position = function.call("i32", "llvm.amdgcn.mbcnt.lo", _i32(-1), _i32(0))
        if is_wide:
            position = function.call("i32", "llvm.amdgcn.mbcnt.hi", _i32(-1), position)
        if node.op is Op.LANE_ID:
            return function.emit("i32", f"and {position}, {WARP_SIZE - 1}")
        first_lane = function.emit("i32", f"and {position}, {WARP_SIZE}") if is_wide else _i32(0)
        if node.op is Op.SHUFFLE:
            source = function.emit("i32", f"or {operands[1]}, {first_lane.text}")
            return function.call(
                "i32", "llvm.amdgcn.ds.bpermute", function.emit("i32", f"shl {source}, 2"), operands[0]
            )
        if not is_wide:
            return function.call("i32", "llvm.amdgcn.ballot.i32", operands[0])
        both = function.call("i64", "llvm.amdgcn.ballot.i64", operands[0])
        own = function.emit("i64", f"lshr {both}, {function.cast('zext', first_lane, 'i64').text}")
        return function.cast("trunc", own, "i32")
