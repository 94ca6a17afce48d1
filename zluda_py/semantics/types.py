"""PTX's types, and how the kernel IR holds each."""

from dataclasses import dataclass, field
from enum import Enum, auto

from zluda_py.kernel_ir.nodes import INTEGER_OF_WIDTH, Type


class Kind(Enum):
    PREDICATE = auto()
    BITS = auto()  # also the packed and alternate formats, which only their own instructions understand
    UNSIGNED = auto()
    SIGNED = auto()
    FLOAT = auto()


@dataclass(frozen=True, slots=True, eq=False)
class PtxType:
    name: str
    kind: Kind
    ir: Type
    # Stored, because they are asked for several times for each instruction.
    bits: int = field(init=False)
    signed: bool = field(init=False)
    is_float: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "bits", self.ir.bits)
        object.__setattr__(self, "signed", self.kind is Kind.SIGNED)
        object.__setattr__(self, "is_float", self.kind is Kind.FLOAT)

    @property
    def size(self) -> int:
        return self.ir.bits // 8

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def highest(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    @property
    def wide(self) -> "PtxType":
        return integer(2 * self.bits, self.signed)


TYPES: dict[str, PtxType] = {}


def _define(name: str, kind: Kind, ir: Type) -> PtxType:
    TYPES[name] = PtxType(name, kind, ir)
    return TYPES[name]


PRED = _define("pred", Kind.PREDICATE, Type.I1)
B8, B16, B32, B64 = (_define(f"b{bits}", Kind.BITS, INTEGER_OF_WIDTH[bits]) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (_define(f"u{bits}", Kind.UNSIGNED, INTEGER_OF_WIDTH[bits]) for bits in (8, 16, 32, 64))
S8, S16, S32, S64 = (_define(f"s{bits}", Kind.SIGNED, INTEGER_OF_WIDTH[bits]) for bits in (8, 16, 32, 64))
F16, F32, F64 = (_define(f"f{ir.bits}", Kind.FLOAT, ir) for ir in (Type.F16, Type.F32, Type.F64))
BF16 = _define("bf16", Kind.BITS, Type.I16)
B128 = _define("b128", Kind.BITS, Type.I64)  # held as a vector of two

_define("e2m1x2", Kind.BITS, Type.I8)
for _name in ("e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "ue8m0x2"):
    _define(_name, Kind.BITS, Type.I16)
for _name in ("f16x2", "bf16x2", "u16x2", "s16x2", "tf32"):
    _define(_name, Kind.BITS, Type.I32)
_define("f32x2", Kind.BITS, Type.I64)
F16X2 = TYPES["f16x2"]


def integer(bits: int, signed: bool = False) -> PtxType:
    return TYPES[f"{'s' if signed else 'u'}{bits}"]


def element_of(type: PtxType) -> PtxType:
    """`f16` for `f16x2`; a type that is not a pair is its own element."""
    return TYPES[type.name.removesuffix("x2")]
