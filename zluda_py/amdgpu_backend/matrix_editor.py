"""Adds code in the middle of a kernel that is in SSA form, and reads values of a wave's other lanes."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from zluda_py.amdgpu_backend.convergence import Convergence
from zluda_py.amdgpu_backend.machine import AmdMachine
from zluda_py.amdgpu_backend.native import Native
from zluda_py.kernel_ir.builder import Builder
from zluda_py.kernel_ir.folding import Folder
from zluda_py.kernel_ir.nodes import PURE, WARP_SIZE, Block, Kernel, Node, Op, Type
from zluda_py.semantics.types import U32, integer
from zluda_py.semantics.value import Value, join

Place = Node | Block  # just after a node, or at the start of a block

_PERMUTE = Native("llvm.amdgcn.ds.bpermute", "i32", ("i32", "i32"), crosses_lanes=True)


class _HoistingBuilder(Builder):
    """What depends only on the thread's index goes to the start of the kernel, and is made once."""

    def __init__(self) -> None:
        super().__init__()
        self.prologue = Folder()
        self._early: set[Node] = set()

    def pure(self, op: Op, type: Type, operands: tuple[Node, ...] = (), detail: Any = None) -> Node:
        if not all(operand.op is Op.CONSTANT or operand in self._early for operand in operands):
            return super().pure(op, type, operands, detail)
        made = len(self.prologue.body)
        node = self.prologue.pure(op, type, operands, detail)
        self._early.update(self.prologue.body[made:])
        return node


