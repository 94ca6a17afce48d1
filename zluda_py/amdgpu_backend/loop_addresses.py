"""Regroups a loop's global addresses as `fixed + scale * moving`, so that LLVM can hoist the fixed part.

nvcc often leaves `base + scale * (moving + offset)`. LLVM would mend that by widening the loop's counter, but
PTX does not promise that it never overflows. All the arithmetic here is modulo 2^64, and so exact.
"""

from collections import Counter
from typing import NamedTuple

from zluda_py.kernel_ir.graph import loops
from zluda_py.kernel_ir.nodes import PURE, Block, Kernel, Node, Op, Space
from zluda_py.lowering.late import rewrite
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import U64
from zluda_py.semantics.value import Value

_MOST_BASES = 8  # in a loop, since each may take two registers throughout
_DEPTH = 6

Terms = tuple[tuple[Node, int], ...]  # values, each with its factor


class _Sum(NamedTuple):
    fixed: Terms
    moving: Terms
    constant: int


def regroup_loop_addresses(kernel: Kernel, machine: Machine) -> None:
    sums: dict[Node, _Sum] = {}
    seen: set[Block] = set()
    ranks = {block: rank for rank, block in enumerate(kernel.blocks)}
    for loop in sorted((blocks for _, blocks in loops(kernel)), key=len):
        in_order = sorted(loop, key=ranks.__getitem__)
        moving = _moving_values(in_order)
        nodes = (node for block in in_order if block not in seen for node in block.body)
        addresses = (node.operands[0] for node in nodes if _is_global_access(node))
        found = {address: _as_sum(address, moving) for address in addresses}
        found = {key: each for key, each in found.items() if len(each.moving) == 1 and len(each.fixed) > 1}
        if len({each.fixed for each in found.values()}) <= _MOST_BASES:
            sums |= found
        seen |= loop
    if sums:
        rewrite(kernel, machine, {Op.ADD: lambda m, node: _write(m, sums[node]) if node in sums else None})


def _is_global_access(node: Node) -> bool:
    return node.op in (Op.LOAD, Op.STORE, Op.ATOMIC) and node.detail.space is Space.GLOBAL


def _moving_values(loop: list[Block]) -> set[Node]:
    moving: set[Node] = set()
    for block in loop:
        moving.update(block.phis)
        for node in block.body:
            is_steady = node.op in PURE or (node.op is Op.LOAD and node.detail.space is Space.ARGUMENTS)
            if not is_steady or not moving.isdisjoint(node.operands):
                moving.add(node)
    return moving


def _as_sum(address: Node, moving: set[Node]) -> _Sum:
    factors = Counter[Node]()

    def visit(node: Node, factor: int, depth: int) -> None:
        can_open = depth < _DEPTH and node in moving
        if can_open and node.op in (Op.ADD, Op.SUB):
            visit(node.operands[0], factor, depth + 1)
            visit(node.operands[1], factor if node.op is Op.ADD else -factor, depth + 1)
        elif can_open and node.op in (Op.SHL, Op.MUL) and node.operands[1].op is Op.CONSTANT:
            number = node.operands[1].detail
            visit(node.operands[0], factor << number if node.op is Op.SHL else factor * number, depth + 1)
        else:
            factors[node] += factor

    visit(address, 1, 0)
    terms = factors.items()
    return _Sum(
        tuple(term for term in terms if term[0] not in moving and term[0].op is not Op.CONSTANT),
        tuple(term for term in terms if term[0] in moving),
        sum(node.detail * factor for node, factor in terms if node.op is Op.CONSTANT),
    )


def _write(m: Machine, parts: _Sum) -> Value:
    first, *others = (Value(m, node, U64) * factor for node, factor in (*parts.fixed, *parts.moving))
    return sum(others, first) + parts.constant
