"""A routine of the kernel IR is a function from vectors of 32 lanes to others. It runs in every lane."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from zluda_py.cpu_backend import arithmetic, slots
from zluda_py.cpu_backend.patterns import LanePatterns
from zluda_py.cpu_backend.shapes import constant_shape, result_shape
from zluda_py.cpu_backend.slices import Slice, slices
from zluda_py.cpu_backend.vectors import ATTRIBUTES, Lanes, Module, VectorBuilder, i32, varying
from zluda_py.kernel_ir.nodes import WARP_SIZE, Node, Op, Routine, Type
from zluda_py.llvm_ir import Operand, literal, type_name

_QUAD = 4
_QUAD_TYPE = type_name(Type.I32, _QUAD)
_SUMS_IN_FLIGHT = 8  # registers: two multipliers, each four cycles deep


def call_routine(code: VectorBuilder, routine: Routine, arguments: Sequence[Lanes]) -> list[Lanes]:
    if routine.name not in code.module.definitions:
        code.module.definitions[routine.name] = _definition(code.module, routine)
    vectors = [code.vector(argument) for argument in arguments]
    return [varying(Type.I32, each) for each in slots.call(code, routine.name, vectors, len(routine.results))]


def _definition(module: Module, routine: Routine) -> str:
    code = VectorBuilder(module)
    parameters = {node: index for index, node in enumerate(routine.parameters)}
    values: dict[Node, Lanes] = {}

    def value(node: Node) -> Lanes:
        if node.op is Op.CONSTANT:
            return Lanes(node.type, constant_shape(node), (literal(node.type, node.detail),))
        return varying(Type.I32, slots.take(code, parameters[node])) if node in parameters else values[node]

    code.start_block("entry")
    sliced = _last_steps(routine, module.patterns)
    for node in routine.body:
        if node in sliced:
            continue
        operands = [value(operand) for operand in node.operands]
        shape = result_shape(node, [operand.shape for operand in operands])
        if node.op is Op.LANE_ID:
            values[node] = Lanes(node.type, shape, (i32(0),))
        elif node.op is Op.SHUFFLE:
            values[node] = arithmetic.shuffle(code, node, *operands)
        else:
            values[node] = arithmetic.compute(code, node, operands, shape)
    steps = [node for node in routine.body if node in sliced]
    for slice in _in_slices(code, steps, value):
        for index, result in enumerate(routine.results, len(parameters)):
            slots.give(code, index, slice.vector(result), slice.lanes.start)
    code.do("ret void")
    listed = ", ".join(map(str, slots.parameters(len(parameters) + len(routine.results))))
    return code.definition(f"internal void @{routine.name}({listed}) noinline {ATTRIBUTES}")


def _last_steps(routine: Routine, patterns: LanePatterns) -> set[Node]:
    """The operations whose results no other lane reads. A slice of the warp can do them by itself."""
    whole: set[Node] = set()
    for node in reversed(routine.body):
        is_fixed_shuffle = node.op is Op.SHUFFLE and patterns.of(node.operands[1])
        if not (is_fixed_shuffle or arithmetic.is_lanewise(node)):
            whole.add(node)
        if node in whole or is_fixed_shuffle:
            whole.update(node.operands)
    return {node for node in routine.body if node not in whole}


def _in_slices(code: VectorBuilder, steps: list[Node], outer: Callable[[Node], Lanes]) -> Iterator[Slice]:
    patterns = {
        node: code.module.patterns.of(node.operands[1]) or [] for node in steps if node.op is Op.SHUFFLE
    }
    quads = _stored_quads(code, patterns, outer)
    terms = {node for node in steps if node.op in (Op.FMA, Op.INTRINSIC)}
    sums = len(terms - {node.operands[-1] for node in terms}) or 1
    for slice in slices(code, outer, registers=max(_SUMS_IN_FLIGHT // sums, 1)):
        code.do('fence syncscope("singlethread") acq_rel')  # or LLVM would keep the loads for the next slice
        for node in steps:
            if node in quads:
                quad = code.load(_QUAD_TYPE, quads[node], 16)
                slice.values[node] = code.pick(quad, (lane % _QUAD for lane in slice.lanes))
            elif node in patterns:
                source = code.vector(outer(node.operands[0]))
                slice.values[node] = code.pick(source, (patterns[node][lane] for lane in slice.lanes))
            else:
                slice.compute(node)
        yield slice


def _stored_quads(
    code: VectorBuilder, patterns: dict[Node, list[int]], outer: Callable[[Node], Lanes]
) -> dict[Node, Operand]:
    """Where to find the shuffles that give every four lanes the same. A load repeats those for nothing."""
    by_source = defaultdict(list)
    for node, pattern in patterns.items():
        if pattern == pattern[:_QUAD] * (WARP_SIZE // _QUAD):
            by_source[node.operands[0]].append(node)
    places: dict[Node, Operand] = {}
    for source, nodes in by_source.items():
        # In this order, elements stay in their 128 bits of a register.
        nodes.sort(key=lambda node: (patterns[node][0] % _QUAD, patterns[node][0]))
        table = code.pick(code.vector(outer(source)), (i for node in nodes for i in patterns[node][:_QUAD]))
        start = code.emit("ptr", f"alloca {table.type}, align 64")
        code.do(f"store volatile {table}, {start}, align 64")  # volatile, so that the loads stay loads
        places |= {node: code.offset(start, 4 * _QUAD * index) for index, node in enumerate(nodes)}
    return places
