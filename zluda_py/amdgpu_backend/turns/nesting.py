"""A kernel's blocks as loops within loops."""

from collections.abc import Iterator
from dataclasses import dataclass

from zluda_py.kernel_ir.graph import reaching, reverse_postorder
from zluda_py.kernel_ir.nodes import Block


@dataclass(slots=True, eq=False)
class Loop:
    """Every edge between the parts goes forward, or to the first part, which is a block."""

    header: Block
    blocks: set[Block]
    parts: list["Block | Loop"]

    @property
    def is_reducible(self) -> bool:
        return all(self.blocks.issuperset(block.predecessors) for block in self.blocks - {self.header})


def nested(first: Block, blocks: set[Block]) -> list[Block | Loop]:
    """Orders the cycles among the blocks by Kosaraju's method, and the blocks of each cycle in turn."""
    parts: list[Block | Loop] = [first]
    unplaced = blocks - {first}
    for block in reverse_postorder(first, lambda block: filter(blocks.__contains__, block.successors)):
        if block in unplaced:
            cycle = reaching([block], within=unplaced)
            unplaced -= cycle
            is_loop = len(cycle) > 1 or block in block.successors
            parts.append(Loop(block, cycle, nested(block, cycle)) if is_loop else block)
    return parts


def flattened(parts: list[Block | Loop]) -> Iterator[Block]:
    for part in parts:
        yield from flattened(part.parts) if isinstance(part, Loop) else [part]
