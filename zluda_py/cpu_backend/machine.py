"""What the CPU asks of the instruction semantics."""

from zluda_py.cpu_backend import shortcuts
from zluda_py.cpu_backend.byte_products import ByteProduct
from zluda_py.cpu_backend.either_mode import EitherModeMachine
from zluda_py.cpu_backend.halves import TRANSPOSE, HalfArithmetic
from zluda_py.kernel_ir.nodes import Op
from zluda_py.lowering.late import late
from zluda_py.semantics.fragments import WIDTHS, WORD, number, tile
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.rounding import NEAREST, Mode, flush
from zluda_py.semantics.stored_fragments import StoredFragment
from zluda_py.semantics.types import F32, U32, U64
from zluda_py.semantics.value import Value

MATRICES = "matrices"  # the operation of a LOAD that is `ldmatrix`
_MOST_MATRICES = 4
_ROUNDED = (Op.FADD, Op.FSUB, Op.FMUL, Op.FMA)


class CpuMachine(EitherModeMachine):
    shuffles_are_cheap = True

    def converge(self, members: Value) -> None:
        """Lanes that have run ahead of a spinning lane must wait for it here."""
        self.do(Op.WARP_SYNC, members.bits)

    def byte_product(self, a: Value, b: Value, total: Value) -> Value:
        return self.pure(
            Op.INTRINSIC, total.type, a, b, total, detail=ByteProduct(a.type.signed, b.type.signed)
        )

    def half(self, op: Op, *operands: Value) -> Value:
        return _on_halves(op, *operands) if op is Op.FMA else super().half(op, *operands)

    def half_pairs(self, op: Op, *operands: Value) -> Value:
        return _on_halves(op, *operands) if op in _ROUNDED else super().half_pairs(op, *operands)

    def rounded_fma(self, a: Value, b: Value, c: Value, mode: Mode, ftz: bool) -> Value:
        if mode in NEAREST or a.type is not F32:
            return super().rounded_fma(a, b, c, mode, ftz)
        return late(shortcuts.rounded_fma, (a, b, c), mode)

    def flushed_exp2(self, x: Value) -> Value:
        return late(shortcuts.flushed_exp2, (flush(x).bits,)).view(F32)

    def load_matrices(self, rows: Pointer, count: int) -> list[Value]:
        return rows.load_vector(U32, count, operation=MATRICES)

    def load_rows(self, rows: Pointer, count: int, transposed: bool) -> list[Value]:
        words = self.load_matrices(rows, count)
        return [word.apply(Op.INTRINSIC, detail=TRANSPOSE) for word in words] if transposed else words

    def load_fragment(self, fragment: StoredFragment, start: Pointer, stride: Value) -> list[Value]:
        """By rows, where each word is one of `ldmatrix`'s tiles or its transpose."""
        width, lines = WIDTHS[fragment.format], fragment.lines
        pattern = tile(max(WORD // width, 1))
        is_turned = width == 16 and not lines.starts_with(pattern)
        if width > WORD or not lines.starts_with(pattern.transposed if is_turned else pattern):
            return super().load_fragment(fragment, start, stride)
        words: list[Value] = []
        for first in range(0, fragment.register_count, _MOST_MATRICES):
            element = ((self.lane >> 3) + first) * (WORD // width)
            row, column = (number(bits, self.u32(0)) for bits in lines.position(self.u32(0), element))
            row, column = (row | self.lane & 7).to(U64), (column * width >> 3).to(U64)
            rows = start + (row * (stride.to(U64) * width >> 3) + column)
            words += self.load_rows(rows, min(fragment.register_count, _MOST_MATRICES), is_turned)
        return words


def _on_halves(op: Op, *operands: Value) -> Value:
    first, *others = (operand.bits for operand in operands)
    return first.apply(Op.INTRINSIC, *others, detail=HalfArithmetic(op)).view(operands[0].type)
