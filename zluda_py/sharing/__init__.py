"""What a backend provides for virtual memory, and for memory that processes share.

The rules of `device` hold. `core` has checked every argument: HIP crashes on many bad ones.
"""

from enum import IntEnum
from typing import Protocol

GRANULARITY = 2 << 20  # of physical memory and its mappings; NVIDIA's, and a multiple of every backend's


class Access(IntEnum):
    NONE = 0
    READ = 1
    READ_WRITE = 3


class PhysicalMemory(Protocol):
    """Memory without an address. It can be mapped any number of times."""

    def map(self, address: int, size: int) -> None:
        """Puts its first `size` bytes at reserved addresses, where no device has access yet."""

    def export(self) -> int:
        """A new file descriptor, which keeps the memory alive. It must have been made exportable."""

    def release(self) -> None:
        """The caller has unmapped it everywhere."""


class Export(Protocol):
    """An allocation that other processes can open."""

    @property
    def description(self) -> bytes: ...

    def revoke(self) -> None:
        """Comes just before the allocation is freed. Its contents may be lost."""


class Sharing(Protocol):
    """There is one for each device. A reservation serves all devices."""

    def reserve(self, size: int, hint: int) -> int:
        """The address is a multiple of the page size, and is `hint` if that is free."""

    def unreserve(self, address: int, size: int) -> None: ...

    def create(self, size: int, exportable: bool) -> PhysicalMemory: ...

    def import_(self, descriptor: int) -> PhysicalMemory:
        """The descriptor stays the caller's."""

    def set_access(self, address: int, size: int, access: "dict[Sharing, Access]") -> None:
        """For one whole mapping. `access` holds every device that has ever been named for it."""

    def unmap(self, address: int, size: int) -> None:
        """For one whole mapping. The caller has waited for all work that uses it."""

    def export_allocation(self, address: int, size: int) -> Export:
        """For a whole allocation of DEVICE memory, once. Queues may be using it."""

    def open_allocation(self, description: bytes) -> int: ...

    def close_allocation(self, address: int, size: int) -> None:
        """The caller has waited for all work that uses it."""
