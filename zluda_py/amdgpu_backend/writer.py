"""Writes a kernel as LLVM IR for AMDGPU. Each thread's value is a scalar."""

from collections.abc import Iterable

from zluda_py.amdgpu_backend.naming import symbol_name
from zluda_py.amdgpu_backend.targets import Family
from zluda_py.kernel_ir.nodes import WARP_SIZE, Access, Block, Kernel, Node, Op, Routine, Space, Type
from zluda_py.llvm_ir import FunctionBuilder, Operand, emit_pure, literal, type_name
from zluda_py.llvm_ir.operations import overload

_POINTERS = {
    Space.GENERIC: "ptr",
    Space.GLOBAL: "ptr addrspace(1)",
    Space.SHARED: "ptr addrspace(3)",
    Space.ARGUMENTS: "ptr addrspace(4)",
    Space.LOCAL: "ptr addrspace(5)",
}
_SCOPES = {"block": ' syncscope("workgroup")', "device": ' syncscope("agent")', "system": ""}
_STARTS = {Space.ARGUMENTS: "%arguments", Space.LOCAL: "%frame", Space.SHARED: "null"}
_MAX_THREADS = 1024

# Offsets in the hidden arguments of code object version 5, and in the dispatch packet.
_BLOCK_COUNTS, _GROUP_SIZES = 0, 12
_GROUP_SEGMENT_SIZE = 28
_GET_REALTIME = 131
_NANOSECONDS_A_TICK = 10
_CYCLES_A_TICK = 20  # RDNA 3's own cycle counter has only 20 bits, so %clock runs at a steady 2 GHz


def _i32(number: int) -> Operand:
    return literal(Type.I32, number)


