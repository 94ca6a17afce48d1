"""Finds the blocks that every lane of a wave runs together, and the values that all its lanes share."""

from collections import Counter
from collections.abc import Collection

from zluda_py.kernel_ir.graph import immediate_dominators, loops, reverse_postorder
from zluda_py.kernel_ir.nodes import PURE, Block, Kernel, Node, Op, Space

Edge = tuple[Block, Block]

_SAME_FOR_SAME_OPERANDS = PURE - {Op.THREAD_ID, Op.LANE_ID, Op.INTRINSIC}
_COMMON_SPACES = (Space.ARGUMENTS, Space.GLOBAL, Space.SHARED)


class Convergence:
    """A block is whole if a wave runs it with all its lanes or not at all.

    `witnesses` are blocks known to be so. They vouch for the branches that decide whether they run.
    """

    def __init__(self, kernel: Kernel, starts_whole: bool, witnesses: Collection[Block]) -> None:
        self._dominator = immediate_dominators(kernel.blocks)
        self._depth = Counter(block for _, blocks in loops(kernel) for block in blocks)
        deciders = _deciding_edges(kernel)
        self._sure = {edge for block in witnesses for edge in deciders[block]}
        self._sure.update(deciders[kernel.blocks[0]] * starts_whole)
        self._varying: set[Node] = set()
        self.whole = set(kernel.blocks)
        progress = None
        while progress != (progress := (len(self.whole), len(self._varying))):
            for block in kernel.blocks:
                if not all(map(self._is_whole_edge, deciders[block])):
                    self.whole.discard(block)
                if not self.is_entered_whole(block):
                    self._varying.update(block.phis)
                self._varying.update(
                    node for node in (*block.phis, *block.body) if not self._stays_uniform(node, block)
                )
        self._uniform = set(kernel.nodes()) - self._varying

    def is_uniform(self, node: Node) -> bool:
        return node in self._uniform or node.op is Op.CONSTANT

    def is_entered_whole(self, block: Block) -> bool:
        """Then every lane takes the same operand of a phi."""
        return block in self.whole and all(
            source in self.whole and self._is_whole_edge((source, block)) for source in block.predecessors
        )

    def coolest(self, definition: Block, use: Block) -> list[Block]:
        """Of the whole blocks on every way from one to the other, those in the fewest loops, in order."""
        path = [use]
        while path[-1] is not definition:
            path.append(self._dominator[path[-1]])
        path = [block for block in reversed(path) if block in self.whole]
        least = min(self._depth[block] for block in path)
        return [block for block in path if self._depth[block] == least]

    def _is_whole_edge(self, edge: Edge) -> bool:
        source = edge[0]
        return edge in self._sure or (
            source in self.whole
            and (
                source.condition not in self._varying
                or any((source, other) in self._sure for other in source.successors)
            )
        )

    def _stays_uniform(self, node: Node, block: Block) -> bool:
        if node.op is Op.LOAD:
            access = node.detail
            may = access.invariant or (block in self.whole and not access.ordering)
            may = may and access.space in _COMMON_SPACES and not access.operation
        else:
            may = node.op in _SAME_FOR_SAME_OPERANDS or node.op is Op.PHI
            may = may or (node.op is Op.INTRINSIC and isinstance(node.detail, str) and bool(node.operands))
        return may and self._varying.isdisjoint(node.operands)


def _deciding_edges(kernel: Kernel) -> dict[Block, list[Edge]]:
    """Control dependence: the edges after which a block is sure to run, as it was not before."""
    end = Block(predecessors=[block for block in kernel.blocks if not block.successors])
    leaving = set(reverse_postorder(end, lambda block: block.predecessors))
    end.predecessors += [block for block in kernel.blocks if block not in leaving]  # in endless loops
    last = set(end.predecessors)
    after = immediate_dominators(
        reverse_postorder(end, lambda block: block.predecessors),
        lambda block: block.successors + [end] * (block in last),
    )
    deciders: dict[Block, list[Edge]] = {block: [] for block in kernel.blocks}
    launch = Block(successors=kernel.blocks[:1])
    after[launch] = end
    for source in (launch, *kernel.blocks):
        for target in source.successors:
            block = target
            while block is not after[source]:
                deciders[block].append((source, target))
                block = after[block]
    return deciders
