"""Writes a kernel as LLVM IR for AMDGPU. Each thread's value is a scalar."""

from collections.abc import Iterable

from zluda_py.amdgpu_backend.accesses import AccessWriter
from zluda_py.amdgpu_backend.bounds import launch_attributes, launch_range
from zluda_py.amdgpu_backend.lanes import LaneWriter
from zluda_py.amdgpu_backend.naming import symbol_name
from zluda_py.amdgpu_backend.native import Native, pack
from zluda_py.amdgpu_backend.pointers import GLOBAL_POINTER, PointerWriter
from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op, Routine, Type
from zluda_py.llvm_ir import FunctionBuilder, Operand, emit_pure, literal, type_name
from zluda_py.llvm_ir.operations import overload

_ROLLED = "!1"  # the module's header has !0

# Offsets in the hidden arguments of code object version 5, and in the dispatch packet.
_BLOCK_COUNTS, _GROUP_SIZES = 0, 12
_GROUP_SEGMENT_SIZE = 28
_GET_REALTIME = 131
_NANOSECONDS_A_TICK = 10
_CYCLES_A_TICK = 20  # RDNA 3's own cycle counter has only 20 bits, so %clock runs at a steady 2 GHz


def _i32(number: int) -> Operand:
    return literal(Type.I32, number)


