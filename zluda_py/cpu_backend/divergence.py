"""Where lanes may be waiting while others run, and from that the shape of every value.

One rule covers joins, loops, irreducible flow and stops alike: a variable that is assigned while waiting
lanes still need its old value is assigned only in the running lanes, and so varies.

Lanes that stop at a barrier, or to let others run, wait at the *gate*, a place that comes after every block.
By the time that the warp gets there all its lanes have stopped or exited, and it is suspended. Where they
must all stop together, it is suspended on the spot.
"""

from zluda_py.cpu_backend.flow import Flow, is_exit, stop_of
from zluda_py.cpu_backend.shapes import VARYING, Shape, constant_shape, join, only_alignment, result_shape
from zluda_py.cpu_backend.variables import Variables, members
from zluda_py.kernel_ir.nodes import Block, Node, Op


def earliest(places: int) -> int:
    return (places & -places).bit_length() - 1


class Divergence:
    """Places are ranks in the flow's order, and sets of them are the bits of an int."""

    def __init__(self, flow: Flow, variables: Variables) -> None:
        self._flow = flow
        self._variables = variables
        self.gate = len(flow.order)
        self.waiting = [0] * (self.gate + 1)  # where other lanes may be, while a place runs
        self.thinned = [False] * (self.gate + 1)  # whether some lanes may have exited by then
        self.behind_gate = 0  # the places at which lanes go on from the gate
        self._shapes: dict[Node, Shape] = dict(variables.recomputed)
        self._needs: dict[int, int] = {}
        self._changed = True
        while self._changed:
            self._changed = False
            self._needs.clear()
            for rank, block in enumerate(flow.order):
                self._visit(rank, block)
            if self.behind_gate:
                held_back = 1 << self.gate if flow.pauses else 0
                self._reach(self.behind_gate | held_back, self.thinned[self.gate])

    def shape(self, node: Node) -> Shape:
        return constant_shape(node) if node.op is Op.CONSTANT else self._shapes.get(node, VARYING)

    def diverges(self, block: Block) -> bool:
        return block.condition is not None and not self.shape(block.condition).is_uniform

    def place_of(self, block: Block) -> int:
        """As a set, which is empty for an exit."""
        return 0 if is_exit(block) else 1 << self._flow.rank[block]

    def resumption(self, block: Block) -> Block | None:
        """Where lanes that stop in this block go on."""
        stop = stop_of(block)
        if stop is Op.WARP_SYNC:
            return block if self.waiting[self._flow.rank[block]] >> self.gate else None
        return block.successors[0] if stop else None

    def needed_at(self, places: int) -> int:
        """The variables that lanes at these places will read."""
        if places not in self._needs:
            ranks = members(places & ~(1 << self.gate) | (self.behind_gate if places >> self.gate else 0))
            needs = 0
            for rank in ranks:
                needs |= self._variables.live_in[self._flow.order[rank]]
            self._needs[places] = needs
        return self._needs[places]

    def protected(self, block: Block, successor: Block | None = None) -> int:
        """The variables that other lanes still need, during a block or on an edge that leaves it."""
        places = self.waiting[self._flow.rank[block]]
        if successor and self.diverges(block):
            places |= self.place_of(block.successors[successor is block.successors[0]])
        return self.needed_at(places)

    def _visit(self, rank: int, block: Block) -> None:
        variables = self._variables
        protected = self.protected(block)
        for node in block.body:
            if node not in variables.recomputed:
                is_blended = variables.bit.get(node, 0) & protected and node not in variables.fixed
                operands = [self.shape(operand) for operand in node.operands]
                self._assign(node, VARYING if is_blended else result_shape(node, operands))
        for successor in block.successors:
            protected = self.protected(block, successor)
            for destination, source in variables.moves[block, successor]:
                if variables.bit[destination] & protected:
                    self._assign(destination, VARYING)
                elif source.op is Op.CONSTANT or source in self._shapes:
                    self._assign(destination, only_alignment(self.shape(source)))
        self._leave(rank, block)

    def _assign(self, node: Node, shape: Shape) -> None:
        known = self._shapes.get(node)
        if known != shape:
            self._shapes[node] = shape = join(known, shape, node.type.bits) if known else shape
            self._changed |= known != shape

    def _leave(self, rank: int, block: Block) -> None:
        waiting, thinned = self.waiting[rank], self.thinned[rank]
        places = [self.place_of(successor) for successor in block.successors] or [0]
        if waiting and (resumption := self.resumption(block)):
            self._changed |= bool(self.place_of(resumption) & ~self.behind_gate)
            self.behind_gate |= self.place_of(resumption)
            self._reach(waiting | 1 << self.gate, thinned or is_exit(resumption))
            if stop_of(block) is Op.BARRIER:
                places = []
        if self.diverges(block):
            self._reach(waiting | places[0] | places[1], thinned or 0 in places)
        else:
            for place in places:
                self._reach(waiting | place, thinned or not place)
        self._reach(waiting, thinned)  # the block may have no lanes, and be skipped

    def _reach(self, places: int, thinned: bool) -> None:
        if places:
            first, others = earliest(places), places & (places - 1)
            self._changed |= bool(others & ~self.waiting[first]) or thinned > self.thinned[first]
            self.waiting[first] |= others
            self.thinned[first] |= thinned
