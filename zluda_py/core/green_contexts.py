"""Shares of a device's multiprocessors, and the contexts whose kernels keep to one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from zluda_py.core import capture_rules, context
from zluda_py.core.context import Scope
from zluda_py.core.gpus import Gpu
from zluda_py.core.resources import Resource
from zluda_py.core.streams import Stream
from zluda_py.device import Partition
from zluda_py.errors import CudaError
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.graphs.capture import Capture

ALIGNMENT = 2  # of a group's size, at our compute capability


class WorkQueues(NamedTuple):
    """A hint. Each stream of a green context has a queue to itself, whatever this says."""

    concurrency: int = 8
    balanced: bool = False


class Share(NamedTuple):
    gpu: Gpu
    multiprocessors: Partition
    parent: Partition | None = None  # what it was split from
    work_queues: WorkQueues = WorkQueues()

    @classmethod
    def of_device(cls, gpu: Gpu) -> "Share":
        return cls(gpu, tuple(range(gpu.device.info.multiprocessors)))

    @classmethod
    def of_scope(cls, scope: Scope) -> "Share":
        return (
            scope.share if isinstance(scope, GreenContext) else cls(scope.context.gpu, scope.multiprocessors)
        )

    def split(self, sizes: Sequence[int]) -> list["Share"]:
        """A share of each size, and then the remainder, which may be empty."""
        if sum(sizes) > len(self.multiprocessors) or not all(sizes):
            raise CudaError(Status.INVALID_RESOURCE_CONFIGURATION)
        shares, rest = [], self.multiprocessors
        for size in (*sizes, len(rest)):
            shares.append(Share(self.gpu, rest[:size], self.multiprocessors))
            rest = rest[size:]
        return shares


def merged(shares: Sequence[Share]) -> Share:
    """Several must come from one split."""
    numbers = sorted(number for share in shares for number in share.multiprocessors)
    if len({(share.gpu, share.parent) for share in shares}) > 1 or len(set(numbers)) < len(numbers):
        raise CudaError(Status.INVALID_RESOURCE_CONFIGURATION)
    return Share(shares[0].gpu, tuple(numbers))


class GreenContext(Scope, Resource):
    """It has queues of its own, and shares everything else with the primary context."""

    def __init__(self, share: Share) -> None:
        self._primary = context.primary_context(share.gpu.ordinal)
        self._primary.retain()
        self.id = next(context.ids)
        self.share = share
        self.multiprocessors = share.multiprocessors
        try:
            self.queues = self._primary.queues.take_child(share.multiprocessors)
        except CudaError:
            self._primary.release()
            raise
        super().__init__(self._primary)
        self.legacy_stream = Stream(self, lane=self.queues.legacy)

    def refuse_capture(self) -> None:
        capture_rules.refuse(self._captures())

    def _captures(self) -> list["Capture"]:
        return capture_rules.involving(lambda stream: stream.scope is self)

    def _release(self) -> None:
        """Its streams live on, and can only be destroyed."""
        for capture in self._captures():
            capture.invalidated = True
        self._primary.resources.pop(self.legacy_stream, None)  # its lane stays with the queues
        self._primary.queues.give_back_child(self.queues)
        self._primary.release()
