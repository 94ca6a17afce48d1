"""AMD's instructions for a product of 16 by 16, and how a product of PTX's is laid over them."""

from __future__ import annotations

from typing import NamedTuple

from zluda_py.amdgpu_backend.matrix_layouts import WARP, Layout, Names, Setting, settings
from zluda_py.amdgpu_backend.native import Native
from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Node, Type, constant
from zluda_py.semantics.fragments import Arrangement, dimensions
from zluda_py.semantics.products import TF32_BITS, Product
from zluda_py.semantics.types import F16, F32, U32
from zluda_py.semantics.value import Value, join

SECOND = "i3"  # tells apart two products of 8 columns that run as one


class Unit(NamedTuple):
    intrinsic: str
    factor: str  # LLVM's type
    depth: str  # what holds each bit of k, from the lowest: a bit of the lane, or the element's next bit


def _wmma(count: int, halves: str, bytes: str) -> dict[str, Unit]:
    integer = Unit(f"wmma.i32.16x16x16.iu8.v8i32.v{count // 4}i32", f"<{count // 4} x i32>", bytes)
    return {
        "f16": Unit(f"wmma.f32.16x16x16.f16.v8f32.v{count}f16", f"<{count} x half>", halves),
        "bf16": Unit(f"wmma.f32.16x16x16.bf16.v8f32.v{count}i16", f"<{count} x i16>", halves),
        "s8": integer,
        "u8": integer,
    }


_CDNA1 = {
    "f16": Unit("mfma.f32.16x16x16f16", "<4 x half>", "e e l4 l5"),
    "bf16": Unit("mfma.f32.16x16x8bf16", "<2 x i16>", "e l4 l5"),
    "tf32": Unit("mfma.f32.16x16x4f32", "float", "l4 l5"),
    "s8": Unit("mfma.i32.16x16x16i8", "i32", "e e l4 l5"),
}
_CDNA2 = _CDNA1 | {"bf16": Unit("mfma.f32.16x16x16bf16.1k", "<4 x i16>", "e e l4 l5")}
_CDNA4 = _CDNA2 | {"s8": Unit("mfma.i32.16x16x32.i8", "i64", "e e e l4 l5")}
_CDNA3 = _CDNA4 | {"tf32": Unit("mfma.f32.16x16x8.xf32", "<2 x float>", "e l4 l5")}
# What holds each bit of a row of D, and the unit for each format of the factors. In all of them the low four
# bits of the lane are the column of D, the row of the first factor and the column of the second.
_FAMILIES = {
    "RDNA 3": ("l4 e e e", _wmma(16, "e e e e", "e e e e")),
    "RDNA 4": ("e e e l4", _wmma(8, "e e l4 e", "e e e l4")),
    "CDNA 1": ("e e l4 l5", _CDNA1),
    "CDNA 2": ("e e l4 l5", _CDNA2),
    "CDNA 3": ("e e l4 l5", _CDNA3),
    "CDNA 4": ("e e l4 l5", _CDNA4),
}
_COLUMNS = ("j0", "j1", "j2", "j3")


class Form(NamedTuple):
    """One matrix as the program has it, and as the unit wants it."""

    seen: Layout
    native: Layout


def has_unit(processor: Processor, product: Product) -> bool:
    if processor.family not in _FAMILIES or product.orders or product.sparsity:
        return False
    return {product.a, product.b} <= _FAMILIES[processor.family][1].keys()


def runs_on_unit(node: Node) -> bool:
    return isinstance(node.detail, Native) and node.detail.name.startswith(
        ("llvm.amdgcn.wmma", "llvm.amdgcn.mfma")
    )


def _axes(shape: str) -> tuple[str, str]:
    """PTX's rows are AMD's columns, since both lie across lanes. A flat shape is the other way round."""
    m, n, _ = dimensions(shape)
    return ("i", "j") if m < n else ("j", "i")


def _rows(processor: Processor) -> dict[str, str]:
    """Names the unit's rows. Their order is free, and this one leaves in lanes what PTX has in lanes."""
    holders = _FAMILIES[processor.family][0].split()
    in_lanes = ["i1", "i2"] if processor.pairs_warps else ["i2"]
    in_words = [name for name in ("i0", "i1", "i3") if name not in in_lanes]
    return {(in_words if holder == "e" else in_lanes).pop(0): holder for holder in holders}


def _form(processor: Processor, seen: Layout, low_lanes: Names, holders: dict[str, str], format: str) -> Form:
    """The bits that the unit has no place for go to further registers, and each value takes another turn."""
    in_lanes = {holder: name for name, holder in holders.items()}
    lane = [*low_lanes, *(in_lanes.get(f"l{bit}", "") for bit in range(4, len(seen.lane)))]
    elements = [name for name, holder in holders.items() if holder == "e" and name in seen.names]
    elements += sorted(seen.names - {*lane, *elements})
    return Form(seen, Layout.packing([name * (name in seen.names) for name in lane], elements, format))


