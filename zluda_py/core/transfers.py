"""Copies and fills: what they check, and when they make the caller wait.

The rules are those under "API synchronization behavior" in CUDA's manuals.
"""

from enum import Enum, auto

from zluda_py.core import address_space
from zluda_py.core.operations import Copy, Fill
from zluda_py.core.streams import Stream
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.status import Status


class Side(Enum):
    """What the caller says that one end of a copy is."""

    DEVICE = auto()  # it must lie in an allocation
    ANY = auto()  # it may also be pageable host memory


Direction = tuple[Side, Side]  # from, to

HOST_TO_DEVICE = (Side.ANY, Side.DEVICE)
DEVICE_TO_HOST = (Side.DEVICE, Side.ANY)
DEVICE_TO_DEVICE = (Side.DEVICE, Side.DEVICE)
INFERRED = (Side.ANY, Side.ANY)


def copy(
    stream: Stream, destination: int, source: int, size: int, direction: Direction, *, asynchronous: bool
) -> None:
    if not size:
        return
    kinds = (kind_of(source, size, direction[0]), kind_of(destination, size, direction[1]))
    stream.submit(Copy(destination, source, size))
    finish_copy(stream, kinds, asynchronous)


def finish_copy(stream: Stream, kinds: tuple[MemoryKind | None, ...], asynchronous: bool) -> None:
    # The caller may reuse pageable memory as soon as even an asynchronous copy returns.
    if None in kinds or not (asynchronous or kinds == (MemoryKind.DEVICE, MemoryKind.DEVICE)):
        stream.synchronize()


def fill(
    stream: Stream, destination: int, value: int, element_size: int, elements: int, *, asynchronous: bool
) -> None:
    """Only the low `element_size` bytes of `value` count."""
    if not elements:
        return
    kind = kind_of(destination, element_size * elements, Side.DEVICE)
    if destination % element_size:
        raise CudaError(Status.INVALID_VALUE)
    stream.submit(Fill(destination, value % 256**element_size, element_size, elements))
    finish_fill(stream, kind, asynchronous)


def finish_fill(stream: Stream, kind: MemoryKind | None, asynchronous: bool) -> None:
    if not asynchronous and kind is not MemoryKind.DEVICE:
        stream.synchronize()


def kind_of(address: int, size: int, side: Side) -> MemoryKind | None:
    """None for pageable memory."""
    if side is Side.ANY and address and not address_space.find(address):
        return None
    return address_space.require(address, size).kind
