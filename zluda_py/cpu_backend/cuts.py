"""Cuts long basic blocks of LLVM text into pieces that fall through into each other.

Instruction selection and register allocation take time quadratic in a block's length. LLVM would join the
pieces again, but leaves alone a block whose address is taken.
"""

import re

LONGEST_BLOCK = 400  # lines
_PHI_SOURCE = re.compile(r"(?<=, %)[\w.]+(?=\])")


def cut_long_blocks(name: str, definition: str) -> str:
    header, *lines = definition.split("\n")
    if len(lines) <= LONGEST_BLOCK:
        return definition
    result, last_piece = [header], {}
    cuts: list[str] = []
    label, length = "", 0
    for line in lines:
        if line.endswith(":"):
            label, length = line[:-1], 0
        elif " = phi " not in line and " = alloca " not in line:
            if length >= LONGEST_BLOCK and line.startswith("  "):
                piece = last_piece[label] = f"cut{len(cuts)}"
                cuts.append(f'ptr blockaddress(@"{name}", %{piece})')
                result += [f"  br label %{piece}", f"{piece}:"]
                length = 0
            length += 1
        result.append(line)
    if not cuts:
        return definition
    for index, line in enumerate(result):
        if " = phi " in line:
            result[index] = _PHI_SOURCE.sub(lambda source: last_piece.get(source[0], source[0]), line)
    table = f'@"cuts of {name}" = constant [{len(cuts)} x ptr] [{", ".join(cuts)}], section "llvm.metadata"'
    return "\n".join([*result, table, ""])