def sum_form(
    processor: Processor, shape: str, arrangement: Arrangement, format: str, is_pair: bool = False
) -> Form:
    seen = Layout.of(arrangement, "".join(_axes(shape)), format, processor.pairs_warps)
    seen = seen._replace(word=seen.word + (SECOND,) * is_pair)
    return _form(processor, seen, _COLUMNS, _rows(processor), format)


class Plan:
    """How one product runs, or a pair that shares its A."""

    def __init__(self, processor: Processor, product: Product, is_pair: bool) -> None:
        self._product = product
        self._unit = _FAMILIES[processor.family][1][product.a]
        self._rows = _rows(processor)
        self._depth = {f"k{bit}": holder for bit, holder in enumerate(self._unit.depth.split())}
        self._axes = dict(zip("ab", _axes(product.shape), strict=True))
        self.forms = {
            name: sum_form(processor, product.shape, product.arrangement(name), format, is_pair)
            for name, format in (("c", product.c), ("d", product.d))
        }
        for name, axis in self._axes.items():
            arrangement, axes = product.arrangement(name), f"{axis}k" if name == "a" else f"k{axis}"
            seen = Layout.of(arrangement, axes, product.a, processor.pairs_warps)
            seen = seen._replace(word=seen.word + (SECOND,) * (is_pair and name == "b"))
            low_lanes = tuple(self._rows) if axis == "i" else _COLUMNS
            self.forms[name] = _form(processor, seen, low_lanes, self._depth, product.a)

    def multiply(self, words: dict[str, list[Value]], lane: Value) -> list[Value]:
        """From A, B and C to D, all in their native layouts."""
        c, d = self.forms["c"].native, self.forms["d"].native
        own = [name for name, holder in self._rows.items() if holder == "e"]
        steps = [name for name in self.forms["a"].native.word if name[0] == "k" and name not in self._depth]
        order = sorted(self._axes, key=self._axes.__getitem__)
        results: dict[tuple[int, int], Value] = {}
        for turn in settings([name for name in d.word if name == WARP or name[0] == "j"]):
            places = [turn | row for row in settings(own)]
            sums = [_element(words["c"], c, place) for place in places]
            for step in settings(steps):
                factors = [self._factor(name, words[name], turn | step, lane) for name in order]
                sums = self._run(order, factors, sums)
            for place, total in zip(places, sums, strict=True):
                results.setdefault((d.word_at(place), place["i0"] * len(d.within)), total)
        if not d.within:
            return [results[index, 0] for index in range(len(results))]
        pairs = ([results[index, half] for half in (0, 1)] for index in range(len(results) // 2))
        return [join([total.view(F32).to(F16) for total in pair]) for pair in pairs]

    def _factor(self, name: str, words: list[Value], turn: Setting, lane: Value) -> list[Value]:
        """Where the unit is deeper than the product, the rest of both factors is zero."""
        layout = self.forms[name].native
        own = [k for k, holder in self._depth.items() if holder == "e" and k not in layout.within]
        beyond = [k for k in self._depth if k not in layout.names]
        taken = [
            lane.like(0) if any(bits.get(k) for k in beyond) else words[layout.word_at(turn | bits)]
            for bits in settings(own)
        ]
        if idle := sum(1 << int(self._depth[k][1]) for k in beyond if k not in own):
            taken = [(lane & idle).eq(0).select(word, 0) for word in taken]
        return [word & TF32_BITS for word in taken] if self._unit.factor == "float" else taken

    def _run(self, order: list[str], factors: list[list[Value]], sums: list[Value]) -> list[Value]:
        unit, machine = self._unit, sums[0].machine
        result = f"<{len(sums)} x {'i32' if self._product.d == 's32' else 'float'}>"
        first, second, third = ([word.node for word in words] for words in (*factors, sums))
        arguments: list[tuple[str, list[Node]]] = [
            (unit.factor, first),
            (unit.factor, second),
            (result, third),
        ]
        if unit.intrinsic.startswith("mfma"):
            arguments += [("i32", [constant(Type.I32, 0)])] * 3  # no broadcasts
        elif self._product.d == "s32":  # each factor's sign goes before it, and nothing saturates
            for place, name in zip((0, 2), order, strict=True):
                arguments.insert(place, ("i1", [constant(Type.I1, getattr(self._product, name) == "s8")]))
            arguments.append(("i1", [constant(Type.I1, 0)]))
        types = tuple(type for type, _ in arguments)
        native = Native(f"llvm.amdgcn.{unit.intrinsic}", result, types, crosses_lanes=True)
        nodes = native.apply(machine, Type.I32, *(node for _, nodes in arguments for node in nodes))
        return [Value(machine, node, U32) for node in nodes]


def _element(words: list[Value], layout: Layout, place: Setting) -> Value:
    word = words[layout.word_at(place)]
    return word.field(16 * place["i0"], F16).to(F32).bits if layout.within else word
