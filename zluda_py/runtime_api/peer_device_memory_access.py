"""Peer Device Memory Access."""

from zluda_py.core import peers
from zluda_py.core.context import primary_context
from zluda_py.core.gpus import gpu_at
from zluda_py.driver_api import peer_context_memory_access as twins
from zluda_py.driver_api.library import CurrentContext
from zluda_py.errors import CudaError, require
from zluda_py.runtime_api.library import CUDA_13, export_for_any_device, open_device, runtime
from zluda_py.shim import Int, UInt
from zluda_py.status import Status

export_for_any_device("cudaDeviceCanAccessPeer", twins.cuDeviceCanAccessPeer)
export_for_any_device("cudaDeviceGetP2PAttribute", twins.cuDeviceGetP2PAttribute)
export_for_any_device("cudaDeviceGetP2PAtomicCapabilities", twins.cuDeviceGetP2PAtomicCapabilities, CUDA_13)
export_for_any_device("cudaDeviceGetHostAtomicCapabilities", twins.cuDeviceGetHostAtomicCapabilities, CUDA_13)


@runtime.export()
def cudaDeviceEnablePeerAccess(context: CurrentContext, peer: Int, flags: UInt) -> None:
    require(not flags)
    if not peers.link(context.gpu, gpu_at(peer)):
        raise CudaError(Status.INVALID_DEVICE)
    peers.enable(context, open_device(peer))


@runtime.export()
def cudaDeviceDisablePeerAccess(context: CurrentContext, peer: Int) -> None:
    peers.disable(context, primary_context(peer))
