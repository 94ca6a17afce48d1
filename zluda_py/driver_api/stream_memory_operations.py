"""Stream Memory Operations."""

import ctypes
from enum import IntEnum

from zluda_py.core import address_space, stream_memory
from zluda_py.core.context import Context
from zluda_py.core.operations import MemoryBatch, Operation
from zluda_py.core.stream_memory import Condition
from zluda_py.core.streams import Stream
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, DevicePointer, Int, UInt, UInt64, c_layout, decoded
from zluda_py.status import Status

LARGEST_BATCH = 255
WAIT_VALUE_FLUSH = 1 << 30


class MemoryOperation(IntEnum):
    WAIT_VALUE_32 = 1
    WRITE_VALUE_32 = 2
    FLUSH_REMOTE_WRITES = 3
    WAIT_VALUE_64 = 4
    WRITE_VALUE_64 = 5
    BARRIER = 6


@c_layout
class CUstreamBatchMemOpParams(ctypes.Structure):
    """The union as a wait or a write has it. A barrier's flags lie in their padding."""

    operation: Int
    barrier_flags: UInt
    address: DevicePointer
    value64: UInt64
    flags: UInt
    alias: DevicePointer
    rest: UInt64


def batch_of(context: Context, address: int, count: int) -> MemoryBatch:
    require(address and count <= LARGEST_BATCH)
    described = (CUstreamBatchMemOpParams * count).from_address(address)
    return MemoryBatch(tuple(_step(context, each) for each in described), bytes(described))


@driver.export("cuStreamBatchMemOp", "cuStreamBatchMemOp_v2")
def cuStreamBatchMemOp(stream: AnyStream, count: UInt, operations: Address, flags: UInt) -> None:
    require(not flags)
    stream.submit(batch_of(stream.context, operations, count))


@driver.export("cuStreamWaitValue32", "cuStreamWaitValue32_v2")
def cuStreamWaitValue32(stream: AnyStream, address: DevicePointer, value: UInt, flags: UInt) -> None:
    _submit(stream, MemoryOperation.WAIT_VALUE_32, address, value, flags)


@driver.export("cuStreamWaitValue64", "cuStreamWaitValue64_v2")
def cuStreamWaitValue64(stream: AnyStream, address: DevicePointer, value: UInt64, flags: UInt) -> None:
    _submit(stream, MemoryOperation.WAIT_VALUE_64, address, value, flags)


@driver.export("cuStreamWriteValue32", "cuStreamWriteValue32_v2")
def cuStreamWriteValue32(stream: AnyStream, address: DevicePointer, value: UInt, flags: UInt) -> None:
    _submit(stream, MemoryOperation.WRITE_VALUE_32, address, value, flags)


@driver.export("cuStreamWriteValue64", "cuStreamWriteValue64_v2")
def cuStreamWriteValue64(stream: AnyStream, address: DevicePointer, value: UInt64, flags: UInt) -> None:
    _submit(stream, MemoryOperation.WRITE_VALUE_64, address, value, flags)


def _submit(stream: Stream, operation: MemoryOperation, address: int, value: int, flags: int) -> None:
    described = CUstreamBatchMemOpParams(operation=operation, address=address, value64=value, flags=flags)
    stream.submit(batch_of(stream.context, ctypes.addressof(described), 1))


def _step(context: Context, described: CUstreamBatchMemOpParams) -> Operation:
    """The flags of writes and barriers only allow a weaker fence than the one that we always make."""
    operation = decoded(MemoryOperation, described.operation)
    if operation is MemoryOperation.BARRIER:
        require(described.barrier_flags <= 1)
        return stream_memory.fence(context)
    waits = operation in (MemoryOperation.WAIT_VALUE_32, MemoryOperation.WAIT_VALUE_64)
    if operation is MemoryOperation.FLUSH_REMOTE_WRITES or (waits and described.flags & WAIT_VALUE_FLUSH):
        raise CudaError(Status.NOT_SUPPORTED, "the device cannot flush remote writes")
    size = 8 if operation in (MemoryOperation.WAIT_VALUE_64, MemoryOperation.WRITE_VALUE_64) else 4
    address, value = described.address, described.value64
    require(address % size == 0 and address_space.require(address, size).kind is not MemoryKind.MANAGED)
    if waits:
        return stream_memory.wait(context, address, value, size, decoded(Condition, described.flags))
    require(described.flags <= 1)
    return stream_memory.write(context, address, value, size)