class KernelWriter:
    def __init__(self, kernel: Kernel, family: Family) -> None:
        self._kernel = kernel
        self._family = family
        self._function = FunctionBuilder()
        self._values: dict[Node, Operand] = {}
        self._labels = {block: f"b{index}" for index, block in enumerate(kernel.blocks)}

    @property
    def declarations(self) -> dict[str, str]:
        return self._function.declarations

    def write(self) -> str:
        kernel, function = self._kernel, self._function
        phi_lines = {}
        for block in kernel.blocks:
            function.start_block(self._labels[block])
            if block is kernel.blocks[0] and kernel.local_size:
                frame = f"[{kernel.local_size} x i8], align {kernel.local_alignment}"
                function.do(f"%frame = alloca {frame}, addrspace(5)")
            for phi in block.phis:
                phi_lines[len(function.lines)] = phi, block
                self._values[phi] = function.emit(phi.type.llvm, f"phi {phi.type.llvm} ")
            self._write_nodes(block.body)
            self._leave(block)
        for line, (phi, block) in phi_lines.items():
            edges = zip(phi.operands, block.predecessors, strict=True)
            function.lines[line] += ", ".join(
                f"[{self._value(v).text}, %{self._labels[b]}]" for v, b in edges
            )
        return function.definition(self._header())

    def _header(self) -> str:
        kernel = self._kernel
        size = kernel.argument_size
        parameter = f"ptr addrspace(4) byref([{size} x i8]) align 16 %arguments" if size else ""
        attributes = {
            "amdgpu-flat-work-group-size": f"1,{min(kernel.max_threads or _MAX_THREADS, _MAX_THREADS)}",
            "amdgpu-lds-size": kernel.shared_size,
            "uniform-work-group-size": "true",
        }
        listed = " ".join(f'"{name}"="{value}"' for name, value in attributes.items())
        name = symbol_name(kernel.name)
        return f"protected amdgpu_kernel void @{name}({parameter}) convergent nounwind {listed}"

    def _value(self, node: Node) -> Operand:
        return literal(node.type, node.detail) if node.op is Op.CONSTANT else self._values[node]

    def _write_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._values[node] = self._node(node, [self._value(operand) for operand in node.operands])

    def _leave(self, block: Block) -> None:
        targets = [f"label %{self._labels[successor]}" for successor in block.successors]
        condition = [] if block.condition is None else [str(self._value(block.condition))]
        self._function.do(f"br {', '.join(condition + targets)}" if targets else "ret void")

    def _node(self, node: Node, operands: list[Operand]) -> Operand:
        function, result = self._function, node.type.llvm
        match node.op:
            case Op.LOAD | Op.STORE | Op.ATOMIC:
                return self._access(node, self._pointer(node.detail.space, operands[0]), operands[1:])
            case Op.ELEMENT:
                return function.emit(result, f"extractelement {operands[0]}, i32 {node.detail}")
            case Op.CALL:
                return self._call(node.detail, operands)
            case Op.INTRINSIC:
                return function.call(result, node.detail, *operands)
            case Op.FMIN | Op.FMAX:
                # The instructions order the zeros as PTX does, but let a signalling NaN win.
                suffix = overload(node.type)
                quiet = (function.call(result, f"llvm.canonicalize.{suffix}", value) for value in operands)
                return function.call(
                    result, f"llvm.{'minnum' if node.op is Op.FMIN else 'maxnum'}.{suffix}", *quiet
                )
            case Op.WINDOW:
                start = Operand(_POINTERS[node.detail], self._start(node.detail))
                return function.cast("ptrtoint", function.cast("addrspacecast", start, "ptr"), "i64")
            case Op.THREAD_ID | Op.BLOCK_ID | Op.BLOCK_SIZE | Op.GRID_SIZE | Op.DYNAMIC_SHARED_SIZE:
                return self._launch_value(node)
            case Op.CLOCK | Op.NANOSECONDS:
                scale = _CYCLES_A_TICK if node.op is Op.CLOCK else _NANOSECONDS_A_TICK
                return function.emit("i64", f"mul {self._ticks()}, {scale}")
            case Op.LANE_ID | Op.SHUFFLE | Op.BALLOT:
                return self._warp_value(node, operands)
            case Op.FENCE | Op.WARP_SYNC | Op.BARRIER | Op.PAUSE:
                self._synchronize(node)
                return Operand("void", "")
        return emit_pure(function, node, operands)

    def _call(self, routine: Routine, arguments: list[Operand]) -> Operand:
        type = type_name(Type.I32, len(routine.results))
        if routine.name not in self.declarations:
            writer = KernelWriter(self._kernel, self._family)
            self.declarations[routine.name] = writer._write_routine(routine, type)
            self.declarations.update(writer.declarations)
        return self._function.call(type, routine.name, *arguments)

    def _write_routine(self, routine: Routine, type: str) -> str:
        self._values = {node: Operand("i32", f"%p{index}") for index, node in enumerate(routine.parameters)}
        header = f"internal {type} @{routine.name}({', '.join(map(str, self._values.values()))})"
        self._function.start_block("entry")
        self._write_nodes(routine.body)
        self._function.do(f"ret {self._vector(type, map(self._value, routine.results))}")
        return self._function.definition(f"{header} noinline convergent nounwind")

    def _vector(self, type: str, values: Iterable[Operand]) -> Operand:
        vector = Operand(type, "poison")
        for index, value in enumerate(values):
            vector = self._function.emit(type, f"insertelement {vector}, {value}, i32 {index}")
        return vector

    # Memory

    def _start(self, space: Space) -> str:
        sizes = {Space.ARGUMENTS: self._kernel.argument_size, Space.LOCAL: self._kernel.local_size}
        return "null" if sizes.get(space) == 0 else _STARTS[space]

    def _pointer(self, space: Space, address: Operand) -> Operand:
        type = _POINTERS[space]
        if space in (Space.ARGUMENTS, Space.LOCAL):
            return self._function.emit(type, f"getelementptr i8, {type} {self._start(space)}, {address}")
        return self._function.cast("inttoptr", address, type)

    def _access(self, node: Node, pointer: Operand, values: list[Operand]) -> Operand:
        function = self._function
        access: Access = node.detail
        element = node.operands[1].type if node.op is Op.STORE else node.type
        type = type_name(element, access.count if access.count > 1 else None)
        alignment = f"align {access.count * element.bits // 8}"
        ordering = f"{_SCOPES[access.scope]} {access.ordering}"
        if node.op is Op.ATOMIC:
            if access.operation != "cmpxchg":
                return function.emit(type, f"atomicrmw {access.operation} {pointer}, {values[0]}{ordering}")
            pair = function.emit("", f"cmpxchg {pointer}, {values[0]}, {values[1]}{ordering} monotonic")
            return function.emit(type, f"extractvalue {{{type}, i1}} {pair.text}, 0")

        if access.ordering is None or access.space is Space.LOCAL:
            kind, ordering = "", ""
        elif access.count > 1:  # LLVM has no atomic vectors, but a volatile access passes the caches too
            kind, ordering = "volatile ", ""
        else:
            kind = "atomic volatile "
        if node.op is Op.LOAD:
            invariant = ", !invariant.load !{}" if access.invariant else ""
            return function.emit(type, f"load {kind}{type}, {pointer}{ordering}, {alignment}{invariant}")
        stored = self._vector(type, values) if access.count > 1 else values[0]
        function.do(f"store {kind}{stored}, {pointer}{ordering}, {alignment}")
        return Operand("void", "")

    # Threads

    def _launch_value(self, node: Node) -> Operand:
        function = self._function
        match node.op:
            case Op.THREAD_ID:
                return function.call("i32", f"llvm.amdgcn.workitem.id.{'xyz'[node.detail]}")
            case Op.BLOCK_ID:
                return function.call("i32", f"llvm.amdgcn.workgroup.id.{'xyz'[node.detail]}")
            case Op.BLOCK_SIZE:
                return function.cast(
                    "zext", self._field("implicitarg", _GROUP_SIZES + 2 * node.detail, "i16"), "i32"
                )
            case Op.GRID_SIZE:
                return self._field("implicitarg", _BLOCK_COUNTS + 4 * node.detail, "i32")
        total = self._field("dispatch", _GROUP_SEGMENT_SIZE, "i32")
        return function.emit("i32", f"sub {total}, {self._kernel.shared_size}")

    def _field(self, structure: str, offset: int, type: str) -> Operand:
        start = self._function.call("ptr addrspace(4)", f"llvm.amdgcn.{structure}.ptr")
        pointer = self._function.emit(start.type, f"getelementptr inbounds i8, {start}, i64 {offset}")
        return self._function.emit(type, f"load {type}, {pointer}, !invariant.load !{{}}")

    def _ticks(self) -> Operand:
        if self._family.reads_time_by_message:
            return self._function.call("i64", "llvm.amdgcn.s.sendmsg.rtn.i64", _i32(_GET_REALTIME))
        return self._function.call("i64", "llvm.amdgcn.s.memrealtime")

    def _warp_value(self, node: Node, operands: list[Operand]) -> Operand:
        """A wave of 64 holds two warps."""
        function, is_wide = self._function, self._family.wave_size > WARP_SIZE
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

    def _synchronize(self, node: Node) -> None:
        function = self._function
        if node.op is Op.FENCE:
            function.do(f"fence{_SCOPES[node.detail.scope]} {node.detail.ordering}")
        elif node.op is not Op.PAUSE:  # waves take turns by themselves
            scope, barrier = ("workgroup", "s") if node.op is Op.BARRIER else ("wavefront", "wave")
            function.do(f'fence syncscope("{scope}") release')
            function.call("void", f"llvm.amdgcn.{barrier}.barrier")
            function.do(f'fence syncscope("{scope}") acquire')
