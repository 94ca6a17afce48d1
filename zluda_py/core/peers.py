"""One device's way to another's memory."""

from zluda_py.core.context import Context
from zluda_py.core.gpus import Gpu
from zluda_py.device import Link
from zluda_py.errors import CudaError
from zluda_py.status import Status


def link(source: Gpu, destination: Gpu) -> Link | None:
    """A device is not its own peer."""
    return None if source is destination else source.device.link_to(destination.device)


def enable(context: Context, peer: Context) -> None:
    if peer is context or not peer.is_open:
        raise CudaError(Status.INVALID_CONTEXT)
    if not link(context.gpu, peer.gpu):
        raise CudaError(Status.PEER_ACCESS_UNSUPPORTED)
    if enabled(context, peer):
        raise CudaError(Status.PEER_ACCESS_ALREADY_ENABLED)
    context.device.reach(peer.device)
    context.peers.add(peer.id)


def disable(context: Context, peer: Context) -> None:
    """The device keeps its mapping, which other contexts and pools may be using."""
    if not enabled(context, peer):
        raise CudaError(Status.PEER_ACCESS_NOT_ENABLED)
    context.peers.discard(peer.id)


def enabled(context: Context, peer: Context) -> bool:
    return peer.is_open and peer.id in context.peers
