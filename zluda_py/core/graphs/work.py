"""What a node does. Work never changes once it is made, so graphs and their instances can share it."""

from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar

from zluda_py.artifacts import Dim3
from zluda_py.core import address_space
from zluda_py.core.context import Context
from zluda_py.core.events import Event
from zluda_py.core.functions import Function
from zluda_py.core.gpus import Gpu
from zluda_py.core.launch_attributes import LaunchAttributes
from zluda_py.core.launches import KernelLaunch
from zluda_py.core.operations import (
    Copy,
    CopyBox,
    Fill,
    FillBox,
    HostFunction,
    LibraryCall,
    MemoryBatch,
    Operation,
    Strides,
)
from zluda_py.core.streams import Stream
from zluda_py.device import MemoryKind, Queue
from zluda_py.errors import CudaError, require
from zluda_py.shim import Handle
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.graphs.graph import Graph, Node


class NodeType(IntEnum):
    KERNEL = 0
    MEMCPY = 1
    MEMSET = 2
    HOST = 3
    GRAPH = 4
    EMPTY = 5
    WAIT_EVENT = 6
    EVENT_RECORD = 7
    EXT_SEMAS_SIGNAL = 8
    EXT_SEMAS_WAIT = 9
    MEM_ALLOC = 10
    MEM_FREE = 11
    BATCH_MEM_OP = 12
    CONDITIONAL = 13


class Work:
    """By itself, the work of an empty node."""

    type: ClassVar[NodeType] = NodeType.EMPTY
    is_exclusive: ClassVar[bool] = False  # its graph cannot be cloned, or have two instances
    waits: ClassVar[bool] = False  # for something that the graph's edges do not show
    stalls = False  # queueing it makes the caller wait for the queue
    operation: Operation | None = None
    context: Context | None = None  # None if any will do
    subject: Handle | None = None  # what must still exist at a launch
    bodies: tuple["Graph", ...] = ()

    def join(self, node: "Node") -> None:
        """Called as a node takes it on. It may refuse."""

    def in_place_of(self, previous: Self) -> Self:
        """What a node does once the program has given it these parameters."""
        return self

    def cloned(self) -> Self:
        return self

    def summary(self) -> dict[str, object]:
        """The parameters, for people to read and for comparing."""
        return {}


AnyWork = TypeVar("AnyWork", bound=Work)


def expect(work: Work, kind: type[AnyWork]) -> AnyWork:
    if not isinstance(work, kind):
        raise CudaError(Status.INVALID_VALUE)
    return work


def prepare_for_node(
    function: Function, grid: Dim3, block: Dim3, shared: int, parameters: bytes, cooperative: bool = False
) -> KernelLaunch:
    """Unlike a launch's, a node's grid may be empty: tinygrad gives the real one only in an update."""
    x, y, z = (size or 1 for size in grid)
    return function.prepare((x, y, z), block, shared, parameters, cooperative)._replace(grid=grid)


class _NoBlocks:
    def enqueue(self, queue: Queue) -> None:
        pass


class KernelWork(Work):
    type = NodeType.KERNEL

    def __init__(self, launch: KernelLaunch, attributes: LaunchAttributes | None = None) -> None:
        self.launch = launch
        self.operation = launch if all(launch.grid) else _NoBlocks()
        self.attributes = attributes or LaunchAttributes()
        self.subject = launch.function
        self.context = launch.function.context

    def with_attributes(self, attributes: LaunchAttributes) -> "KernelWork":
        launch = self.launch
        if attributes.cooperative != launch.cooperative:
            shape = (launch.grid, launch.block, launch.dynamic_shared)
            launch = prepare_for_node(launch.function, *shape, launch.parameters, attributes.cooperative)
        return KernelWork(launch, attributes)

    def in_place_of(self, previous: "KernelWork | LibraryWork") -> "KernelWork":
        return self.with_attributes(previous.attributes)

    def summary(self) -> dict[str, object]:
        launch = self.launch
        return {
            "function": launch.function.name,
            "grid": launch.grid,
            "block": launch.block,
            "shared bytes": launch.dynamic_shared,
            "parameters": launch.parameters.hex(),
        }


class LibraryWork(Work):
    """A kernel node, as a call of NVIDIA's library would be, but with no function or parameters to give."""

    type = NodeType.KERNEL

    def __init__(self, context: Context, call: LibraryCall, attributes: LaunchAttributes) -> None:
        self.context, self.attributes = context, attributes
        self.operation = self.call = call

    def with_attributes(self, attributes: LaunchAttributes) -> "LibraryWork":
        assert self.context
        require(not attributes.cooperative)
        return LibraryWork(self.context, self.call, attributes)

    def summary(self) -> dict[str, object]:
        parameters = self.call.parameters
        shown = parameters.hex() if isinstance(parameters, bytes) else parameters
        return {"routine": self.call.name, "parameters": shown}


