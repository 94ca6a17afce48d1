"""Memory Management, apart from the functions that are the driver's."""

from collections.abc import Container
from enum import IntEnum
from typing import Annotated

from zluda_py.core import lessons, memory, transfers
from zluda_py.core.address_space import Allocation
from zluda_py.core.memory import AttachFlags
from zluda_py.core.transfers import Direction
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import AnyStream, CurrentContext, DefaultStream
from zluda_py.errors import CudaError
from zluda_py.runtime_api.error_codes import RuntimeFailure, RuntimeStatus
from zluda_py.runtime_api.library import runtime
from zluda_py.runtime_api.registration import find_variable
from zluda_py.shim import Address, Converted, Int, Out, Shown, Size
from zluda_py.shim.shortcuts import Form, shortcut
from zluda_py.status import Status

Symbol = Annotated[Allocation, Converted(find_variable)]


class CopyKind(IntEnum):
    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


AnyCopyKind = Annotated[Int, Shown(CopyKind)]  # a bad one has a result code of its own

_DIRECTIONS: dict[int, Direction] = {
    CopyKind.HOST_TO_HOST: transfers.INFERRED,
    CopyKind.HOST_TO_DEVICE: transfers.HOST_TO_DEVICE,
    CopyKind.DEVICE_TO_HOST: transfers.DEVICE_TO_HOST,
    CopyKind.DEVICE_TO_DEVICE: transfers.DEVICE_TO_DEVICE,
    CopyKind.DEFAULT: transfers.INFERRED,
}
_TO_SYMBOL = (CopyKind.HOST_TO_DEVICE, CopyKind.DEVICE_TO_DEVICE, CopyKind.DEFAULT)
_FROM_SYMBOL = (CopyKind.DEVICE_TO_HOST, CopyKind.DEVICE_TO_DEVICE, CopyKind.DEFAULT)


@runtime.export()
def cudaMalloc(context: CurrentContext, pointer: Out[Address], size: Size) -> None:
    pointer.set(memory.allocate(context, size, MemoryKind.DEVICE))


@runtime.export()
def cudaMallocManaged(context: CurrentContext, pointer: Out[Address], size: Size, flags: AttachFlags) -> None:
    pointer.set(memory.allocate(context, size, MemoryKind.MANAGED))


@runtime.export()
def cudaMemcpy(
    stream: DefaultStream, destination: Address, source: Address, size: Size, kind: AnyCopyKind
) -> None:
    transfers.copy(stream, destination, source, size, direction_of(kind), asynchronous=False)


@runtime.export()
@shortcut(Form.WORK, lambda to, start, size, _, stream: lessons.copy(stream, to, start, size))
def cudaMemcpyAsync(
    destination: Address, source: Address, size: Size, kind: AnyCopyKind, stream: AnyStream
) -> None:
    transfers.copy(stream, destination, source, size, direction_of(kind), asynchronous=True)


@runtime.export()
def cudaMemset(stream: DefaultStream, destination: Address, value: Int, size: Size) -> None:
    transfers.fill(stream, destination, value, 1, size, asynchronous=False)


@runtime.export()
@shortcut(Form.WORK, lambda to, value, size, stream: lessons.fill(stream, to, value, 1, size))
def cudaMemsetAsync(destination: Address, value: Int, size: Size, stream: AnyStream) -> None:
    transfers.fill(stream, destination, value, 1, size, asynchronous=True)


@runtime.export()
def cudaGetSymbolAddress(pointer: Out[Address], symbol: Symbol) -> None:
    pointer.set(symbol.address)


@runtime.export()
def cudaGetSymbolSize(size: Out[Size], symbol: Symbol) -> None:
    size.set(symbol.size)


@runtime.export()
def cudaMemcpyToSymbol(
    stream: DefaultStream, symbol: Symbol, source: Address, size: Size, offset: Size, kind: AnyCopyKind
) -> None:
    cudaMemcpy(stream, _part(symbol, offset, size), source, size, _allowed(kind, _TO_SYMBOL))


@runtime.export()
def cudaMemcpyToSymbolAsync(
    symbol: Symbol, source: Address, size: Size, offset: Size, kind: AnyCopyKind, stream: AnyStream
) -> None:
    cudaMemcpyAsync(_part(symbol, offset, size), source, size, _allowed(kind, _TO_SYMBOL), stream)


@runtime.export()
def cudaMemcpyFromSymbol(
    stream: DefaultStream, destination: Address, symbol: Symbol, size: Size, offset: Size, kind: AnyCopyKind
) -> None:
    cudaMemcpy(stream, destination, _part(symbol, offset, size), size, _allowed(kind, _FROM_SYMBOL))


@runtime.export()
def cudaMemcpyFromSymbolAsync(
    destination: Address, symbol: Symbol, size: Size, offset: Size, kind: AnyCopyKind, stream: AnyStream
) -> None:
    cudaMemcpyAsync(destination, _part(symbol, offset, size), size, _allowed(kind, _FROM_SYMBOL), stream)


def _allowed(kind: int, kinds: Container[int]) -> int:
    if kind not in kinds:
        raise RuntimeFailure(RuntimeStatus.INVALID_MEMCPY_DIRECTION)
    return kind


def direction_of(kind: int) -> Direction:
    return _DIRECTIONS[_allowed(kind, _DIRECTIONS)]


def _part(symbol: Allocation, offset: int, size: int) -> int:
    if offset + size > symbol.size:
        raise CudaError(Status.INVALID_VALUE)
    return symbol.address + offset
