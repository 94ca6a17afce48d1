"""What the CPU asks of the instruction semantics."""

from zluda_py.cpu_backend.byte_products import ByteProduct
from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import U32
from zluda_py.semantics.value import Value

MATRICES = "matrices"  # the operation of a LOAD that is `ldmatrix`


class CpuMachine(Machine):
    shuffles_are_cheap = True

    def converge(self, members: Value) -> None:
        """Lanes that have run ahead of a spinning lane must wait for it here."""
        self.do(Op.WARP_SYNC, members.bits)

    def byte_product(self, a: Value, b: Value, total: Value) -> Value:
        return self.pure(
            Op.INTRINSIC, total.type, a, b, total, detail=ByteProduct(a.type.signed, b.type.signed)
        )

    def load_matrices(self, rows: Pointer, count: int) -> list[Value]:
        return rows.load_vector(U32, count, operation=MATRICES)
