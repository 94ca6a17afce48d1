"""`dp4a` by the processor's own sums of products. LLVM does not find them in the portable definition."""

from collections.abc import Sequence
from typing import NamedTuple

from zluda_py.cpu_backend.vectors import VectorBuilder, length_of, repeated
from zluda_py.kernel_ir.nodes import Type
from zluda_py.llvm_ir import Operand, type_name

_SIGN_BITS = 0x80808080


class ByteProduct(NamedTuple):
    """The detail of an INTRINSIC whose operands are two words of four bytes, and a total to add to."""

    left_is_signed: bool
    right_is_signed: bool


def multiply_bytes(code: VectorBuilder, signs: ByteProduct, operands: Sequence[Operand]) -> Operand:
    multiply = _by_bytes if code.isa.byte_product else _by_halves
    registers = zip(
        *(code.cut(operand, length_of(operand) // code.isa.lanes) for operand in operands), strict=True
    )
    return code.concatenate([multiply(code, signs, *each) for each in registers])


def _by_bytes(code: VectorBuilder, signs: ByteProduct, a: Operand, b: Operand, total: Operand) -> Operand:
    def accumulate(total: Operand, *unsigned_and_signed: Operand) -> Operand:
        assert code.isa.byte_product
        as_bytes = type_name(Type.I8, 4 * code.isa.lanes)
        factors = [code.cast("bitcast", each, as_bytes) for each in unsigned_and_signed]
        return code.call(total.type, code.isa.byte_product, total, *factors)

    if signs.left_is_signed != signs.right_is_signed:
        return accumulate(total, b, a) if signs.left_is_signed else accumulate(total, a, b)
    # Flipping its top bit gives a byte the other signedness, and adds what that bit alone then stands for.
    bias = repeated(Type.I32, _SIGN_BITS, code.isa.lanes)
    order = 1 if signs.left_is_signed else -1
    biased = accumulate(total, *(code.binary("xor", a, bias), b)[::order])
    return code.binary("sub", biased, accumulate(Operand(total.type, "zeroinitializer"), *(bias, b)[::order]))


def _by_halves(code: VectorBuilder, signs: ByteProduct, a: Operand, b: Operand, total: Operand) -> Operand:
    def widened(word: Operand, is_signed: bool) -> list[Operand]:
        """The even bytes, and the odd ones."""
        halves = code.cast("bitcast", word, type_name(Type.I16, 2 * code.isa.lanes))
        on_top = (code.binary("shl", halves, 8), halves)
        return [code.binary("ashr" if is_signed else "lshr", each, 8) for each in on_top]

    for factors in zip(*map(widened, (a, b), signs), strict=True):
        total = code.binary("add", total, code.call(total.type, code.isa.half_product, *factors))
    return total
