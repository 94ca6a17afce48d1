"""Copies and fills in two and three dimensions."""

from typing import NamedTuple

from zluda_py.artifacts import Dim3
from zluda_py.core import transfers
from zluda_py.core.address_space import Access, Allocation
from zluda_py.core.arrays import Array, Backing
from zluda_py.core.attributes import ALLOCATION_ALIGNMENT, MAX_PITCH
from zluda_py.core.operations import CopyBox, FillBox, Strides
from zluda_py.core.streams import Stream
from zluda_py.core.transfers import Side, Transfer
from zluda_py.device import Queue
from zluda_py.errors import CudaError, require
from zluda_py.status import Status

ORIGIN = (0, 0, 0)


class BadPitch(CudaError):
    """The runtime has a code of its own for it."""

    def __init__(self) -> None:
        super().__init__(Status.INVALID_VALUE)


class Grid(NamedTuple):
    """Memory in rows and slices, and a position in it. Positions and extents count bytes, rows and slices."""

    address: int
    pitch: int
    height: int = 0  # rows in a slice
    position: Dim3 = ORIGIN
    side: Side = Side.DEVICE
    bounds: Dim3 | None = None
    movable: Backing | None = None  # of an array with deferred mapping

    @classmethod
    def of(cls, array: Array, position: Dim3 = ORIGIN) -> "Grid":
        width, height, depth, pitch, address = array.level
        array.backing.require_mapped()
        bounds = (width * array.format.size, height, depth)
        movable = array.backing if array.backing.is_deferred else None
        return cls(address, pitch, height, position, bounds=bounds, movable=movable)

    def locate(self, extent: Dim3, needed: Access = Access.READ) -> tuple[Strides, Allocation | None]:
        """Checks a box at the position, and gives where it lies."""
        (x, y, z), (width, rows, slices) = self.position, extent
        if self.bounds:
            ends = (x + width, y + rows, z + slices)
            require(all(end <= bound for end, bound in zip(ends, self.bounds, strict=True)))
        if (y + rows > 1 or z + slices > 1) and not x + width <= self.pitch <= MAX_PITCH:
            raise BadPitch
        require(self.address and (z + slices == 1 or y + rows <= self.height))
        slice_pitch = self.pitch * self.height
        start = self.address + z * slice_pitch + y * self.pitch + x
        end = start + (slices - 1) * slice_pitch + (rows - 1) * self.pitch + width
        return Strides(start, self.pitch, slice_pitch), transfers.locate(
            start, end - start, self.side, needed
        )


class _MovableCopy(CopyBox):
    """A graph runs it again, by when its arrays may have been mapped onto other memory."""

    origins: list[tuple[Backing, int] | None]  # for each end, its array's memory and where that was

    def enqueue(self, queue: Queue) -> None:
        destination, source = (
            end._replace(address=end.address - origin[1] + origin[0].require_mapped()) if origin else end
            for end, origin in zip(self[:2], self.origins, strict=True)
        )
        CopyBox(destination, source, self.extent).enqueue(queue)


def pitch_for(width: int) -> int:
    """Every row of a pitched allocation can start a texture."""
    return width + -width % ALLOCATION_ALIGNMENT


def plan_copy(destination: Grid, source: Grid, extent: Dim3) -> Transfer:
    (target, written), (origin, read) = destination.locate(extent, Access.READ_WRITE), source.locate(extent)
    operation = CopyBox(target, origin, extent)
    if destination.movable or source.movable:
        operation = _MovableCopy(*operation)
        backings = (destination.movable, source.movable)
        operation.origins = [(each, each.address) if each else None for each in backings]
    return Transfer(operation, (read, written))


def copy(stream: Stream, destination: Grid, source: Grid, extent: Dim3, *, asynchronous: bool) -> None:
    if all(extent):
        plan_copy(destination, source, extent).run(stream, asynchronous)


def fill(
    stream: Stream, destination: Grid, value: int, element_size: int, extent: Dim3, *, asynchronous: bool
) -> None:
    if all(extent):
        target, allocation = destination.locate(extent, Access.READ_WRITE)
        require(target.address % element_size == 0 and (extent[1] == 1 or target.pitch % element_size == 0))
        operation = FillBox(target, value % 256**element_size, element_size, extent)
        Transfer(operation, (allocation,)).run(stream, asynchronous)
