"""An address with its space, and the accesses through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from zluda_py.kernel_ir.nodes import Access, Op, Space, Type
from zluda_py.semantics.types import U32, U64, PtxType
from zluda_py.semantics.value import Value

_WIDEST_ACCESS = 16


@dataclass(slots=True)
class Pointer:
    """Keyword arguments of the accesses are the fields of `Access`."""

    space: Space
    address: Value

    def __post_init__(self) -> None:
        self.address = self.address.bits.to(U64 if self.space.address_type is Type.I64 else U32)

    def __add__(self, offset: Value | int) -> Pointer:
        if isinstance(offset, Value):
            offset = offset.to(self.address.type)
        return Pointer(self.space, self.address + offset)

    @property
    def generic(self) -> Value:
        if self.space.address_type is Type.I64:
            return self.address
        return self.address.machine.window(self.space) + self.address.to(U64)

    def within(self, space: Space) -> Pointer:
        """The same place, for a generic pointer that is known to point into `space`."""
        if self.space is space:
            return self
        if space.address_type is Type.I64:
            return Pointer(space, self.generic)
        return Pointer(space, self.generic - self.address.machine.window(space))

    def load(self, type: PtxType, **access: Any) -> Value:
        return self.load_vector(type, 1, **access)[0]

    def load_vector(self, type: PtxType, count: int, **access: Any) -> list[Value]:
        if count * type.size > _WIDEST_ACCESS:
            halves = (self, self + count // 2 * type.size)
            return [value for half in halves for value in half.load_vector(type, count // 2, **access)]
        machine = self.address.machine
        if self.space is Space.ARGUMENTS:
            access["invariant"] = True
        loaded = machine.effect(Op.LOAD, type, self.address, detail=Access(self.space, count, **access))
        return [loaded] if count == 1 else [loaded.apply(Op.ELEMENT, detail=i) for i in range(count)]

    def store(self, value: Value, **access: Any) -> None:
        self.store_vector([value], **access)

    def store_vector(self, values: Sequence[Value], **access: Any) -> None:
        count, size = len(values), values[0].type.size
        if count * size > _WIDEST_ACCESS:
            self.store_vector(values[: count // 2], **access)
            (self + count // 2 * size).store_vector(values[count // 2 :], **access)
        else:
            self.address.machine.do(
                Op.STORE, self.address, *values, detail=Access(self.space, count, **access)
            )

    def atomic(
        self, operation: str, *values: Value, ordering: str = "monotonic", scope: str = "device", **more: Any
    ) -> Value:
        access = Access(self.space, ordering=ordering, scope=scope, operation=operation, **more)
        return self.address.machine.effect(Op.ATOMIC, values[0].type, self.address, *values, detail=access)