class Editor:
    def __init__(self, kernel: Kernel, machine: type[AmdMachine], convergence: Convergence) -> None:
        self._kernel = kernel
        self.convergence = convergence
        self.machine = machine(kernel.block)
        self._builder = self.machine.builder = _HoistingBuilder()
        self._added: dict[Place, Folder] = {}
        self._shuffled: dict[tuple[int, Node, Node], Value] = {}
        self._made: dict[tuple[Hashable, int], tuple[int, Value]] = {}
        self._is_computed: dict[Node, bool] = {}
        self._ranks: dict[Place, tuple[int, int]] = {}
        self._number_places()
        self.lane = self._wave_lane()

    # Places

    def block_of(self, place: Place) -> Block:
        return self._kernel.blocks[self.rank(place)[0]]

    def rank(self, place: Place) -> tuple[int, int]:
        """The index of its block, and its own in that. A constant comes first."""
        return self._ranks.get(place, (0, -1))

    def after(self, nodes: tuple[Node, ...]) -> Place:
        last = max(nodes, key=self.rank)
        return last if self.rank(last)[1] >= 0 else self.block_of(last)

    @staticmethod
    def end_of(block: Block) -> Place:
        return block.body[-1] if block.body else block

    def earliest(self, nodes: tuple[Node, ...], use: Block) -> Place:
        """The first place where the whole wave has these, outside as many loops as can be."""
        place = self.after(nodes)
        block = self.convergence.coolest(self.block_of(place), use)[0]
        return place if block is self.block_of(place) else block

    def latest(self, nodes: tuple[Node, ...], use: Place) -> Place:
        block = self.convergence.coolest(self.block_of(self.after(nodes)), self.block_of(use))[-1]
        return use if block is self.block_of(use) else self.end_of(block)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        builder, added = self._builder, self._added.setdefault(place, Folder())
        before = builder.body, builder.known
        builder.body, builder.known = added.body, added.known
        yield
        builder.body, builder.known = before

    def once(self, key: Hashable, place: Place, make: Callable[[], Value]) -> Value:
        """Makes a value at the place, unless one of that key was made before it in the same block."""
        block, index = self.rank(place)
        earlier = self._made.get((key, block))
        if earlier is None or earlier[0] > index:
            earlier = self._made[key, block] = index, make()
        return earlier[1]

    def splice(self) -> None:
        """Makes the new code part of the kernel. That ends this editor's use."""
        for block in self._kernel.blocks:
            old = block.body
            block.body = self._builder.prologue.body if block is self._kernel.blocks[0] else []
            block.body += self._added_at(block)
            for node in old:
                block.body += (node, *self._added_at(node))

    def _added_at(self, place: Place) -> list[Node]:
        return self._added[place].body if place in self._added else []

    def _number_places(self) -> None:
        for rank, block in enumerate(self._kernel.blocks):
            self._ranks |= dict.fromkeys((block, *block.phis), (rank, -1))
            self._ranks |= {node: (rank, index) for index, node in enumerate(block.body)}

    # Lanes

    def value(self, node: Node) -> Value:
        """Its bits."""
        type = integer(node.type.bits)
        return Value(self.machine, node if node.type is type.ir else self._cast(node, type.ir), type)

    def typed(self, word: Value, type: Type) -> Node:
        return word.node if word.node.type is type else self._cast(word.node, type)

    def _cast(self, node: Node, type: Type) -> Node:
        return self._builder.pure(Op.BITCAST, type, (node,))

    def _wave_lane(self) -> Value:
        machine = self.machine
        if not machine.processor.pairs_warps:
            return machine.lane
        return machine.thread_index & (machine.processor.wave_size - 1)

    def shuffle(self, word: Value, lane: Value) -> Value:
        key = id(self._builder.body), word.node, lane.node
        if word.known is None and key not in self._shuffled:
            (node,) = _PERMUTE.apply(self.machine, Type.I32, (lane << 2).node, word.node)
            self._shuffled[key] = Value(self.machine, node, U32)
        return self._shuffled.get(key, word)

    def in_lane(self, node: Node, lane: Value, use: Place) -> Value:
        """An address as another lane has it. If that can be computed, LLVM will see its constant parts."""
        if self.convergence.is_uniform(node):
            return Value(self.machine, node, integer(node.type.bits))
        return self.once((node, lane.node), use, lambda: self._move(node, lane, use))

    def _move(self, node: Node, lane: Value, use: Place) -> Value:
        if node.op is Op.LANE_ID:
            return lane & (WARP_SIZE - 1)
        if node.op is Op.THREAD_ID and self._computes(node):
            return self._thread_id(node.detail, lane)
        if first := self._first_of_even_steps(node):
            return self.in_lane(first, lane, use) + (self.value(node) - self.value(first))
        if self._computes(node) or (node.op is Op.ADD and any(map(self._computes, node.operands))):
            operands = tuple(self.in_lane(operand, lane, use).node for operand in node.operands)
            moved = self._builder.pure(node.op, node.type, operands, node.detail)
            return Value(self.machine, moved, integer(node.type.bits))
        with self.at(self.earliest((node,), self.block_of(use))):
            return join([self.shuffle(word, lane) for word in self.value(node).split(U32)])

    def _first_of_even_steps(self, node: Node) -> Node | None:
        """For a phi that every lane of a loop advances by the same amount: where it starts."""
        if node.op is not Op.PHI or len(node.operands) != 2:
            return None
        for first, following in (node.operands, node.operands[::-1]):
            while following.op is Op.ADD and any(map(self.convergence.is_uniform, following.operands)):
                following = min(following.operands, key=self.convergence.is_uniform)
            if following is node and self.rank(first) < self.rank(node):
                return first if self.convergence.is_entered_whole(self.block_of(node)) else None
        return None

    def _computes(self, node: Node) -> bool:
        """Whether it follows from the thread's index and from uniform values."""
        if node not in self._is_computed:
            if node.op is Op.THREAD_ID:
                block = self._kernel.block
                answer = block is not None and (block[0] % WARP_SIZE == 0 or block[1:] == (1, 1))
            elif self._first_of_even_steps(node):
                answer = True
            else:
                answer = self.convergence.is_uniform(node) or (
                    node.op in PURE
                    and node.op not in (Op.ELEMENT, Op.INTRINSIC)
                    and all(map(self._computes, node.operands))
                )
            self._is_computed[node] = answer
        return self._is_computed[node]

    def _thread_id(self, axis: int, lane: Value) -> Value:
        machine, wave_size = self.machine, self.machine.processor.wave_size
        assert machine.block
        width, height, _ = machine.block
        if width % wave_size == 0 or machine.block[1:] == (1, 1):
            return machine.thread_id(axis) if axis else machine.thread_id(0) & -wave_size | lane
        warp = (machine.thread_index & -wave_size | lane) >> 5
        row, within = warp // (width // WARP_SIZE), warp % (width // WARP_SIZE)
        return (within << 5 | lane & (WARP_SIZE - 1), row % height, row // height)[axis]
