"""The enums of cublasLt.h that are values of attributes."""

from enum import IntEnum
from typing import TypeVar

from zluda_py.libraries.cublas.status import invalid

Member = TypeVar("Member", bound=IntEnum)


class Order(IntEnum):
    COL = 0
    ROW = 1
    COL32 = 2
    COL4_4R2_8C = 3
    COL32_2R_4R4 = 4


class BatchMode(IntEnum):
    STRIDED = 0
    POINTER_ARRAY = 1


class PointerMode(IntEnum):
    HOST = 0
    DEVICE = 1
    DEVICE_VECTOR = 2
    ALPHA_DEVICE_VECTOR_BETA_ZERO = 3
    ALPHA_DEVICE_VECTOR_BETA_HOST = 4


class EpilogueKind(IntEnum):
    DEFAULT = 1
    RELU = 2
    BIAS = 4
    RELU_BIAS = 6
    GELU = 32
    GELU_BIAS = 36
    RELU_AUX = 130
    RELU_AUX_BIAS = 134
    DRELU = 136
    DRELU_BGRAD = 152
    GELU_AUX = 160
    GELU_AUX_BIAS = 164
    DGELU = 192
    DGELU_BGRAD = 208
    BGRADA = 256
    BGRADB = 512


class Search(IntEnum):
    BEST_FIT = 0
    LIMITED_BY_ALGO_ID = 1


FILL_MODE_FULL = 2
REDUCTION_SCHEME_MASK = 7
UNSET_TYPE = -1


def member_of(members: type[Member], value: int, attribute: str) -> Member:
    try:
        return members(value)
    except ValueError:
        raise invalid(f"{value} is not a value of {attribute}") from None
