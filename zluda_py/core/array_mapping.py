"""Arrays with deferred mapping, which get their memory from a tile pool in a stream's order.

HIP maps memory only from its start, and not in a stream's order. So a pool is mapped once, whole, and an
array moves instead: later copies take its new address, and the stream rewrites the descriptors of it.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from zluda_py.core import address_space, arrays, textures, virtual_memory
from zluda_py.core.arrays import Array, MipmappedArray
from zluda_py.core.attributes import ALLOCATION_ALIGNMENT
from zluda_py.core.context import Context
from zluda_py.core.resources import Resource
from zluda_py.core.spare_memory import free_later
from zluda_py.core.streams import Stream
from zluda_py.core.virtual_memory import Memory, Reservation, Usage
from zluda_py.errors import CudaError, require
from zluda_py.sharing import Access

_GEOMETRIES = ("2D", "2D_LAYERED", "3D")


class Placement(NamedTuple):
    array: Array | MipmappedArray
    pool: Memory | None  # None unmaps it
    offset: int = 0

    def check(self, context: Context) -> None:
        backing = arrays.deferred_backing(self.array)
        require(backing.context is context and self.array.shape.geometry in _GEOMETRIES)
        if pool := self.pool:
            require(pool.references and pool.gpu == context.gpu and pool.serves_for(Usage.TILE_POOL))
            require(not self.offset % ALLOCATION_ALIGNMENT and self.offset + backing.size <= pool.size)


class _Window:
    """A pool's one mapping, which keeps it alive while any array lies in it."""

    def __init__(self, pool: Memory) -> None:
        self.leases = 0
        self._reservation = Reservation(pool.size, 0, 0)
        try:
            self.mapping = virtual_memory.map_memory(self._reservation.address, pool.size, pool)
        except CudaError:
            self._reservation.free()
            raise
        self.mapping.grant({pool.gpu: Access.READ_WRITE})
        _windows[pool] = self

    def close(self) -> None:
        del _windows[self.mapping.memory]
        address_space.unfile(self.mapping.allocation)
        self.mapping.unmap()
        self._reservation.free()


class _Lease(Resource):
    def __init__(self, context: Context, pool: Memory) -> None:
        with _lock:
            self._window = _windows.get(pool) or _Window(pool)
            self._window.leases += 1
        self.allocation = self._window.mapping.allocation
        super().__init__(context)

    def _release(self) -> None:
        with _lock:
            self._window.leases -= 1
            if not self._window.leases:
                self._window.close()


_windows: dict[Memory, _Window] = {}
_lock = threading.RLock()


def place(stream: Stream, placements: Sequence[Placement]) -> None:
    """Does nothing unless all are valid."""
    context = stream.context
    context.require_usable()
    stream.refuse_capture()
    for placement in placements:
        placement.check(context)
    try:
        for array, pool, offset in placements:
            backing, lease = array.backing, _Lease(context, pool) if pool else None
            former, backing.lease = backing.lease, lease
            backing.address = lease.allocation.address + offset if lease else 0
            if isinstance(former, _Lease):
                free_later(former, former.allocation, stream)
    finally:
        textures.follow_mappings(stream, {each.array.backing for each in placements})
