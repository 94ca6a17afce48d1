"""Finds the text of a string literal from its address."""

import re

from zluda_py.kernel_ir.nodes import Op, Space
from zluda_py.lowering.initializers import describe_variable
from zluda_py.ptx_parser import Module
from zluda_py.semantics.value import Value

# PTX cannot say that a global variable never changes, but NVIDIA's compilers and clang name literals so.
_LITERAL = re.compile(r"(\$str|_\$_str)([$_]+\d+)*")


def literal_at(address: Value, module: Module) -> bytes | None:
    """Sees only an address that was taken in the same basic block, which is where compilers take it."""
    node = address.node
    if (
        node.op is not Op.LOAD
        or node.detail.space is not Space.ARGUMENTS
        or node.operands[0].op is not Op.CONSTANT
    ):
        return None
    slots = address.machine.layout.symbols
    name = next((name for name, slot in slots.items() if slot == node.operands[0].detail), "")
    if not _LITERAL.fullmatch(name) or module.variable(name).linkage:
        return None
    image = describe_variable(module, name)
    text = image.initial.partition(b"\0")[0]
    return text if len(text) < image.size and not image.relocations else None
