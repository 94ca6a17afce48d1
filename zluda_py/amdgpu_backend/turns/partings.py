"""Where the threads of a wave, or of a warp, may be apart."""

from collections import defaultdict
from collections.abc import Iterator

from zluda_py.amdgpu_backend.turns.nesting import flattened, nested
from zluda_py.kernel_ir.graph import reaching, reverse_postorder
from zluda_py.kernel_ir.nodes import WARP_SIZE, Block, Kernel, Node, Op, Space

_VARYING = {Op.THREAD_ID, Op.LANE_ID, Op.ATOMIC, Op.SHUFFLE, Op.BALLOT, Op.CALL, Op.WARP_INTRINSIC}


class Partings:
    """Only the `busy` blocks count: a thread that leaves them may as well have exited."""

    def __init__(self, kernel: Kernel, busy: set[Block], lanes: int) -> None:
        self._kernel = kernel
        self._busy = busy
        self._lanes = lanes
        order = flattened(nested(kernel.blocks[0], set(kernel.blocks)))
        self._rank = {block: rank for rank, block in enumerate(order)}
        self._users: dict[Node, list[tuple[Block, Node | None]]] = defaultdict(list)  # None for a branch
        for block in kernel.blocks:
            for node in (*block.phis, *block.body):
                for operand in node.operands:
                    self._users[operand].append((block, node))
            if block.condition is not None:
                self._users[block.condition].append((block, None))

        self.zones: dict[Block, set[Block]] = {}  # for each branch that parts them: up to where they meet
        varying: set[Node] = set()
        pending: list[tuple[Block, Node | None]] = [
            (block, node) for block in kernel.blocks for node in block.body if self._varies(node)
        ]
        while pending:
            block, user = pending.pop()
            if user is None:
                if block not in self.zones and busy.issuperset(block.successors):
                    pending += self._part_at(block)
            elif user not in varying and not self._is_common(user):
                varying.add(user)
                pending += self._users[user]
        self.apart: set[Block] = set().union(*self.zones.values())

    def _varies(self, node: Node) -> bool:
        if node.op is Op.LOAD:
            space = node.detail.space
            is_own = space is Space.LOCAL or (space is Space.GENERIC and self._kernel.local_size > 0)
            return is_own or node.detail.operation is not None
        if node.op is Op.INTRINSIC:  # as one that counts lanes
            return all(operand.op is Op.CONSTANT for operand in node.operands)
        return node.op in _VARYING

    def _is_common(self, node: Node) -> bool:
        """Whether the lanes agree on it, whatever varies among its operands."""
        if node.op is Op.BALLOT:
            return self._lanes == WARP_SIZE
        block = self._kernel.block
        if not block or (block[0] % self._lanes and block[1:] != (1, 1)):  # else they lie in one row
            return False
        match node.op, node.operands:
            case Op.THREAD_ID, _:
                return bool(node.detail)
            case op, (Node(Op.THREAD_ID, detail=0), Node(Op.CONSTANT, detail=int(number))):
                if op is Op.ICMP and node.detail not in ("eq", "ne"):
                    return (number + (node.detail[1:] in ("gt", "le"))) % self._lanes == 0
                return op in (Op.LSHR, Op.ASHR) and 1 << number >= self._lanes
        return False

    def _part_at(self, branch: Block) -> Iterator[tuple[Block, Node | None]]:
        """Gives what now varies: the phis on the way, and later uses of what a loop left behind."""
        zone, front = set[Block](), set(branch.successors)
        while len(front) > 1:
            zone.add(block := min(front, key=self._rank.__getitem__))
            front = (front | self._busy.intersection(block.successors)) - zone
        if not zone <= reaching(list(front), within=zone):  # some have work to finish, and never come
            zone, front = set(reverse_postorder(branch, lambda block: block.successors)), set()
            if not zone.intersection(branch.predecessors):
                zone.remove(branch)
        self.zones[branch] = zone
        for block in zone | front:
            yield from ((block, phi) for phi in block.phis)
        if branch in zone:
            values = (node for block in zone for node in block.body)
            yield from (use for node in values for use in self._users[node] if use[0] not in zone)
