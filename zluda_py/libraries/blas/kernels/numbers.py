"""Real and complex numbers in a kernel, and their conversion between BLAS's element types."""

from collections.abc import Iterable

from zluda_py.libraries.blas.kernels.ptx import Code, Operand, Type, Value
from zluda_py.libraries.blas.problems import Element, Matrix

_HALVES = {Element.F16: "f16", Element.BF16: "bf16"}
_WIDENED = {Element.F16: Element.F32, Element.BF16: Element.F32, Element.I8: Element.I32}
_REGISTERS = {
    Element.F16: Type.B16,
    Element.BF16: Type.B16,
    Element.F32: Type.F32,
    Element.F64: Type.F64,
    Element.I8: Type.S32,
    Element.I32: Type.S32,
    Element.I64: Type.S64,
}


def arithmetic(compute: Element, data: Matrix) -> Element:
    """The type in which a kernel computes: at least as wide as is asked, and complex if the data is."""
    return (
        data.element if data.element.is_complex and not compute.is_complex else _WIDENED.get(compute, compute)
    )


def part_types(element: Element) -> list[Type]:
    return [_REGISTERS[element.real]] * (1 + element.is_complex)


class Number:
    """Its parts are the real one and, if it is complex, the imaginary one. Operands are of one type."""

    def __init__(self, element: Element, parts: Iterable[Value]) -> None:
        self.element, self.parts = element, tuple(parts)
        self.real = self.parts[0]

    @classmethod
    def constant(cls, code: Code, element: Element, real: float = 0) -> "Number":
        return cls(element, map(code.constant, part_types(element), (real, 0)))

    def __add__(self, other: "Number") -> "Number":
        return Number(self.element, map(Value.__add__, self.parts, other.parts))

    def __neg__(self) -> "Number":
        return Number(self.element, (-part for part in self.parts))

    def __mul__(self, other: "Number") -> "Number":
        if not self.element.is_complex:
            return Number(self.element, [self.real * other.real])
        (a, b), (c, d) = self.parts, other.parts
        return Number(self.element, [a.times_plus(c, -(b * d)), a.times_plus(d, b * c)])

    def __truediv__(self, other: "Number") -> "Number":
        if not self.element.is_complex:
            return Number(self.element, [self.real / other.real])
        # The divisor is scaled first, since the square of its size may be out of range.
        size = abs(other.real).max(abs(other.parts[1]))
        c, d = (part / size for part in other.parts)
        square = c.times_plus(c, d * d)
        product = self * Number(self.element, [c / square, -d / square])
        return Number(self.element, (part / size for part in product.parts))

    def add_product(self, x: "Number", y: "Number") -> None:
        """In place."""
        if not self.element.is_complex:
            self.real.accumulate(x.real, y.real)
            return
        (a, b), (c, d), (real, imaginary) = x.parts, y.parts, self.parts
        for total, left, right in ((real, a, c), (real, -b, d), (imaginary, a, d), (imaginary, b, c)):
            total.accumulate(left, right)

    def scaled(self, factor: "Number") -> "Number":
        """A real factor scales each part alone, so that an infinite part does not spoil the other."""
        plain = Number(self.element, (part * factor.real for part in self.parts))
        return plain.where(factor.parts[1].equals(0), self * factor) if self.element.is_complex else plain

    def conjugated(self, condition: Value) -> "Number":
        if not self.element.is_complex:
            return self
        return Number(self.element, [self.real, (-self.parts[1]).where(condition, self.parts[1])])

    def made_real(self, condition: Value) -> "Number":
        if not self.element.is_complex:
            return self
        return Number(self.element, [self.real, self.parts[1].where(~condition, 0)])

    def equals(self, real: float) -> Value:
        same = self.real.equals(real)
        return same & self.parts[1].equals(0) if self.element.is_complex else same

    def where(self, condition: Value, otherwise: "Number | None" = None) -> "Number":
        """Otherwise zero, by default."""
        others: tuple[Operand, ...] = otherwise.parts if otherwise else (0, 0)
        return Number(self.element, (a.where(condition, b) for a, b in zip(self.parts, others, strict=False)))

    def set(self, other: "Number") -> None:
        for part, value in zip(self.parts, other.parts, strict=True):
            part.set(value)

    def to(self, element: Element) -> "Number":
        """Rounds to nearest, and saturates a byte. A real type takes the real part."""
        if element is self.element:
            return self
        parts = [_convert(part, self.element.real, element.real) for part in self.parts]
        if not element.is_complex:
            return Number(element, parts[:1])
        return Number(element, parts if parts[1:] else [parts[0], self.real.code.constant(parts[0].type, 0)])


def _convert(value: Value, source: Element, target: Element) -> Value:
    code = value.code
    if source in _HALVES:
        value = code.compute(Type.F32, f"cvt.f32.{_HALVES[source]}", value)
    if target in _HALVES:
        return code.compute(Type.B16, f"cvt.rn.{_HALVES[target]}.{value.type}", value)
    value = value.to(_REGISTERS[target])
    return value.max(-128).min(127) if target is Element.I8 else value
