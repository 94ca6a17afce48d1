"""Work that goes lane by lane. It is kept out of line, because LLVM is slow to compile 32 copies of it.

A helper reads and writes vectors in its caller's buffers, and leaves every register as it found it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from zluda_py.cpu_backend.slots import allocate_slots
from zluda_py.cpu_backend.vectors import ATTRIBUTES, Lanes, VectorBuilder, i32
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name

_KEEPS_REGISTERS = '"no_caller_saved_registers"'  # only x86 heeds it
_BUFFER_ALIGNMENT = 64
_MAX_LANE_BYTES = 16  # the widest access, or the two operands of an atomic

# The caller's buffers. One holds a vector of addresses; the other holds vectors of values, one after another.
ADDRESSES = Operand("ptr", "%addresses")
VALUES = Operand("ptr", "%values")


def allocate_buffers(code: VectorBuilder) -> None:
    for buffer in (ADDRESSES, VALUES):
        code.do(f"{buffer.text} = alloca [{WARP_SIZE * _MAX_LANE_BYTES} x i8], align {_BUFFER_ALIGNMENT}")
    allocate_slots(code)


def call_helper(code: VectorBuilder, name: str, write_body: Callable[..., None], *arguments: Operand) -> None:
    """`write_body` gets the helper's builder and its parameters, the first time that `name` is called."""
    # Given an argument in half of a register, LLVM's caller counts on the whole, which the callee overwrites.
    passed = [code.cast("zext", each, "i64") if each.type == "i32" else each for each in arguments]
    if name not in code.module.definitions:
        helper = VectorBuilder(code.module)
        parameters = [Operand(argument.type, f"%p{index}") for index, argument in enumerate(passed)]
        helper.start_block("entry")
        narrowed = (
            helper.cast("trunc", parameter, "i32") if argument.type == "i32" else parameter
            for parameter, argument in zip(parameters, arguments, strict=True)
        )
        write_body(helper, *narrowed)
        helper.do("ret void")
        signature = ", ".join(map(str, (ADDRESSES, VALUES, *parameters)))
        attributes = f"noinline {code.isa.architecture.helper_attributes} {ATTRIBUTES}"
        header = f'internal void @"{name}"({signature}) {attributes}'
        code.module.definitions[name] = helper.definition(header)
    code.do(f'call void @"{name}"({", ".join(map(str, (ADDRESSES, VALUES, *passed)))}) {_KEEPS_REGISTERS}')


def put_vectors(code: VectorBuilder, type: Type, vectors: Sequence[Operand]) -> None:
    for index, vector in enumerate(vectors):
        code.store(vector, code.offset(VALUES, index * _vector_size(type)), _vector_alignment(type))


def take_vectors(code: VectorBuilder, type: Type, count: int) -> list[Operand]:
    places = (code.offset(VALUES, index * _vector_size(type)) for index in range(count))
    return [code.load(type_name(type, WARP_SIZE), place, _vector_alignment(type)) for place in places]


def lane_slot(code: VectorBuilder, buffer: Operand, type: Type, lane: Operand, index: int = 0) -> Operand:
    """Where a lane's element of the buffer's `index`th vector is."""
    element = code.emit("ptr", f"getelementptr {type.llvm}, {buffer}, {lane}")
    return code.offset(element, index * _vector_size(type))


def lane_address(code: VectorBuilder, address: Lanes, lane: Operand) -> Operand:
    type, shape = address.type, address.shape
    if shape.varies:
        return code.load(type.llvm, lane_slot(code, ADDRESSES, type, lane))

    def of_run(parts: Sequence[Operand]) -> Operand:
        chosen = parts[0]
        for run, part in enumerate(parts[1:], 1):
            chosen = code.select(code.compare("uge", lane, run * shape.width), part, chosen)
        return chosen

    wide = code.binary("and", lane, shape.width - 1)
    narrow = code.cast("trunc", wide, "i32")
    result = code.binary(
        "add", of_run(address.bases), code.binary("mul", wide if type is Type.I64 else narrow, shape.stride)
    )
    if not shape.wrap:
        return result
    wrapped = code.compare("ugt", code.binary("mul", narrow, shape.wrap.step), of_run(address.rooms))
    return code.select(wrapped, code.binary("add", result, shape.wrap.jump), result)


@contextmanager
def each_lane(code: VectorBuilder, mask: Operand) -> Iterator[Operand]:
    """Repeats its body for the lanes of a mask that has some, and gives the lane's number."""
    before, loop, latch, after = code.current_label, *(code.fresh("lane") for _ in range(3))
    rest = Operand("i32", f"%{code.fresh()}")
    code.jump(loop)
    code.start_block(loop)
    remaining = code.phi([(mask, before), (rest, latch)])
    yield code.cast("zext", code.first_lane(remaining), "i64")
    code.jump(latch)
    code.start_block(latch)
    code.do(f"{rest.text} = and {remaining}, {code.binary('add', remaining, i32(-1)).text}")
    code.branch(code.any_of(rest), loop, after)
    code.start_block(after)


def _vector_size(type: Type) -> int:
    return WARP_SIZE * type.bits // 8


def _vector_alignment(type: Type) -> int:
    return min(_vector_size(type), _BUFFER_ALIGNMENT)
