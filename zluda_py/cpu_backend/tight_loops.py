"""Loops of one block that change no memory, and in which no lane looks at another.

Such a loop can run to its end for one slice of the warp after another, so that its values stay in registers.
If lanes leave at different times, the mask stays a vector, and no slice waits for another's slowest lane.
"""

from functools import partial, reduce

from zluda_py.cpu_backend.arithmetic import is_lanewise
from zluda_py.cpu_backend.body import Bodies
from zluda_py.cpu_backend.divergence import Divergence
from zluda_py.cpu_backend.flow import Flow
from zluda_py.cpu_backend.slices import Slice, slices
from zluda_py.cpu_backend.variables import Variables
from zluda_py.cpu_backend.vectors import Lanes, VectorBuilder, length_of, varying
from zluda_py.kernel_ir.nodes import WARP_SIZE, Block, Node, Op, Space, Type
from zluda_py.llvm_ir import Operand, type_name

_LONGEST = 400  # each slice has a copy of the code
_REGISTERS = 16  # carried values that fill more are spilled, and they still are if a slice's fill twice that
_WIDEST_STRIDE = 16


class TightLoop:
    def __init__(
        self, code: VectorBuilder, block: Block, flow: Flow, variables: Variables, plan: Divergence
    ) -> None:
        self._code, self._block, self._shape = code, block, plan.shape
        self._diverges = plan.diverges(block)
        latch = flow.order[flow.rank[block] + 1]
        self._stays_if_true = block.successors[0] is latch
        self.exit = block.successors[self._stays_if_true]
        self.results = variables.moves[block, self.exit]
        self._carried = variables.moves[latch, block]
        self.invariants = [node for node in block.body if node in variables.fixed]
        self._body = [node for node in block.body if node not in variables.fixed]
        self._words = sum(-(-phi.type.bits // 32) for phi, _ in self._carried if plan.shape(phi).varies)

    @classmethod
    def at(
        cls,
        code: VectorBuilder,
        block: Block,
        flow: Flow,
        variables: Variables,
        plan: Divergence,
        is_whole: bool,
    ) -> "TightLoop | None":
        """The loop that the block heads, if it can be sliced and gains by that."""
        loop = flow.loop_headed_by.get(block)
        if not loop or loop.last != loop.first + 1 or not block.condition or len(block.body) > _LONGEST:
            return None
        tight = cls(code, block, flow, variables, plan)
        can_slice = (is_lanewise(node) or (is_whole and tight._is_plain_load(node)) for node in tight._body)
        return tight if tight._gains() and all(can_slice) else None

    def _gains(self) -> bool:
        lanes = self._code.isa.lanes
        return self._diverges or (
            lanes == 8 and _REGISTERS * lanes // WARP_SIZE < self._words <= 2 * _REGISTERS
        )

    def _is_plain_load(self, node: Node) -> bool:
        """One that a whole warp does with no test and no helper."""
        if node.op is not Op.LOAD:
            return node.op is Op.ELEMENT
        access, address = node.detail.access, self._shape(node.operands[0])
        if access.ordering or access.operation or address.varies or address.wrap:
            return False
        is_dense = 4 * access.count <= address.stride <= _WIDEST_STRIDE and not address.stride % 4
        return address.is_flat or (is_dense and node.type.bits == 32 and access.space is Space.SHARED)

    def emit(self, bodies: Bodies, mask: Operand) -> list[Lanes]:
        """Gives the source of each of the `results`, as each lane left it."""
        code = self._code
        starts = [bodies.value(phi) for phi, _ in self._carried]
        registers = 2 if 2 * self._words < _REGISTERS else 1
        ends = [self._run(slice, bodies, starts, mask) for slice in slices(code, bodies.value, registers)]
        columns = map(code.concatenate, zip(*ends, strict=True))
        return [
            varying(source.type, next(columns)) if self._shape(copy).varies else bodies.value(source)
            for copy, source in self.results
        ]

    def _run(self, slice: Slice, bodies: Bodies, starts: list[Lanes], mask: Operand) -> list[Operand]:
        """Gives the slice's part of each result that varies."""
        code, width = self._code, len(slice.lanes)
        results = [source for copy, source in self.results if self._shape(copy).varies]
        self._fetch_inputs(slice)
        initial = [(slice.part(start.parts[0]),) if start.shape.varies else start.parts for start in starts]
        if self._diverges:
            initial.append(
                (code.cast("sext", code.predicate(mask, slice.lanes), type_name(Type.I32, width)),)
            )
            initial.append(tuple(Operand(type_name(node.type, width), "zeroinitializer") for node in results))

        before, loop, after = code.current_label, code.fresh("tight"), code.fresh("loose")
        code.jump(loop)
        code.start_block(loop)
        line = len(code.lines)
        phis = [tuple(code.emit(part.type, "") for part in parts) for parts in initial]
        bodies.start_slice(slice.lanes)
        for (phi, _), start, parts in zip(self._carried, starts, phis, strict=False):
            if start.shape.varies:
                (slice.values[phi],) = parts
            else:
                bodies.bind(phi, start._replace(parts=parts))
        for node in self._body:
            if self._shape(node).varies and is_lanewise(node):
                slice.compute(node)
            else:
                bodies.bind(node)
        following = [self._next_parts(slice, bodies, *move) for move in self._carried]
        ends = list(map(slice.vector, results))
        if self._diverges:
            (running,), earlier = phis[-2:]
            ends = list(map(partial(code.select, code.compare("slt", running, 0)), ends, earlier))
            staying, goes_on = self._staying(slice, running)
            following += [(staying,), tuple(ends)]
        else:
            (goes_on,) = self._tests(slice, self._block.condition, split=False)
        code.branch(goes_on, loop, after)
        for versions in zip(phis, initial, following, strict=True):
            for own, first, back in zip(*versions, strict=True):
                incoming = f"[{first.text}, %{before}], [{back.text}, %{code.current_label}]"
                code.lines[line], line = f"  {own.text} = phi {own.type} {incoming}", line + 1
        code.start_block(after)
        return ends

    def _fetch_inputs(self, slice: Slice) -> None:
        """So that they are made before the loop."""
        own = {*self._body, *(phi for phi, _ in self._carried)}
        for node in self._body:
            for operand in node.operands:
                if operand not in own and self._shape(node).varies and is_lanewise(node):
                    slice.value(operand)

    def _next_parts(self, slice: Slice, bodies: Bodies, phi: Node, source: Node) -> tuple[Operand, ...]:
        shape = self._shape(phi)
        return (
            (slice.vector(source),)
            if shape.varies
            else self._code.reshaped(bodies.value(source), shape).parts
        )

    def _tests(self, slice: Slice, condition: Node | None, split: bool) -> list[Operand]:
        """What must all hold for a lane to stay."""
        assert condition
        is_joint = condition.op is (Op.AND if self._stays_if_true else Op.OR) and condition in self._body
        tests = map(slice.value, condition.operands if split and is_joint else [condition])
        return [test if self._stays_if_true else self._code.binary("xor", test, -1) for test in tests]

    def _staying(self, slice: Slice, mask: Operand) -> tuple[Operand, Operand]:
        """The next mask, and whether to go on. A uniform test is best kept out of the mask."""
        code, lanes, uniform = self._code, self._code.isa.lanes, []
        for test in self._tests(slice, self._block.condition, split=True):
            if test.type == "i1":
                uniform.append(test)
            else:
                mask = code.binary("and", mask, code.cast("sext", test, mask.type))
        merged = reduce(partial(code.binary, "or"), code.cut(mask, length_of(mask) // lanes))
        has_lanes = code.any_of(code.cast("bitcast", code.compare("slt", merged, 0), f"i{lanes}"))
        return mask, reduce(partial(code.binary, "and"), uniform, has_lanes)
