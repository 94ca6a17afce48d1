"""Builds blocks, with variables in place of phis."""

from typing import Any

from zluda_py.kernel_ir.folding import Folder
from zluda_py.kernel_ir.graph import connect
from zluda_py.kernel_ir.nodes import Block, Node, Op, Type, Variable


class Builder(Folder):
    """Once a block has ended, code goes to an unreachable one until the next `start`."""

    def __init__(self) -> None:
        super().__init__()
        self.started: list[Block] = []
        self.start(Block())

    def start(self, block: Block) -> None:
        self.block = block
        self.body = block.body
        self.known = {}
        self._current: dict[Variable, Node] = {}
        self.started.append(block)

    def effect(
        self, op: Op, type: Type = Type.VOID, operands: tuple[Node, ...] = (), detail: Any = None
    ) -> Node:
        node = Node(op, type, operands, detail)
        self.body.append(node)
        return node

    def read(self, variable: Variable) -> Node:
        if variable not in self._current:
            self._current[variable] = self.effect(Op.READ, variable.type, (), variable)
        return self._current[variable]

    def write(self, variable: Variable, value: Node) -> None:
        assert value.type is variable.type
        self._current[variable] = value
        self.effect(Op.WRITE, Type.VOID, (value,), variable)

    def jump(self, target: Block) -> None:
        connect(self.block, target)
        self.start(Block())

    def branch(self, condition: Node, taken: Block) -> None:
        """Code that follows runs when the condition does not hold."""
        following = Block()
        self.block.condition = condition
        connect(self.block, taken)
        connect(self.block, following)
        self.start(following)

    def fall_into(self, block: Block) -> None:
        connect(self.block, block)
        self.start(block)

    def exit(self) -> None:
        self.start(Block())
