"""The operation that runs a kernel."""

from typing import TYPE_CHECKING, NamedTuple

from zluda_py import device
from zluda_py.artifacts import Dim3
from zluda_py.core import oversight, workspaces
from zluda_py.core.channel import Channel
from zluda_py.device import Queue
from zluda_py.errors import CudaError
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.functions import Function
    from zluda_py.core.launch_attributes import LaunchAttributes

_WORKSPACE_WORDS = 2  # cooperative groups' grid_workspace: a size, which they never read, and a barrier


class LoadedCode(NamedTuple):
    kernel: device.Kernel
    trailer: bytes  # what follows the parameters in the block of arguments
    grid_id_offset: int | None  # in that block
    workspace_offset: int | None
    channel: Channel | None  # if the kernel can write to it
    shared_size: int


class KernelLaunch(NamedTuple):
    function: "Function"
    code: LoadedCode
    grid: Dim3
    block: Dim3
    dynamic_shared: int
    arguments: bytes
    cooperative: bool
    attributes: "LaunchAttributes | None"

    @property
    def parameters(self) -> bytes:
        return self.arguments[: self.function.signature.size]

    def enqueue(self, queue: Queue) -> None:
        if oversight.overseer:
            oversight.overseer.launch(self, queue)
        else:
            self.start(queue)

    def start(self, queue: Queue) -> None:
        function, code, grid, block, dynamic_shared, arguments, cooperative, _ = self
        if function.retired:  # a graph can outlive a module
            raise CudaError(Status.INVALID_HANDLE)
        launch = queue.launch
        if cooperative:
            launch = queue.launch_cooperative
            if code.workspace_offset is not None:
                workspace = workspaces.address_for(function.context, queue, 4 * _WORKSPACE_WORDS)
                # An earlier grid may have ended with only some of its blocks arrived.
                queue.fill(workspace, 0, 4, _WORKSPACE_WORDS)
                arguments = with_word(arguments, code.workspace_offset, workspace)
        if (channel := code.channel) is None:
            launch(code.kernel, grid, block, dynamic_shared, arguments)
            return
        with channel.lock:
            launch(code.kernel, grid, block, dynamic_shared, arguments)
            channel.note_writer(queue)


class BundledLaunches(NamedTuple):
    """Of one context, and none of them cooperative. The graph checks that their functions still exist."""

    bundle: device.Bundle
    channel: Channel | None

    @classmethod
    def of(cls, launches: list[KernelLaunch], queue: Queue) -> "BundledLaunches | None":
        """None if the device refuses. The launches can then run, or fail, one by one."""
        if oversight.overseer:
            return None
        plain = [
            (each.code.kernel, each.grid, each.block, each.dynamic_shared, each.arguments)
            for each in launches
        ]
        channel = next(filter(None, (each.code.channel for each in launches)), None)
        try:
            return cls(queue.bundle(plain), channel)
        except CudaError:
            return None

    def enqueue(self, queue: Queue) -> None:
        if self.channel is None:
            queue.replay(self.bundle)
            return
        with self.channel.lock:
            queue.replay(self.bundle)
            self.channel.note_writer(queue)


def with_word(arguments: bytes, offset: int, word: int) -> bytes:
    return arguments[:offset] + word.to_bytes(8, "little") + arguments[offset + 8 :]
