"""What the CPU asks of the instruction semantics."""

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.value import Value


class CpuMachine(Machine):
    def converge(self, members: Value) -> None:
        """Lanes that have run ahead of a spinning lane must wait for it here."""
        self.do(Op.WARP_SYNC, members.bits)
