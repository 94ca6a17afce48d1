"""The part of Memory Management that copies between devices."""

import ctypes

from zluda_py.core.context import primary_context
from zluda_py.core.peer_copies import serialized
from zluda_py.core.streams import Stream
from zluda_py.driver_api.library import AnyStream, DefaultStream
from zluda_py.driver_api.peer_copies import cuMemcpyPeer, cuMemcpyPeerAsync
from zluda_py.runtime_api.array_management import cudaExtent
from zluda_py.runtime_api.library import runtime
from zluda_py.runtime_api.memory_management import CopyKind
from zluda_py.runtime_api.pitched_memory import cudaMemcpy3D, cudaMemcpy3DParms, cudaPitchedPtr, cudaPos
from zluda_py.shim import Address, Int, Size, c_layout


@c_layout
class cudaMemcpy3DPeerParms(ctypes.Structure):
    srcArray: Address
    srcPos: cudaPos
    srcPtr: cudaPitchedPtr
    srcDevice: Int
    dstArray: Address
    dstPos: cudaPos
    dstPtr: cudaPitchedPtr
    dstDevice: Int
    extent: cudaExtent


@runtime.export()
def cudaMemcpyPeer(
    stream: DefaultStream, destination: Address, to_device: Int, source: Address, from_device: Int, size: Size
) -> None:
    cuMemcpyPeer(stream, destination, primary_context(to_device), source, primary_context(from_device), size)


@runtime.export()
def cudaMemcpyPeerAsync(
    destination: Address, to_device: Int, source: Address, from_device: Int, size: Size, stream: AnyStream
) -> None:
    cuMemcpyPeerAsync(
        destination, primary_context(to_device), source, primary_context(from_device), size, stream
    )


@runtime.export()
def cudaMemcpy3DPeer(stream: DefaultStream, copy: cudaMemcpy3DPeerParms) -> None:
    with serialized(stream, map(primary_context, (copy.srcDevice, copy.dstDevice))):
        _copy(stream, copy, asynchronous=False)


@runtime.export()
def cudaMemcpy3DPeerAsync(copy: cudaMemcpy3DPeerParms, stream: AnyStream) -> None:
    for device in (copy.srcDevice, copy.dstDevice):
        primary_context(device)
    _copy(stream, copy, asynchronous=True)


def _copy(stream: Stream, copy: cudaMemcpy3DPeerParms, asynchronous: bool) -> None:
    ends = (copy.srcArray, copy.srcPos, copy.srcPtr, copy.dstArray, copy.dstPos, copy.dstPtr)
    for transfer in cudaMemcpy3D(cudaMemcpy3DParms(*ends, copy.extent, CopyKind.DEFAULT)):
        transfer.run(stream, asynchronous)
