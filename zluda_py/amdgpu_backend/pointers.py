"""Writes addresses as LLVM's pointers, and the arithmetic that moves them as `getelementptr`.

LLVM's analyses of aliases, loops and addressing see nothing behind an `inttoptr`. A wrong guess at which
operand is the pointer costs only speed: no base is an object that LLVM knows, and no step is `inbounds`.
"""

from collections.abc import Sequence

from zluda_py.amdgpu_backend.naming import symbol_name
from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Space, Type
from zluda_py.llvm_ir import FunctionBuilder, Operand

GLOBAL_POINTER = "ptr addrspace(1)"
_POINTERS = {
    Space.GENERIC: "ptr",
    Space.GLOBAL: GLOBAL_POINTER,
    Space.SHARED: "ptr addrspace(3)",
    Space.ARGUMENTS: "ptr addrspace(4)",
    Space.LOCAL: "ptr addrspace(5)",
}
_SHARED_ALIGNMENT = 16
_MOST_ELEMENTS = 16  # of an array that LLVM moves to registers, though its indices vary
_ACCESSES = (Op.LOAD, Op.STORE, Op.ATOMIC)

Steps = dict[Node, Sequence[int]]  # which of a node's operands are pointers


class PointerWriter:
    def __init__(self, function: FunctionBuilder, kernel: Kernel) -> None:
        self._function = function
        self._kernel = kernel
        self.steps = _pointer_steps(kernel)
        self._bases = {node.operands[place] for node, places in self.steps.items() for place in places}
        self._bases.update(_global_addresses(kernel))
        self._pointers: dict[Node, Operand] = {}
        self._element_size = _local_element_size(kernel)

    def allocate_frame(self) -> None:
        kernel, size = self._kernel, self._element_size
        if kernel.local_size:
            array = f"[{kernel.local_size // size} x i{8 * size}]"
            self._function.do(f"%frame = alloca {array}, align {kernel.local_alignment}, addrspace(5)")

    def window(self, space: Space) -> Operand:
        return self._function.cast(
            "ptrtoint", self._function.cast("addrspacecast", self._start(space), "ptr"), "i64"
        )

    def step(self, node: Node, operands: list[Operand]) -> Operand:
        """Gives the pointer for one of `steps` that is no phi."""
        if node.op is Op.SELECT:
            chosen, other = map(self.pointer, node.operands[1:])
            return self._function.emit(GLOBAL_POINTER, f"select {operands[0]}, {chosen}, {other}")
        (place,) = self.steps[node]
        return self._moved(self.pointer(node.operands[place]), operands[1 - place])

    def loads_pointer(self, node: Node) -> bool:
        return node.op is Op.LOAD and node in self._bases

    def define(self, node: Node, value: Operand) -> Operand:
        """Takes what was written for a node, which may be a pointer. Gives the node's value."""
        if value.type == GLOBAL_POINTER:
            self._pointers[node] = value
            return self._function.cast("ptrtoint", value, "i64")
        if node in self._bases:
            self._pointers[node] = self._function.cast("inttoptr", value, GLOBAL_POINTER)
        return value

    def pointer(self, node: Node) -> Operand:
        """For a global address, or an operand on the way to one."""
        if node.op is Op.CONSTANT:
            return Operand(GLOBAL_POINTER, f"inttoptr (i64 {node.detail} to {GLOBAL_POINTER})")
        return self._pointers[node]

    def target(self, access: Node, address: Operand) -> Operand:
        space, node = access.detail.space, access.operands[0]
        if space is Space.GLOBAL:
            return self.pointer(node)
        if space is Space.GENERIC:
            return self._function.cast("inttoptr", address, _POINTERS[space])
        size = self._element_size if space is Space.LOCAL else 1
        if size > 1:
            index = self._function.emit("i32", f"udiv {address}, {size}")
            # This changes no valid index. It keeps LLVM from going back to bytes, and so to scratch.
            address = self._function.emit("i32", f"urem {index}, {_MOST_ELEMENTS}")
        return self._moved(self._start(space), address, size)

    def _moved(self, pointer: Operand, count: Operand, size: int = 1) -> Operand:
        return self._function.emit(pointer.type, f"getelementptr i{8 * size}, {pointer}, {count}")

    def _start(self, space: Space) -> Operand:
        if space is Space.SHARED:
            # One object, which starts at 0. Being external, it may be longer: dynamic memory follows.
            name = f"@{symbol_name(self._kernel.name)}.shared"
            array = f"[{self._kernel.shared_size} x i8], align {_SHARED_ALIGNMENT}"
            self._function.declarations[name] = f"{name} = external addrspace(3) global {array}"
            return Operand(_POINTERS[space], name)
        starts = {
            Space.ARGUMENTS: self._kernel.argument_size and "%arguments",
            Space.LOCAL: self._kernel.local_size and "%frame",
        }
        return Operand(_POINTERS[space], starts.get(space) or "null")


def _local_element_size(kernel: Kernel) -> int:
    """In bytes, if local memory is a short array of one size of value. Otherwise 1."""
    sizes = set()
    for node in kernel.nodes() if kernel.local_size else ():
        if node.op is Op.WINDOW and node.detail is Space.LOCAL:
            return 1
        if node.op in _ACCESSES and node.detail.space is Space.LOCAL:
            sizes.add((node.operands[1] if node.op is Op.STORE else node).type.bits // 8)
    size = sizes.pop() if len(sizes) == 1 else 1
    return size if kernel.local_size <= size * _MOST_ELEMENTS else 1


def _global_addresses(kernel: Kernel) -> list[Node]:
    accesses = (node for node in kernel.nodes() if node.op in _ACCESSES)
    return [node.operands[0] for node in accesses if node.detail.space is Space.GLOBAL]


def _pointer_steps(kernel: Kernel) -> Steps:
    """The additions, selections and phis by which addresses come from their bases."""
    loaded = _from_memory(kernel)
    steps: Steps = {}
    pending = _global_addresses(kernel)
    while pending:
        node = pending.pop()
        if node not in steps and (places := _pointer_operands(node, loaded)):
            steps[node] = places
            pending += (node.operands[place] for place in places)
    return steps


def _pointer_operands(node: Node, loaded: set[Node]) -> Sequence[int]:
    match node.op:
        case Op.PHI:
            return range(len(node.operands))
        case Op.SELECT:
            return 1, 2
        case Op.ADD:
            return (int(node.operands[1] in loaded and node.operands[0] not in loaded),)
    return ()


def _from_memory(kernel: Kernel) -> set[Node]:
    """The values that were loaded whole and at most added to since, unlike indices, which get scaled."""
    found: set[Node] = set()
    for node in kernel.nodes():
        if node.type is Type.I64 and (
            node.op in (Op.LOAD, Op.ELEMENT)
            or (node.op in (Op.ADD, Op.SUB, Op.PHI, Op.SELECT) and not found.isdisjoint(node.operands))
        ):
            found.add(node)
    return found
