"""Unified Addressing."""

import ctypes
from enum import IntEnum
from typing import Annotated

from zluda_py.core import pointers
from zluda_py.core.locations import DEVICE_INVALID
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import CurrentContext
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime
from zluda_py.shim import Address, Int, Out, c_layout


class MemoryType(IntEnum):
    UNREGISTERED = 0
    HOST = 1
    DEVICE = 2
    MANAGED = 3


_TYPES = {
    MemoryKind.PINNED: MemoryType.HOST,
    MemoryKind.DEVICE: MemoryType.DEVICE,
    MemoryKind.MANAGED: MemoryType.MANAGED,
}


@c_layout
class cudaPointerAttributes(ctypes.Structure):
    type: Int
    device: Int
    devicePointer: Address
    hostPointer: Address


@c_layout
class PointerAttributesSince13(ctypes.Structure):
    common: cudaPointerAttributes
    reserved: Annotated[bytes, ctypes.c_char * 64]


def _describe(context: CurrentContext, address: int) -> cudaPointerAttributes:
    pointer = pointers.find(address)
    if pointer is None:
        return cudaPointerAttributes(MemoryType.UNREGISTERED, DEVICE_INVALID, 0, address)
    kind, ordinal = pointer.allocation.kind, pointer.allocation.gpu.ordinal
    return cudaPointerAttributes(
        _TYPES[kind], ordinal, pointer.on_device(context) or 0, pointer.on_host() or 0
    )


@runtime.export(only=(CUDA_11, CUDA_12))
def cudaPointerGetAttributes(
    context: CurrentContext, answer: Out[cudaPointerAttributes], pointer: Address
) -> None:
    answer.set(_describe(context, pointer))


@runtime.export("cudaPointerGetAttributes", only=CUDA_13)
def _since_13(context: CurrentContext, answer: Out[PointerAttributesSince13], pointer: Address) -> None:
    answer.set(PointerAttributesSince13(_describe(context, pointer)))
