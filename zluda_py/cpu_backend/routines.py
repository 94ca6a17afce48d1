"""A routine of the kernel IR is a function from vectors of 32 lanes to others. It runs in every lane."""

from collections.abc import Sequence

from zluda_py.cpu_backend import arithmetic
from zluda_py.cpu_backend.shapes import constant_shape, result_shape
from zluda_py.cpu_backend.vectors import ATTRIBUTES, Lanes, Module, VectorBuilder, i32, varying
from zluda_py.kernel_ir.nodes import WARP_SIZE, Node, Op, Routine, Type
from zluda_py.llvm_ir import Operand, literal, type_name

_VECTOR = type_name(Type.I32, WARP_SIZE)


def call_routine(code: VectorBuilder, routine: Routine, arguments: Sequence[Lanes]) -> list[Lanes]:
    type = f"[{len(routine.results)} x {_VECTOR}]"
    if routine.name not in code.module.definitions:
        code.module.definitions[routine.name] = _definition(code.module, routine, type)
    listed = ", ".join(str(code.vector(argument)) for argument in arguments)
    results = code.emit(type, f"call {type} @{routine.name}({listed})")
    indices = range(len(routine.results))
    return [varying(Type.I32, code.emit(_VECTOR, f"extractvalue {results}, {index}")) for index in indices]


def _definition(module: Module, routine: Routine, type: str) -> str:
    code = VectorBuilder(module)
    parameters = [Operand(_VECTOR, f"%p{index}") for index in range(len(routine.parameters))]
    values = {node: varying(Type.I32, own) for node, own in zip(routine.parameters, parameters, strict=True)}

    def value(node: Node) -> Lanes:
        if node.op is Op.CONSTANT:
            return Lanes(node.type, constant_shape(node), (literal(node.type, node.detail),))
        return values[node]

    code.start_block("entry")
    for node in routine.body:
        operands = [value(operand) for operand in node.operands]
        shape = result_shape(node, [operand.shape for operand in operands])
        if node.op is Op.LANE_ID:
            values[node] = Lanes(node.type, shape, (i32(0),))
        elif node.op is Op.SHUFFLE:
            values[node] = arithmetic.shuffle(code, node, *operands)
        else:
            values[node] = arithmetic.compute(code, node, operands, shape)
    results = Operand(type, "poison")
    for index, result in enumerate(routine.results):
        results = code.emit(type, f"insertvalue {results}, {code.vector(value(result))}, {index}")
    code.do(f"ret {results}")
    listed = ", ".join(map(str, parameters))
    return code.definition(f"internal {type} @{routine.name}({listed}) noinline {ATTRIBUTES}")
