"""Writes loads, stores, atomics, fences and barriers."""

from zluda_py.amdgpu_backend.native import pack
from zluda_py.kernel_ir.nodes import Access, Kernel, Node, Op, Space
from zluda_py.llvm_ir import FunctionBuilder, Operand, type_name

_POINTERS = {
    Space.GENERIC: "ptr",
    Space.GLOBAL: "ptr addrspace(1)",
    Space.SHARED: "ptr addrspace(3)",
    Space.ARGUMENTS: "ptr addrspace(4)",
    Space.LOCAL: "ptr addrspace(5)",
}
_SCOPES = {"block": ' syncscope("workgroup")', "device": ' syncscope("agent")', "system": ""}
_STARTS = {Space.ARGUMENTS: "%arguments", Space.LOCAL: "%frame", Space.SHARED: "null"}


class AccessWriter:
    def __init__(self, function: FunctionBuilder, kernel: Kernel) -> None:
        self._function = function
        self._kernel = kernel

    def window(self, space: Space) -> Operand:
        start = Operand(_POINTERS[space], self._start(space))
        return self._function.cast("ptrtoint", self._function.cast("addrspacecast", start, "ptr"), "i64")

    def _start(self, space: Space) -> str:
        sizes = {Space.ARGUMENTS: self._kernel.argument_size, Space.LOCAL: self._kernel.local_size}
        return "null" if sizes.get(space) == 0 else _STARTS[space]

    def _pointer(self, space: Space, address: Operand) -> Operand:
        type = _POINTERS[space]
        if space in (Space.ARGUMENTS, Space.LOCAL):
            return self._function.emit(type, f"getelementptr i8, {type} {self._start(space)}, {address}")
        return self._function.cast("inttoptr", address, type)

    def access(self, node: Node, operands: list[Operand]) -> Operand:
        function = self._function
        pointer, values = self._pointer(node.detail.space, operands[0]), operands[1:]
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
        stored = pack(function, values) if access.count > 1 else values[0]
        function.do(f"store {kind}{stored}, {pointer}{ordering}, {alignment}")
        return Operand("void", "")

    def synchronize(self, node: Node) -> None:
        function = self._function
        if node.op is Op.FENCE:
            function.do(f"fence{_SCOPES[node.detail.scope]} {node.detail.ordering}")
        elif node.op is not Op.PAUSE:  # waves take turns by themselves
            scope, barrier = ("workgroup", "s") if node.op is Op.BARRIER else ("wavefront", "wave")
            function.do(f'fence syncscope("{scope}") release')
            function.call("void", f"llvm.amdgcn.{barrier}.barrier")
            function.do(f'fence syncscope("{scope}") acquire')
