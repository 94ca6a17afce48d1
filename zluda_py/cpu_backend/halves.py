"""Operations on words of 16-bit elements, which stay side by side throughout."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from zluda_py.cpu_backend.vectors import VectorBuilder, length_of, repeated
from zluda_py.kernel_ir.nodes import WARP_SIZE, Op, Type
from zluda_py.llvm_ir import Operand, type_name

# For each step, and each bit of an element's place: which bit of its place before that it was.
_TRANSPOSITION = ((4, 0, 1, 3, 2, 5), (0, 5, 1, 3, 2, 4), (3, 0, 1, 2, 4, 5))
TRANSPOSE = "transpose"  # the detail of an INTRINSIC on a tile that the whole warp has just loaded


class HalfArithmetic(NamedTuple):
    """The detail of an INTRINSIC whose operands are the bits of one f16 or two."""

    op: Op  # FADD, FSUB, FMUL or FMA


def compute_halves(code: VectorBuilder, op: Op, words: Sequence[Operand], bits: int) -> Operand:
    """In f32, where a product is exact and a sum of two f16 may be rounded twice."""
    count = WARP_SIZE * bits // Type.F16.bits
    lanes = 2 * code.isa.lanes if op is Op.FMA else count  # so that its many steps stay in registers
    pieces = (
        code.cut(code.cast("bitcast", word, type_name(Type.F16, count)), count // lanes) for word in words
    )
    operation = partial(_fused_to_odd, code) if op is Op.FMA else partial(code.binary, op.name.lower())
    results = []
    for halves in zip(*pieces, strict=True):
        result = operation(*(code.cast("fpext", each, type_name(Type.F32, lanes)) for each in halves))
        results.append(code.cast("fptrunc", result, halves[0].type))
    return code.cast("bitcast", code.concatenate(results), words[0].type)


def _fused_to_odd(code: VectorBuilder, a: Operand, b: Operand, c: Operand) -> Operand:
    lanes = length_of(a)
    fma = partial(code.call, a.type, f"llvm.fma.v{lanes}f32", a, b)
    total = fma(c)
    # Starting from the larger term gives the error exactly. From the other, it gives the same sign or 0.
    from_product = code.binary("fadd", fma(code.emit(a.type, f"fneg {total}")), c)
    error = code.binary("fadd", from_product, fma(code.binary("fsub", c, total)))
    outward, zero = code.binary("fmul", error, total), repeated(Type.F32, 0.0, lanes)
    bits = code.cast("bitcast", total, type_name(Type.I32, lanes))
    truncated = code.binary(
        "add", bits, code.cast("sext", code.compare("olt", outward, zero, "fcmp"), bits.type)
    )
    is_inexact = code.cast("zext", code.compare("one", error, zero, "fcmp"), bits.type)
    return code.cast("bitcast", code.binary("or", truncated, is_inexact), a.type)


def transpose_halves(code: VectorBuilder, words: Operand) -> Operand:
    """A tile of 8 by 8. Each step is one instruction a register, if LLVM does not merge them."""
    tile = code.cast("bitcast", words, type_name(Type.I16, 2 * WARP_SIZE))
    for bits in _TRANSPOSITION:
        sources = (
            sum((place >> bit & 1) << to for bit, to in enumerate(bits)) for place in range(2 * WARP_SIZE)
        )
        picked = code.cast("bitcast", code.pick(tile, sources), type_name(Type.F32, WARP_SIZE))
        fenced = code.call(picked.type, f"llvm.arithmetic.fence.v{WARP_SIZE}f32", picked)
        tile = code.cast("bitcast", fenced, tile.type)
    return code.cast("bitcast", tile, words.type)