def expect_kernel_node(work: Work) -> KernelWork | LibraryWork:
    return work if isinstance(work, LibraryWork) else expect(work, KernelWork)


class CopyWork(Work):
    type = NodeType.MEMCPY

    def __init__(self, context: Context, copy: Operation, given: object = None) -> None:
        """`given` is the struct that the program described it with, if any."""
        self.context, self.operation, self.given = context, copy, given
        if isinstance(copy, Copy):
            ends = (Strides(address, copy.size, copy.size) for address in (copy.destination, copy.source))
            copy = CopyBox(next(ends), next(ends), (copy.size, 1, 1))
        assert isinstance(copy, CopyBox)
        self.box = copy
        self.places = (place_of(copy.source.address), place_of(copy.destination.address))
        pageable = not all(address_space.find(end.address) for end in (copy.source, copy.destination))
        self.stalls = pageable or not any(self.places)

    def summary(self) -> dict[str, object]:
        return {"to": self.box.destination, "from": self.box.source, "extent": self.box.extent}


class FillWork(Work):
    type = NodeType.MEMSET

    def __init__(self, context: Context, fill: Operation) -> None:
        self.context, self.operation = context, fill
        if isinstance(fill, Fill):
            extent = (fill.elements * fill.element_size, 1, 1)
            fill = FillBox(Strides(fill.destination, 0, 0), fill.value, fill.element_size, extent)
        assert isinstance(fill, FillBox)
        self.box = fill
        self.place = place_of(fill.destination.address)
        self.stalls = not self.place

    def summary(self) -> dict[str, object]:
        return self.box._asdict()


class HostWork(Work):
    type = NodeType.HOST
    waits = True

    def __init__(self, call: HostFunction) -> None:
        self.operation = self.call = call

    def summary(self) -> dict[str, object]:
        return {"function": self.call.function, "data": hex(self.call.user_data)}


class BatchWork(Work):
    type = NodeType.BATCH_MEM_OP
    waits = True

    def __init__(self, context: Context, batch: MemoryBatch) -> None:
        self.context = context
        self.operation = self.batch = batch

    def summary(self) -> dict[str, object]:
        return {"operations": self.batch.described.hex()}


class EventWork(Work):
    def __init__(self, event: Event) -> None:
        self.subject = self.event = event
        self.operation = self

    def enqueue(self, queue: Queue) -> None:
        raise NotImplementedError

    def summary(self) -> dict[str, object]:
        return {"event": hex(self.event.handle)}


class RecordWork(EventWork):
    type = NodeType.EVENT_RECORD

    def __init__(self, event: Event) -> None:
        super().__init__(event)
        self.context = event.context

    def enqueue(self, queue: Queue) -> None:
        self.event.recording().enqueue(queue)
        self.event.note_record()


class WaitWork(EventWork):
    type = NodeType.WAIT_EVENT
    waits = True

    def enqueue(self, queue: Queue) -> None:
        self.event.waiting().enqueue(queue)


class ChildWork(Work):
    type = NodeType.GRAPH

    def __init__(self, graph: "Graph", moved: bool = False) -> None:
        """Unless the graph is moved, it is only borrowed until a node takes a clone of it."""
        self.bodies = (graph,)
        self._moved = moved

    def join(self, node: "Node") -> None:
        (graph,) = self.bodies
        if self._moved:
            require(not graph.owner and not graph.capture and graph is not node.graph.root())
        else:
            graph = graph.clone()
        graph.owner = node
        self.bodies = (graph,)

    def cloned(self) -> "ChildWork":
        return ChildWork(self.bodies[0])


def place_of(address: int) -> Gpu | None:
    """None for the host."""
    allocation = address_space.find(address)
    return allocation.gpu if allocation and allocation.kind is not MemoryKind.PINNED else None


class _Collector(Stream):
    def __init__(self, context: Context) -> None:
        self.context, self.capture = context, None
        self.operations: list[Operation] = []

    def submit(self, operation: Operation) -> None:
        self.operations.append(operation)

    def synchronize(self) -> None:
        """Nothing runs here."""


def operation_of(context: Context, transfer: Callable[[Stream], None]) -> Operation:
    """What an asynchronous copy or fill submits, after all of its usual checks. It must not be empty."""
    collector = _Collector(context)
    transfer(collector)
    require(len(collector.operations) == 1)
    return collector.operations[0]
