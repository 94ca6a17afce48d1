"""The structs of the nodes that order and manage other work. They are `Parameters` too."""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from zluda_py.core import gpus
from zluda_py.core.address_space import Access
from zluda_py.core.events import Event
from zluda_py.core.graphs.conditions import Condition, ConditionalType, ConditionalWork
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.memory import AllocationWork, FreeWork
from zluda_py.core.graphs.work import (
    BatchWork,
    ChildWork,
    EventWork,
    HostWork,
    RecordWork,
    WaitWork,
    Work,
    expect,
)
from zluda_py.core.locations import LocationType
from zluda_py.core.operations import HostFunction
from zluda_py.device import MemoryKind
from zluda_py.driver_api.graph_parameters import context_at, context_handle, words
from zluda_py.driver_api.locations import CUmemAccessDesc, CUmemLocation, location_of
from zluda_py.driver_api.stream_memory_operations import CUstreamBatchMemOpParams, batch_of
from zluda_py.driver_api.stream_ordered_allocator import (
    USAGE_HW_DECOMPRESS,
    AllocationType,
    CUmemPoolProps,
    properties_of,
)
from zluda_py.errors import require
from zluda_py.shim import Address, DevicePointer, Int, Size, UInt, UInt64, c_layout, decoded
from zluda_py.shim.entry_points import address_of
from zluda_py.shim.marshalling import codec_for

QUERIED_OWNERSHIP = -1


class Ownership(IntEnum):
    CLONE = 0
    MOVE = 1


@c_layout
class CUDA_HOST_NODE_PARAMS(ctypes.Structure):
    fn: Address
    userData: Address

    def work(self) -> Work:
        return HostWork(HostFunction(_host_function(self.fn), self.userData))

    def describe(self, work: Work, node: Node) -> None:
        function, self.userData = expect(work, HostWork).call
        self.fn = address_of(function)


_host_function: Any = codec_for(Callable[[Address], None]).decode


@c_layout
class CUDA_CHILD_GRAPH_NODE_PARAMS(ctypes.Structure):
    graph: Address
    ownership: Int

    def work(self) -> Work:
        return ChildWork(Graph.from_handle(self.graph), decoded(Ownership, self.ownership) is Ownership.MOVE)

    def describe(self, work: Work, node: Node) -> None:
        self.graph, self.ownership = expect(work, ChildWork).bodies[0].handle, QUERIED_OWNERSHIP


class _EventFields:
    event: Address

    def describe(self, work: Work, node: Node) -> None:
        self.event = expect(work, EventWork).event.handle


@c_layout
class CUDA_EVENT_RECORD_NODE_PARAMS(_EventFields, ctypes.Structure):
    def work(self) -> Work:
        return RecordWork(Event.from_handle(self.event))


@c_layout
class CUDA_EVENT_WAIT_NODE_PARAMS(_EventFields, ctypes.Structure):
    def work(self) -> Work:
        return WaitWork(Event.from_handle(self.event))


@c_layout
class CUDA_BATCH_MEM_OP_NODE_PARAMS(ctypes.Structure):
    ctx: Address
    count: UInt
    paramArray: Address
    flags: UInt

    def work(self) -> Work:
        require(not self.flags)
        context = context_at(self.ctx)
        return BatchWork(context, batch_of(context, self.paramArray, self.count))

    def describe(self, work: Work, node: Node) -> None:
        described = expect(work, BatchWork).batch.described
        self.ctx, self.flags = context_handle(work), 0
        self.count = len(described) // ctypes.sizeof(CUstreamBatchMemOpParams)
        self.paramArray = node.lend("operations", described)


@c_layout
class CUDA_MEM_ALLOC_NODE_PARAMS(ctypes.Structure):
    poolProps: CUmemPoolProps
    accessDescs: Address
    accessDescCount: Size
    bytesize: Size
    dptr: DevicePointer

    def work(self) -> Work:
        pool, count = properties_of(self.poolProps), self.accessDescCount
        require(not pool.handle_types and count <= len(gpus.all_gpus()) and (self.accessDescs or not count))
        entries = (CUmemAccessDesc * count).from_address(self.accessDescs)
        peers = {location_of(entry.location): decoded(Access, entry.flags) for entry in entries}
        require(all(location.type is LocationType.DEVICE for location in peers))
        return AllocationWork(self.bytesize, pool, peers)

    def describe(self, work: Work, node: Node) -> None:
        work = expect(work, AllocationWork)
        kind = AllocationType.MANAGED if work.properties.kind is MemoryKind.MANAGED else AllocationType.PINNED
        self.poolProps = CUmemPoolProps(allocType=kind, location=CUmemLocation(*work.properties.location))
        self.poolProps.usage = USAGE_HW_DECOMPRESS if work.properties.can_decompress else 0
        entries = [CUmemAccessDesc(CUmemLocation(*peer), access) for peer, access in work.peers.items()]
        self.accessDescs = node.lend("access", b"".join(map(bytes, entries))) if entries else 0
        self.accessDescCount, self.bytesize, self.dptr = len(entries), work.size, work.address


@c_layout
class CUDA_MEM_FREE_NODE_PARAMS(ctypes.Structure):
    dptr: DevicePointer

    def work(self) -> Work:
        return FreeWork(self.dptr)

    def describe(self, work: Work, node: Node) -> None:
        self.dptr = expect(work, FreeWork).address


@c_layout
class CUDA_CONDITIONAL_NODE_PARAMS(ctypes.Structure):
    handle: UInt64
    type: Int
    size: UInt
    phGraph_out: Address
    ctx: Address

    def work(self) -> Work:
        kind = decoded(ConditionalType, self.type)
        return ConditionalWork(Condition.at(self.handle), kind, self.size, context_at(self.ctx))

    def describe(self, work: Work, node: Node) -> None:
        work = expect(work, ConditionalWork)
        self.handle, self.type, self.size = work.condition.address, work.kind, len(work.bodies)
        self.phGraph_out = node.lend("bodies", words([body.handle for body in work.bodies]))
        self.ctx = context_handle(work)
