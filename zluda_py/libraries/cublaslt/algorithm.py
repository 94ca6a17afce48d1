"""Our one algorithm, which stands for whichever engine takes the product. It has nothing to tune."""

import functools
import operator
from enum import IntFlag
from typing import Annotated

from zluda_py.libraries.blas.problems import Element
from zluda_py.libraries.cublas.status import invalid, unsupported
from zluda_py.libraries.cublaslt.enums import PointerMode
from zluda_py.libraries.cublaslt.storage import Attribute, Descriptor, descriptor
from zluda_py.libraries.cublaslt.type_rules import LEGAL_TYPES, Types
from zluda_py.shim import Int, UInt, UShort

ALGORITHM_ID = 0
STORAGE = 64
POINTER_MODES = sum(1 << mode for mode in PointerMode)


class Numerics(IntFlag):
    """CUBLASLT_NUMERICAL_IMPL_FLAGS_*."""

    FMA = 1
    ACCUMULATOR_32F = 1 << 9
    ACCUMULATOR_64F = 1 << 10
    ACCUMULATOR_32I = 1 << 11
    INPUT_16F = 1 << 16
    INPUT_16BF = 1 << 17
    INPUT_32F = 1 << 19
    INPUT_64F = 1 << 20
    INPUT_8I = 1 << 21


_ACCUMULATORS = {
    Element.F32: Numerics.ACCUMULATOR_32F,
    Element.F64: Numerics.ACCUMULATOR_64F,
    Element.I32: Numerics.ACCUMULATOR_32I,
}
_INPUTS = {
    Element.F16: Numerics.INPUT_16F,
    Element.BF16: Numerics.INPUT_16BF,
    Element.F32: Numerics.INPUT_32F,
    Element.F64: Numerics.INPUT_64F,
    Element.I8: Numerics.INPUT_8I,
}


def numerics_of(types: Types) -> Numerics:
    return Numerics.FMA | _ACCUMULATORS[types.accumulator.real] | _INPUTS[types.inputs.real]


def epilogue_mask(types: Types) -> int:
    return functools.reduce(operator.or_, map(int, types.epilogues))


@descriptor
class MatmulAlgo(Descriptor):
    id: Annotated[Int, Attribute(0, default=ALGORITHM_ID)]
    tile_id: Annotated[UInt, Attribute(1)]
    splitk_num: Annotated[Int, Attribute(2, default=1)]
    reduction_scheme: Annotated[UInt, Attribute(3)]
    cta_swizzling: Annotated[UInt, Attribute(4)]
    custom_option: Annotated[UInt, Attribute(5)]
    stages_id: Annotated[UInt, Attribute(6)]
    inner_shape_id: Annotated[UShort, Attribute(7)]
    cluster_shape_id: Annotated[UShort, Attribute(8)]
    types_index: UInt  # into LEGAL_TYPES

    @classmethod
    def make(cls, address: int, types: Types) -> None:
        cls.initialize(address, STORAGE, types_index=LEGAL_TYPES.index(types))

    @property
    def types(self) -> Types:
        return LEGAL_TYPES[self.types_index]

    def require_runnable(self, types: Types) -> None:
        if self.types != types:
            raise invalid("the algorithm was made for other types")
        for name in self.names.values():
            # Programs that search through configurations write both 0 and 1 for no split.
            if getattr(self, name) not in (0, getattr(_UNTUNED, name)):
                raise unsupported(f"CUBLASLT_ALGO_CONFIG_{name.upper()} is supported only at its default")


_UNTUNED = MatmulAlgo.from_buffer_copy(MatmulAlgo.defaults)
