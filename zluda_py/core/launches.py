"""The operation that runs a kernel."""

import threading
from typing import TYPE_CHECKING, NamedTuple

from zluda_py import device
from zluda_py.artifacts import Dim3
from zluda_py.core.channel import Channel
from zluda_py.core.resources import Resource
from zluda_py.device import MemoryKind, Queue
from zluda_py.errors import CudaError
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.context import Context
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
        function, code, grid, block, dynamic_shared, arguments, cooperative, _ = self
        if function.retired:  # a graph can outlive a module
            raise CudaError(Status.INVALID_HANDLE)
        launch = queue.launch
        if cooperative:
            launch = queue.launch_cooperative
            if code.workspace_offset is not None:
                workspace = _GridWorkspaces.of(function.context).address_for(queue)
                arguments = with_word(arguments, code.workspace_offset, workspace)
        if (channel := code.channel) is None:
            launch(code.kernel, grid, block, dynamic_shared, arguments)
            return
        with channel.lock:
            launch(code.kernel, grid, block, dynamic_shared, arguments)
            channel.writers.add(queue)


def with_word(arguments: bytes, offset: int, word: int) -> bytes:
    return arguments[:offset] + word.to_bytes(8, "little") + arguments[offset + 8 :]


class _GridWorkspaces(Resource):
    """Where the blocks of a cooperative grid meet. A queue runs one grid at a time, so each has one."""

    def __init__(self, context: "Context") -> None:
        self._addresses: dict[Queue, int] = {}
        super().__init__(context)

    @classmethod
    def of(cls, context: "Context") -> "_GridWorkspaces":
        with _lock:
            if context not in _workspaces:
                _workspaces[context] = cls(context)
            return _workspaces[context]

    def address_for(self, queue: Queue) -> int:
        with _lock:
            if queue not in self._addresses:
                self._addresses[queue] = self.context.device.allocate(4 * _WORKSPACE_WORDS, MemoryKind.DEVICE)
        # An earlier grid may have ended with only some of its blocks arrived.
        queue.fill(self._addresses[queue], 0, 4, _WORKSPACE_WORDS)
        return self._addresses[queue]

    def _release(self) -> None:
        del _workspaces[self.context]
        for address in self._addresses.values():
            self.context.device.free(address, MemoryKind.DEVICE)


_workspaces: dict["Context", _GridWorkspaces] = {}
_lock = threading.Lock()
