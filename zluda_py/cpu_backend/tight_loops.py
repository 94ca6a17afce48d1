"""Loops of one block of arithmetic that lanes leave at different times.

Such a loop runs to its end for one slice of the warp after another, so its values stay in registers, its mask
stays a vector, and no slice waits for the slowest lane of another.
"""

from collections.abc import Callable
from functools import partial, reduce

from zluda_py.cpu_backend.arithmetic import is_lanewise
from zluda_py.cpu_backend.divergence import Divergence
from zluda_py.cpu_backend.flow import Flow
from zluda_py.cpu_backend.slices import Slice, slices
from zluda_py.cpu_backend.variables import Move, Variables
from zluda_py.cpu_backend.vectors import Lanes, VectorBuilder, i32, length_of, varying
from zluda_py.kernel_ir.nodes import Block, Node, Op, Type
from zluda_py.llvm_ir import Operand, type_name

_LONGEST = 200  # each slice has a copy of the code


def is_tight(block: Block, flow: Flow, variables: Variables, plan: Divergence) -> bool:
    loop = flow.loop_headed_by.get(block)
    if not loop or loop.last != loop.first + 1 or not plan.diverges(block) or len(block.body) > _LONGEST:
        return False
    return all(node in variables.fixed or is_lanewise(node) for node in block.body)


class TightLoop:
    def __init__(
        self, code: VectorBuilder, block: Block, flow: Flow, variables: Variables, plan: Divergence
    ) -> None:
        self._code, self._block, self._plan = code, block, plan
        latch = flow.order[flow.rank[block] + 1]
        self._stays_if_true = block.successors[0] is latch
        self.exit = block.successors[self._stays_if_true]
        self.results = variables.moves[block, self.exit]
        self._carried: list[Move] = variables.moves[latch, block]
        self.invariants = [node for node in block.body if node in variables.fixed]
        self._body = [node for node in block.body if node not in variables.fixed]

    def emit(self, outer: Callable[[Node], Lanes], mask: Operand) -> list[Lanes]:
        """Gives the source of each of the `results`, as each lane left it."""
        code = self._code
        ends = [self._run(slice, mask) for slice in slices(code, outer)]
        columns = zip(self.results, zip(*ends, strict=True), strict=True)
        return [varying(move.source.type, code.concatenate(pieces)) for move, pieces in columns]

    def _run(self, slice: Slice, mask: Operand) -> list[Operand]:
        code, condition, width = self._code, self._block.condition, len(slice.lanes)
        assert condition
        starts = [self._as_held(slice, phi, phi) for phi, _ in self._carried]
        self._fetch_inputs(slice)
        entering = code.cast("sext", code.predicate(mask, slice.lanes), type_name(Type.I32, width))
        blanks = [Operand(type_name(move.source.type, width), "zeroinitializer") for move in self.results]

        before, loop, after = code.current_label, code.fresh("tight"), code.fresh("loose")
        code.jump(loop)
        code.start_block(loop)
        first_line, initial = len(code.lines), [entering, *starts, *blanks]
        running, *phis = current = [code.emit(each.type, "") for each in initial]
        slice.values |= {phi: own for (phi, _), own in zip(self._carried, phis, strict=False)}
        for node in self._body:
            slice.compute(node)
        is_running = code.compare("slt", running, 0)
        kept = zip(self.results, phis[len(starts) :], strict=True)
        results = [code.select(is_running, slice.vector(move.source), old) for move, old in kept]
        staying, goes_on = running, []
        for term in self._terms(condition):
            holds = slice.value(term) if self._stays_if_true else code.binary("xor", slice.value(term), -1)
            if holds.type == "i1":
                goes_on.append(holds)
            else:
                staying = code.binary("and", staying, code.cast("sext", holds, running.type))
        following = [staying, *(self._as_held(slice, *move) for move in self._carried), *results]
        code.branch(reduce(partial(code.binary, "and"), goes_on, self._any(staying)), loop, after)
        code.lines[first_line : first_line + len(current)] = [
            f"  {phi.text} = phi {phi.type} [{start.text}, %{before}], [{back.text}, %{loop}]"
            for phi, start, back in zip(current, initial, following, strict=True)
        ]
        code.start_block(after)
        return results

    def _terms(self, condition: Node) -> list[Node]:
        """The tests that a lane must all pass to stay. Uniform ones are best kept out of the mask."""
        is_joint = condition.op is (Op.AND if self._stays_if_true else Op.OR) and condition in self._body
        return list(condition.operands) if is_joint else [condition]

    def _fetch_inputs(self, slice: Slice) -> None:
        used = [operand for node in self._body for operand in node.operands]
        used += [move.source for move in (*self._carried, *self.results)]
        own = set(self._body)
        for node in (*used, self._block.condition):
            if node and node not in own:
                slice.value(node)

    def _as_held(self, slice: Slice, phi: Node, source: Node) -> Operand:
        if not self._plan.shape(phi).is_uniform:
            return slice.vector(source)
        value = slice.value(source)
        return self._code.extract(value, i32(0)) if value.type[0] == "<" else value

    def _any(self, mask: Operand) -> Operand:
        code, lanes = self._code, self._code.isa.lanes
        merged = reduce(partial(code.binary, "or"), code.cut(mask, length_of(mask) // lanes))
        return code.any_of(code.cast("bitcast", code.compare("slt", merged, 0), f"i{lanes}"))
