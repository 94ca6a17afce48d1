"""What is known of the size of an f32, or of the word that holds one."""

import struct

from zluda_py.kernel_ir.nodes import Node, Op

EXPONENT, MAGNITUDE = 0x7F800000, 0x7FFFFFFF
_LARGE = (127 - 100) << 23  # a sum with a number this large is zero or normal, and no subnormal changes it
_KEEPS_MAGNITUDE = (Op.BITCAST, Op.FNEG, Op.FABS)


def unflushed(node: Node) -> Node:
    return node.operands[0] if node.op is Op.FLUSH else node


def number_of(node: Node) -> float | None:
    """Its value, if it is a constant."""
    if node.op is not Op.CONSTANT or node.type.bits != 32:
        return None
    return float(struct.unpack("<f", node.detail.to_bytes(4, "little"))[0])


def origin(node: Node) -> Node:
    while node.op in (Op.BITCAST, Op.FLUSH):
        node = node.operands[0]
    return node


def is_subnormal_constant(node: Node) -> bool:
    return bool(node.detail & MAGNITUDE) and not node.detail & EXPONENT


def is_large(node: Node) -> bool:
    while node.op is Op.FLUSH or node.op in _KEEPS_MAGNITUDE:
        node = node.operands[0]
    if node.op is Op.OR:  # as in copysign(constant, x)
        node = node.operands[1]
    return node.op is Op.CONSTANT and node.type.bits == 32 and bool(node.detail & EXPONENT >= _LARGE)
