"""Keeps the matrix instructions in one piece, for `matrix_pass` to choose their layouts."""

from dataclasses import dataclass
from typing import ClassVar

from zluda_py.amdgpu_backend.matrix_units import has_unit
from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Access, Node, Op
from zluda_py.semantics.fragments import WIDTHS
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.products import Product
from zluda_py.semantics.stored_fragments import StoredFragment
from zluda_py.semantics.types import U32
from zluda_py.semantics.value import Value


@dataclass(frozen=True, slots=True)
class MatrixAccess(Access):
    """Of `ldmatrix`, or of wmma's fragment. The stride of that follows the address."""

    operation: str | None = "matrix"
    fragment: StoredFragment | None = None
    transposed: bool = False


def is_product(node: Node) -> bool:
    return node.op is Op.CALL and isinstance(node.detail, Product)


def is_matrix_instruction(node: Node) -> bool:
    return isinstance(node.detail, Product | MatrixAccess)


class MatrixMachine(Machine):
    processor: ClassVar[Processor]

    def matrix_product(self, product: Product, words: list[Value]) -> list[Value]:
        if not has_unit(self.processor, product):
            return super().matrix_product(product, words)
        return self._words(Op.CALL, words, product, product.word_count("d"))

    def load_rows(self, rows: Pointer, count: int, transposed: bool) -> list[Value]:
        if not self.processor.matrix_units:
            return super().load_rows(rows, count, transposed)
        access = MatrixAccess(rows.space, count, transposed=transposed)
        return self._words(Op.LOAD, [rows.address], access, count)

    def load_fragment(self, fragment: StoredFragment, start: Pointer, stride: Value) -> list[Value]:
        if not self._may_be_native(fragment):
            return super().load_fragment(fragment, start, stride)
        access = MatrixAccess(start.space, fragment.register_count, fragment=fragment)
        return self._words(Op.LOAD, [start.address, stride], access, access.count)

    def store_fragment(
        self, fragment: StoredFragment, start: Pointer, stride: Value, registers: list[Value]
    ) -> None:
        if not self._may_be_native(fragment):
            return super().store_fragment(fragment, start, stride, registers)
        access = MatrixAccess(start.space, len(registers), fragment=fragment)
        return self.do(Op.STORE, start.address, stride, *(word.bits for word in registers), detail=access)

    def expand(self, node: Node, operands: list[Value]) -> list[Value]:
        """The portable form of one of those above."""
        if is_product(node):
            return super().matrix_product(node.detail, operands)
        access: MatrixAccess = node.detail
        start = Pointer(access.space, operands[0])
        if access.fragment is None:
            return super().load_rows(start, access.count, access.transposed)
        if node.op is Op.LOAD:
            return super().load_fragment(access.fragment, start, operands[1])
        super().store_fragment(access.fragment, start, operands[1], operands[2:])
        return []

    def _may_be_native(self, fragment: StoredFragment) -> bool:
        return bool(self.processor.matrix_units) and 8 <= WIDTHS[fragment.format] <= 32

    def _words(self, op: Op, operands: list[Value], detail: object, count: int) -> list[Value]:
        whole = self.effect(op, U32, *operands, detail=detail)
        return [whole.apply(Op.ELEMENT, detail=index) for index in range(count)]