class KernelWriter:
    def __init__(self, kernel: Kernel, processor: Processor) -> None:
        self._kernel = kernel
        self._processor = processor
        self._function = FunctionBuilder()
        self._pointers = PointerWriter(self._function, kernel)
        self._memory = AccessWriter(self._function, self._pointers)
        self._lanes = LaneWriter(self._function, kernel, processor)
        self._values: dict[Node, Operand] = {}
        self._ranks = {block: rank for rank, block in enumerate(kernel.blocks)}
        self._labels = {block: f"b{rank}" for block, rank in self._ranks.items()}

    @property
    def declarations(self) -> dict[str, str]:
        return self._function.declarations

    def write(self) -> str:
        kernel, function, pointers = self._kernel, self._function, self._pointers
        phi_lines = {}
        for block in kernel.blocks:
            function.start_block(self._labels[block])
            if block is kernel.blocks[0]:
                pointers.allocate_frame()
            for phi in block.phis:
                phi_lines[len(function.lines)] = phi, block
                type = GLOBAL_POINTER if phi in pointers.steps else phi.type.llvm
                self._values[phi] = function.emit(type, f"phi {type} ")
            for phi in block.phis:
                self._values[phi] = pointers.define(phi, self._values[phi])
            self._write_nodes(block.body)
            self._leave(block)
        for line, (phi, block) in phi_lines.items():
            edges = zip(phi.operands, block.predecessors, strict=True)
            value = pointers.pointer if phi in pointers.steps else self._value
            function.lines[line] += ", ".join(f"[{value(v).text}, %{self._labels[b]}]" for v, b in edges)
        return function.definition(self._header())

    def _header(self) -> str:
        kernel = self._kernel
        size = kernel.argument_size
        parameter = f"ptr addrspace(4) byref([{size} x i8]) align 16 %arguments" if size else ""
        name, bounds = symbol_name(kernel.name), launch_attributes(kernel, self._processor)
        return f"protected amdgpu_kernel void @{name}({parameter}) convergent nounwind {bounds}"

    def _value(self, node: Node) -> Operand:
        return literal(node.type, node.detail) if node.op is Op.CONSTANT else self._values[node]

    def _write_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            write = self._pointers.step if node in self._pointers.steps else self._node
            value = write(node, [self._value(operand) for operand in node.operands])
            self._values[node] = self._pointers.define(node, value)

    def _leave(self, block: Block) -> None:
        targets = [f"label %{self._labels[successor]}" for successor in block.successors]
        condition = [] if block.condition is None else [str(self._value(block.condition))]
        self._function.do(f"br {', '.join(condition + targets)}" if targets else "ret void")
        for header in block.successors:
            if header.stays_rolled and self._ranks[header] <= self._ranks[block]:
                self._function.lines[-1] += f", !llvm.loop {self._rolled_loop()}"
                break

    def _rolled_loop(self) -> str:
        """Such a node must name itself, so it cannot be written in line."""
        self.declarations[_ROLLED] = f'{_ROLLED} = distinct !{{{_ROLLED}, !{{!"llvm.loop.unroll.disable"}}}}'
        return _ROLLED

    def _node(self, node: Node, operands: list[Operand]) -> Operand:
        function, result = self._function, node.type.llvm
        match node.op:
            case Op.LOAD | Op.STORE | Op.ATOMIC:
                return self._memory.access(node, operands)
            case Op.WINDOW:
                return self._pointers.window(node.detail)
            case Op.ELEMENT:
                return function.emit(result, f"extractelement {operands[0]}, i32 {node.detail}")
            case Op.CALL:
                return self._call(node.detail, operands)
            case Op.INTRINSIC | Op.WARP_INTRINSIC:
                if isinstance(node.detail, str):
                    return function.call(result, node.detail, *operands)
                native: Native = node.detail
                return native.write(function, node, operands)
            case Op.FMIN | Op.FMAX:  # the instructions order the zeros as PTX does
                name = "minnum" if node.op is Op.FMIN else "maxnum"
                return function.call(result, f"llvm.{name}.{overload(node.type)}", *operands)
            case Op.THREAD_ID | Op.BLOCK_ID | Op.BLOCK_SIZE | Op.GRID_SIZE | Op.DYNAMIC_SHARED_SIZE:
                return self._launch_value(node)
            case Op.CLOCK | Op.NANOSECONDS:
                scale = _CYCLES_A_TICK if node.op is Op.CLOCK else _NANOSECONDS_A_TICK
                return function.emit("i64", f"mul {self._ticks()}, {scale}")
            case Op.LANE_ID | Op.SHUFFLE | Op.BALLOT:
                return self._lanes.write(node, operands)
            case Op.FENCE | Op.WARP_SYNC | Op.BARRIER | Op.PAUSE:
                self._memory.synchronize(node)
                return Operand("void", "")
        return emit_pure(function, node, operands)

    def _call(self, routine: Routine, arguments: list[Operand]) -> Operand:
        type = type_name(Type.I32, len(routine.results))
        if routine.name not in self.declarations:
            writer = KernelWriter(self._kernel, self._processor)
            self.declarations[routine.name] = writer._write_routine(routine, type)
            self.declarations.update(writer.declarations)
        return self._function.call(type, routine.name, *arguments)

    def _write_routine(self, routine: Routine, type: str) -> str:
        self._values = {node: Operand("i32", f"%p{index}") for index, node in enumerate(routine.parameters)}
        header = f"internal {type} @{routine.name}({', '.join(map(str, self._values.values()))})"
        self._function.start_block("entry")
        self._write_nodes(routine.body)
        self._function.do(f"ret {pack(self._function, [self._value(node) for node in routine.results])}")
        return self._function.definition(f"{header} noinline convergent nounwind")

    # Threads

    def _launch_value(self, node: Node) -> Operand:
        function = self._function
        match node.op:
            case Op.THREAD_ID | Op.BLOCK_ID:
                owner = "workitem" if node.op is Op.THREAD_ID else "workgroup"
                id = function.call("i32", f"llvm.amdgcn.{owner}.id.{'xyz'[node.detail]}")
                function.lines[-1] += f", {launch_range(self._kernel, node)}"
                return id
            case Op.BLOCK_SIZE:
                size = self._field("implicitarg", _GROUP_SIZES + 2 * node.detail, "i16")
                function.lines[-1] += f", {launch_range(self._kernel, node)}"
                return function.cast("zext", size, "i32")
            case Op.GRID_SIZE:
                size = self._field("implicitarg", _BLOCK_COUNTS + 4 * node.detail, "i32")
                function.lines[-1] += f", {launch_range(self._kernel, node)}"
                return size
        total = self._field("dispatch", _GROUP_SEGMENT_SIZE, "i32")
        return function.emit("i32", f"sub {total}, {self._kernel.shared_size}")

    def _field(self, structure: str, offset: int, type: str) -> Operand:
        start = self._function.call("ptr addrspace(4)", f"llvm.amdgcn.{structure}.ptr")
        pointer = self._function.emit(start.type, f"getelementptr inbounds i8, {start}, i64 {offset}")
        return self._function.emit(type, f"load {type}, {pointer}, !invariant.load !{{}}")

    def _ticks(self) -> Operand:
        if self._processor.reads_time_by_message:
            return self._function.call("i64", "llvm.amdgcn.s.sendmsg.rtn.i64", _i32(_GET_REALTIME))
        return self._function.call("i64", "llvm.amdgcn.s.memrealtime")
