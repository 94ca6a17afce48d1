"""Lets threads that share a program counter take turns, in the few kernels where they wait for each other.

A wave of 64 holds two warps, which CUDA lets reach different barriers, or spin on each other's flags. On any
wave, the lanes of a warp may compete for a lock. The hardware would run one side for ever.
"""

from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.amdgpu_backend.turns.need import Region, enclose, find_need, is_meeting
from zluda_py.amdgpu_backend.turns.nesting import Loop, nested
from zluda_py.amdgpu_backend.turns.scheduler import Scheduler
from zluda_py.kernel_ir.graph import add_latch, continuation, keep_elements_with_loads, sort_blocks
from zluda_py.kernel_ir.nodes import WARP_SIZE, Block, Kernel, Op
from zluda_py.lowering.passes.simplify import simplify
from zluda_py.lowering.passes.ssa import construct_ssa


def take_turns(kernel: Kernel, processor: Processor) -> None:
    has_one_warp = kernel.max_threads is not None and kernel.max_threads <= WARP_SIZE
    pairs_warps = processor.pairs_warps and not has_one_warp
    if not (need := find_need(kernel, pairs_warps)):
        return
    _prepare(kernel, need.frees_lanes)
    if not (need := find_need(kernel, pairs_warps)):
        return
    before, blocks, end = enclose(kernel, need)
    first = continuation(before, kernel.blocks)
    Scheduler(kernel, Region(first, blocks | {first}, end, need.frees_lanes), processor.wave_size).rewrite()
    construct_ssa(kernel)
    simplify(kernel)


def _prepare(kernel: Kernel, frees_lanes: bool) -> None:
    """Makes every place at which a thread may stop the start of a block."""
    keep_elements_with_loads(kernel)
    _add_latches(nested(kernel.blocks[0], set(kernel.blocks)), set())
    sort_blocks(kernel)
    for block in list(kernel.blocks):
        _split(block, kernel.blocks, frees_lanes)
        if not block.body and not block.successors:  # one exit for all would tie distant regions together
            for source in block.predecessors[1:]:
                source.successors[source.successors.index(block)] = Block(predecessors=[source])
            del block.predecessors[1:]
    sort_blocks(kernel)


def _add_latches(parts: list[Block | Loop], added: set[Block]) -> None:
    """So that the lanes of a warp start each round of a loop together."""
    for loop in parts:
        if isinstance(loop, Loop):
            inner: set[Block] = set()
            _add_latches(loop.parts, inner)
            added |= inner | {add_latch(loop.header, loop.blocks | inner)}


def _split(block: Block, blocks: list[Block], at_meetings: bool) -> None:
    nodes, block.body = block.body, []
    has_met = False
    for node in nodes:
        is_barrier = node.op is Op.BARRIER
        if is_barrier or (at_meetings and is_meeting(node) and not has_met):
            block, has_met = continuation(block, blocks), not is_barrier
        block.body.append(node)
        if is_barrier:
            block = continuation(block, blocks)
