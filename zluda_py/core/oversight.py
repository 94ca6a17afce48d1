"""Lets a higher layer take over launches, as `run --verify` does."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from zluda_py.core.launches import KernelLaunch
    from zluda_py.core.operations import LibraryCall, Operation
    from zluda_py.device import Queue


class Overseer(Protocol):
    def note_work(self, operation: "Operation") -> None:
        """Comes before a stream takes any work."""

    def note_library_call(self, call: "LibraryCall") -> None: ...

    def launch(self, launch: "KernelLaunch", queue: "Queue") -> None:
        """Must call `launch.start` once. Graphs make no bundles, so their kernels come here too."""


overseer: Overseer | None = None
