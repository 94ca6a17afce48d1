"""Peer Context Memory Access, and the atomics that a link carries."""

from enum import IntEnum, IntFlag

from zluda_py.core import peers
from zluda_py.core.context import Context
from zluda_py.core.gpus import gpu_at
from zluda_py.device import Link
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import In, Int, Out, UInt
from zluda_py.status import Status


class LinkAttribute(IntEnum):
    PERFORMANCE_RANK = 1
    ACCESS_SUPPORTED = 2
    NATIVE_ATOMIC_SUPPORTED = 3
    CUDA_ARRAY_ACCESS_SUPPORTED = 4
    ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED = 5


class Atomic(IntEnum):
    INTEGER_ADD = 0
    INTEGER_MIN = 1
    INTEGER_MAX = 2
    INTEGER_INCREMENT = 3
    INTEGER_DECREMENT = 4
    AND = 5
    OR = 6
    XOR = 7
    EXCHANGE = 8
    CAS = 9
    FLOAT_ADD = 10
    FLOAT_MIN = 11
    FLOAT_MAX = 12


class Capability(IntFlag):
    SIGNED = 1
    UNSIGNED = 2
    REDUCTION = 4
    SCALAR_32 = 8
    SCALAR_64 = 16


# What PTX has at our compute capability.
_EVERY = ~Capability(0)
_CAPABILITIES = dict.fromkeys(Atomic, _EVERY) | {
    Atomic.INTEGER_INCREMENT: Capability.UNSIGNED | Capability.REDUCTION | Capability.SCALAR_32,
    Atomic.INTEGER_DECREMENT: Capability.UNSIGNED | Capability.REDUCTION | Capability.SCALAR_32,
    Atomic.EXCHANGE: _EVERY & ~Capability.REDUCTION,
    Atomic.CAS: _EVERY & ~Capability.REDUCTION,
    Atomic.FLOAT_ADD: _EVERY & ~Capability.UNSIGNED,
    Atomic.FLOAT_MIN: Capability(0),
    Atomic.FLOAT_MAX: Capability(0),
}


@driver.export()
def cuDeviceCanAccessPeer(answer: Out[Int], device: Int, peer: Int) -> None:
    answer.set(int(peers.link(gpu_at(device), gpu_at(peer)) is not None))


@driver.export()
def cuCtxEnablePeerAccess(context: CurrentContext, peer: Context, flags: UInt) -> None:
    require(not flags)
    peers.enable(context, peer)


@driver.export()
def cuCtxDisablePeerAccess(context: CurrentContext, peer: Context) -> None:
    peers.disable(context, peer)


@driver.export()
def cuDeviceGetP2PAttribute(value: Out[Int], attribute: LinkAttribute, source: Int, destination: Int) -> None:
    link = _link(source, destination)
    if link is None or attribute is LinkAttribute.ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED:
        value.set(0)
    elif attribute is LinkAttribute.PERFORMANCE_RANK:
        value.set(link.rank)
    else:  # arrays are ordinary memory
        value.set(int(link.atomics or attribute is not LinkAttribute.NATIVE_ATOMIC_SUPPORTED))


@driver.export()
def cuDeviceGetP2PAtomicCapabilities(
    capabilities: Out[UInt], operations: In[Atomic], count: UInt, source: Int, destination: Int
) -> None:
    link = _link(source, destination)
    _describe(capabilities, operations, count, bool(link and link.atomics))


@driver.export()
def cuDeviceGetHostAtomicCapabilities(
    capabilities: Out[UInt], operations: In[Atomic], count: UInt, device: Int
) -> None:
    _describe(capabilities, operations, count, gpu_at(device).device.info.host_atomics)


def _link(source: int, destination: int) -> Link | None:
    if source == destination:
        raise CudaError(Status.INVALID_DEVICE)
    return peers.link(gpu_at(source), gpu_at(destination))


def _describe(capabilities: Out[UInt], operations: In[Atomic], count: int, native: bool) -> None:
    require(count)
    capabilities.set_all([_CAPABILITIES[each] if native else 0 for each in operations.get_all(count)])
