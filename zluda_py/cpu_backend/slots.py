"""The memory through which routines take and give their vectors. A call names a slot for each.

A vector stays in its slot until that is needed for another, so most calls in a row of matrix products copy
few of their operands, and a result that only goes on to the next call is never touched.
"""

from collections.abc import Sequence

from zluda_py.cpu_backend.vectors import VectorBuilder
from zluda_py.kernel_ir.nodes import WARP_SIZE, Type
from zluda_py.llvm_ir import Operand, type_name

SLOTS = Operand("ptr", "%slots")
COUNT = 96
_VECTOR = type_name(Type.I32, WARP_SIZE)
_SIZE = 4 * WARP_SIZE
_ALIGNMENT = 64
_NUMBERS_IN_WORD = 8  # a byte each


def allocate_slots(code: VectorBuilder) -> None:
    code.do(f"{SLOTS.text} = alloca [{COUNT} x {_VECTOR}], align {_ALIGNMENT}")


def parameters(vectors: int) -> list[Operand]:
    """Those of a routine that has so many operands and results together."""
    return [SLOTS, *(Operand("i64", f"%numbers{word}") for word in range(-(-vectors // _NUMBERS_IN_WORD)))]


def take(code: VectorBuilder, index: int) -> Operand:
    return code.load(_VECTOR, _named_slot(code, index), _ALIGNMENT)


def give(code: VectorBuilder, index: int, vector: Operand, first_lane: int) -> None:
    code.store(vector, code.offset(_named_slot(code, index), 4 * first_lane), 4 * code.isa.lanes)


def _named_slot(code: VectorBuilder, index: int) -> Operand:
    word, byte = divmod(index, _NUMBERS_IN_WORD)
    number = code.binary("and", code.binary("lshr", Operand("i64", f"%numbers{word}"), 8 * byte), 0xFF)
    return code.offset(SLOTS, code.binary("mul", number, _SIZE))


def call(code: VectorBuilder, function: str, arguments: Sequence[Operand], results: int) -> list[Operand]:
    assert len(arguments) + results <= COUNT
    holders = code.once(SLOTS, _Holders)
    numbers = []
    for argument in arguments:
        number, is_there = holders.slot_for(argument)
        if not is_there:
            code.store(argument, code.offset(SLOTS, number * _SIZE), _ALIGNMENT)
        numbers.append(number)
    given = [Operand(_VECTOR, f"%{code.fresh()}") for _ in range(results)]
    numbers += [holders.slot_for(vector)[0] for vector in given]
    starts = range(0, len(numbers), _NUMBERS_IN_WORD)
    words = (int.from_bytes(bytes(numbers[at : at + _NUMBERS_IN_WORD]), "little") for at in starts)
    code.do(f"call void @{function}({SLOTS}, {', '.join(f'i64 {word}' for word in words)})")
    for vector, number in zip(given, numbers[len(arguments) :], strict=True):
        code.do(f"{vector.text} = load {_VECTOR}, {code.offset(SLOTS, number * _SIZE)}, align {_ALIGNMENT}")
    return given


class _Holders:
    def __init__(self) -> None:
        self._slots: dict[Operand, int] = {}  # the one that was used longest ago comes first

    def slot_for(self, vector: Operand) -> tuple[int, bool]:
        """And whether the vector has that slot already."""
        is_there = vector in self._slots
        if is_there or len(self._slots) == COUNT:
            number = self._slots.pop(vector if is_there else next(iter(self._slots)))
        else:
            number = len(self._slots)
        self._slots[vector] = number
        return number, is_there
