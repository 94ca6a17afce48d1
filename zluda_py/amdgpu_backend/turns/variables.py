"""Carries a thread's values from one segment to another."""

import itertools

from zluda_py.kernel_ir.builder import Builder
from zluda_py.kernel_ir.nodes import Block, Kernel, Node, Op, Type, Variable
from zluda_py.lowering.passes.ssa import live_on_entry


def leave_ssa(kernel: Kernel, region: set[Block]) -> None:
    """Makes variables of all phis, and of the region's values that are used outside their own blocks."""
    for block in kernel.blocks:
        for phi in block.phis:
            variable = Variable(phi.type)
            for value, source in zip(phi.operands, block.predecessors, strict=True):
                source.body.append(Node(Op.WRITE, Type.VOID, (value,), variable))
            phi.op, phi.operands, phi.detail = Op.READ, (), variable
        block.phis, block.body = [], block.phis + block.body

    home = {node: block for block in region for node in block.body}
    variables: dict[Node, Variable] = {}

    def seen_from(block: Block, value: Node, reads: list[Node]) -> Node:
        if home.get(value, block) is block:
            return value
        reads.append(Node(Op.READ, value.type, (), variables.setdefault(value, Variable(value.type))))
        return reads[-1]

    for block in kernel.blocks:
        reads: list[Node] = []
        for node in block.body:
            node.operands = tuple(seen_from(block, operand, reads) for operand in node.operands)
        block.condition = block.condition and seen_from(block, block.condition, reads)
        block.body = reads + block.body
    for value, variable in variables.items():
        home[value].body.append(Node(Op.WRITE, Type.VOID, (value,), variable))


class Slots:
    """Threads at different places keep their variables in the same slots, so they need no more registers."""

    def __init__(self, kernel: Kernel, region: set[Block], heads: list[Block]) -> None:
        written = (n.detail for b in kernel.blocks if b in region for n in b.body if n.op is Op.WRITE)
        numbers = {variable: number for number, variable in enumerate(dict.fromkeys(written))}
        live = live_on_entry(kernel, numbers)
        self._at: dict[Block, dict[Variable, Variable]] = {}
        slots: dict[tuple[Type, int], Variable] = {}
        usual: dict[Variable, Variable] = {}  # a variable that keeps its slot costs no move
        for head in heads:
            needed = [variable for variable, number in numbers.items() if live[head] >> number & 1]
            holders = {usual[variable]: variable for variable in needed if variable in usual}
            kept = set(holders.values())
            for variable in needed:
                if variable not in kept:
                    type = variable.type
                    choices = (slots.setdefault((type, i), Variable(type)) for i in itertools.count())
                    usual[variable] = next(slot for slot in choices if slot not in holders)
                    holders[usual[variable]] = variable
            self._at[head] = holders

    def save(self, builder: Builder, head: Block) -> None:
        for slot, variable in self._at[head].items():
            builder.write(slot, builder.read(variable))

    def restore(self, builder: Builder, head: Block) -> None:
        for slot, variable in self._at[head].items():
            builder.write(variable, builder.read(slot))
