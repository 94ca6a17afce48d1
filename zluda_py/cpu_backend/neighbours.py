"""Finds loads of neighbouring values that can be one load.

A GPU's compiler must keep them apart unless it knows their alignment. x86 asks for none, and a scattered load
of several values costs it little more than a load of one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from zluda_py.cpu_backend.shapes import Shape
from zluda_py.cpu_backend.vectors import Lanes, VectorBuilder, varying
from zluda_py.kernel_ir.nodes import INTEGER_OF_WIDTH, PURE, WARP_SIZE, Block, Node, Op, Space, Type
from zluda_py.llvm_ir import type_name

_WIDEST_LOAD = 16
_BLIND_TO_MEMORY = PURE | {Op.SHUFFLE, Op.BALLOT, Op.CALL}


class Part(NamedTuple):
    whole: Node  # a load that is in no block. It is made in place of the first of its parts to run
    offset: int  # in bits


def value_of(code: VectorBuilder, part: Part, type: Type, loaded: Sequence[Lanes]) -> Lanes:
    index, shift = divmod(part.offset, part.whole.type.bits)
    if type is part.whole.type:
        return loaded[index]
    shifted = code.binary("lshr", loaded[index].parts[0], shift)
    bits = code.cast("trunc", shifted, type_name(INTEGER_OF_WIDTH[type.bits], WARP_SIZE))
    return varying(type, code.cast("bitcast", bits, type_name(type, WARP_SIZE)))


def merged_loads(block: Block, shape_of: Callable[[Node], Shape]) -> dict[Node, Part]:
    parts: dict[Node, Part] = {}
    for loads in _undisturbed_loads(block):
        first = next(iter(loads.values()))
        shape, size = shape_of(first.operands[0]), first.type.bits // 8
        # Where lanes' values would overlap, separate loads are whole vectors.
        widest = _WIDEST_LOAD if shape.varies else min(abs(shape.stride), _WIDEST_LOAD)
        for start in sorted(loads):
            if loads[start] in parts:
                continue
            available = next(n for n in range(1, len(loads) + 1) if start + n * size not in loads)
            count = 1 << max(min(available, widest // size), 1).bit_length() - 1
            if count > 1:
                whole = _widened(loads[start], count)
                parts |= {loads[start + at]: Part(whole, 8 * at) for at in range(0, count * size, size)}
    return parts


def _widened(load: Node, count: int) -> Node:
    """Narrow values travel packed into words, which shuffle faster."""
    bits, reference = count * load.type.bits, load.detail
    type = load.type if load.type.bits >= Type.I32.bits else INTEGER_OF_WIDTH[min(bits, Type.I32.bits)]
    access = replace(reference.access, count=bits // type.bits)
    return Node(Op.LOAD, type, load.operands, reference._replace(access=access))


def _undisturbed_loads(block: Block) -> Iterator[dict[int, Node]]:
    """Groups that differ only in displacement, with nothing between them that could change what they see."""
    groups: dict[Space, dict[object, dict[int, Node]]] = defaultdict(dict)
    for node in block.body:
        if node.op in _BLIND_TO_MEMORY:
            continue
        access = node.detail.access if node.op in (Op.LOAD, Op.STORE) else None
        if access is None or access.ordering or (node.op is Op.STORE and access.space is Space.GENERIC):
            ended = list(groups)
        elif node.op is Op.STORE:
            ended = [access.space, Space.GENERIC]
        else:
            ended = []
            if access.count == 1 and not access.operation:
                group = groups[access.space].setdefault((node.operands[0], node.type), {})
                group.setdefault(node.detail.displacement, node)
        for space in ended:
            yield from groups.pop(space, {}).values()
    for of_space in groups.values():
        yield from of_space.values()
