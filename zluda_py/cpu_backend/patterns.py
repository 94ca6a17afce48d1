"""Values that depend on nothing but the lane's number, and so are known in every lane beforehand."""

from zluda_py.kernel_ir.folding import Folder
from zluda_py.kernel_ir.nodes import PURE, WARP_SIZE, Node, Op, constant

_MAX_DEPTH = 32


class LanePatterns:
    def __init__(self) -> None:
        self._known: dict[Node, list[Node] | None] = {}
        self._folder = Folder()

    def of(self, node: Node) -> list[int] | None:
        constants = self._constants(node, _MAX_DEPTH)
        return [each.detail for each in constants] if constants else None

    def _constants(self, node: Node, depth: int) -> list[Node] | None:
        if node not in self._known:
            self._known[node] = self._evaluate(node, depth)
        return self._known[node]

    def _evaluate(self, node: Node, depth: int) -> list[Node] | None:
        if node.op is Op.CONSTANT:
            return [node] * WARP_SIZE
        if node.op is Op.LANE_ID:
            return [constant(node.type, lane) for lane in range(WARP_SIZE)]
        if node.op not in PURE or not node.operands or not depth:
            return None
        operands = []
        for operand in node.operands:
            if not (constants := self._constants(operand, depth - 1)):
                return None
            operands.append(constants)
        lanes = zip(*operands, strict=True)
        results = [self._folder.pure(node.op, node.type, own, node.detail) for own in lanes]
        return results if all(result.op is Op.CONSTANT for result in results) else None
