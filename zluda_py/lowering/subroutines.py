"""A function that is not inlined. A call jumps to a copy, which finds its way back by a site number."""

from collections.abc import Sequence

from zluda_py.kernel_ir.nodes import Access, Block, Node, Op, Space, Type, Variable, constant
from zluda_py.lowering.body import Body, CallTranslator
from zluda_py.lowering.names import Frame
from zluda_py.lowering.storage import InCells, Storage, copy
from zluda_py.ptx_parser import Module, ast
from zluda_py.semantics.machine import Cell, Machine
from zluda_py.semantics.types import U32


class Subroutine:
    def __init__(
        self, machine: Machine, module: Module, function: ast.Function, call: CallTranslator
    ) -> None:
        self.function = function
        self._machine = machine
        self._base = Cell(machine, U32)
        self._frame = Frame(self._base.get)
        self._body = Body(machine, module, function, self._frame, call)
        self._entry, self._exit = Block(), Block()
        self._return_sites: list[Block] = []
        # These carry values only across the jumps in and out, so recursion cannot overwrite them too soon.
        self._site = Cell(machine, U32)
        self._arguments = [self._carrier(storage) for storage in self._body.parameters]
        self._results = [self._carrier(storage) for storage in self._body.returns]

    def _carrier(self, storage: Storage) -> InCells:
        cells = {offset: Cell(self._machine, type) for offset, type in storage.pieces}
        return InCells(storage.variable, storage.size, cells)

    def call(self, arguments: Sequence[Storage], results: Sequence[Storage]) -> None:
        _copy_all(arguments, self._arguments)
        self._site.set(len(self._return_sites))
        self._return_sites.append(Block())
        self._machine.builder.jump(self._entry)
        self._machine.builder.start(self._return_sites[-1])
        _copy_all(self._results, results)

    def translate(self, is_recursive: bool) -> None:
        machine, arena = self._machine, self._frame.arena
        first = len(machine.builder.started)
        machine.builder.start(self._entry)
        saved = {cell: Cell(machine, U32) for cell in (self._site, machine.stack_pointer, self._base)}
        self._frame.variables.update(cell.variable for cell in saved.values())

        outer = [cell.get() for cell in saved]
        self._base.set(
            machine.push(machine.deferred(lambda: arena.size), machine.deferred(lambda: arena.alignment))
        )
        for cell, value in zip(saved.values(), outer, strict=True):
            cell.set(value)
        _copy_all(self._arguments, self._body.parameters)
        self._body.translate()
        _copy_all(self._body.returns, self._results)
        for cell, value in zip(saved, [cell.get() for cell in saved.values()], strict=True):
            cell.set(value)

        if is_recursive:
            self._keep_in_frame(machine.builder.started[first:])
        machine.builder.jump(self._exit)

    def connect_returns(self) -> None:
        self._machine.builder.start(self._exit)
        self._machine.switch(self._site.get(), self._return_sites)

    def _keep_in_frame(self, blocks: list[Block]) -> None:
        """Moves to local memory each variable that outlives a block, and so may be live across a call."""
        arena = self._frame.arena
        arena.top = arena.size
        offsets: dict[Variable, int] = {}
        for node in (node for block in blocks for node in block.body):
            if node.op is Op.READ and node.detail in self._frame.variables and node.detail not in offsets:
                size = max(node.type.bits // 8, 1)
                offsets[node.detail] = arena.allocate(size, size)
        for block in blocks:
            block.body[:] = [new for node in block.body for new in self._through_frame(node, offsets)]

    def _through_frame(self, node: Node, offsets: dict[Variable, int]) -> list[Node]:
        if node.op not in (Op.READ, Op.WRITE) or node.detail not in offsets:
            return [node]
        base = Node(Op.READ, Type.I32, (), self._base.variable)
        address = Node(Op.ADD, Type.I32, (base, constant(Type.I32, offsets[node.detail])))
        is_predicate = node.detail.type is Type.I1
        if node.op is Op.WRITE:
            widened = [Node(Op.ZEXT, Type.I8, node.operands)] if is_predicate else []
            store = Node(Op.STORE, Type.VOID, (address, *(widened or node.operands)), Access(Space.LOCAL))
            return [base, address, *widened, store]
        # The read keeps its identity, because other nodes refer to it.
        if not is_predicate:
            node.op, node.operands, node.detail = Op.LOAD, (address,), Access(Space.LOCAL)
            return [base, address, node]
        byte = Node(Op.LOAD, Type.I8, (address,), Access(Space.LOCAL))
        node.op, node.operands, node.detail = Op.ICMP, (byte, constant(Type.I8, 0)), "ne"
        return [base, address, byte, node]


def _copy_all(sources: Sequence[Storage], destinations: Sequence[Storage]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        copy(source, destination)
