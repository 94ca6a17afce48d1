"""Writes a pointer that walks through a loop as its start plus a distance, which is the same in all lanes.

Where the starts have no pattern, that leaves the loop no vector of pointers to advance: see `indices`.
"""

from zluda_py.cpu_backend.forecasts import likely_irregular
from zluda_py.kernel_ir.graph import substitute
from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Type, constant


def split_walking_pointers(kernel: Kernel) -> None:
    candidates = [
        (block, phi, back)
        for block in kernel.blocks
        for phi in block.phis
        if phi.type is Type.I64 and len(phi.operands) == 2
        for back, value in enumerate(phi.operands)
        if value.op is Op.ADD and value.operands[0] is phi and value.operands[1].op is Op.CONSTANT
    ]
    if not candidates:
        return
    irregular = likely_irregular(kernel)
    distances: dict[object, Node] = {}
    sums: dict[Node, Node] = {}
    for block, phi, back in candidates:
        start, step = phi.operands[1 - back], phi.operands[back].operands[1]
        if start not in irregular:
            continue
        if (block, step) not in distances:
            distance = distances[block, step] = Node(Op.PHI, Type.I64)
            further, zero = Node(Op.ADD, Type.I64, (distance, step)), constant(Type.I64, 0)
            distance.operands = (zero, further) if back else (further, zero)
            block.phis.append(distance)
            block.predecessors[back].body.append(further)
        sums[phi] = Node(Op.ADD, Type.I64, (start, distances[block, step]))
        block.phis.remove(phi)
        block.body.insert(0, sums[phi])
    substitute(kernel, sums)
