"""The attributes that launches, streams and kernel nodes share. All but COOPERATIVE are only hints here."""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from typing import Annotated, Self

from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Float, Int, Size, UChar, UInt, c_layout
from zluda_py.status import Status


class LaunchAttribute(IntEnum):
    """CUlaunchAttributeID. The runtime's cudaLaunchAttributeID has the same numbers."""

    IGNORE = 0
    ACCESS_POLICY_WINDOW = 1
    COOPERATIVE = 2
    SYNCHRONIZATION_POLICY = 3
    CLUSTER_DIMENSION = 4
    CLUSTER_SCHEDULING_POLICY_PREFERENCE = 5
    PROGRAMMATIC_STREAM_SERIALIZATION = 6
    PROGRAMMATIC_EVENT = 7
    PRIORITY = 8
    MEM_SYNC_DOMAIN_MAP = 9
    MEM_SYNC_DOMAIN = 10
    PREFERRED_CLUSTER_DIMENSION = 11
    LAUNCH_COMPLETION_EVENT = 12
    DEVICE_UPDATABLE_KERNEL_NODE = 13
    PREFERRED_SHARED_MEMORY_CARVEOUT = 14
    NVLINK_UTIL_CENTRIC_SCHEDULING = 16


_OF_ALL = frozenset(
    {
        LaunchAttribute.ACCESS_POLICY_WINDOW,
        LaunchAttribute.PRIORITY,
        LaunchAttribute.MEM_SYNC_DOMAIN_MAP,
        LaunchAttribute.MEM_SYNC_DOMAIN,
        LaunchAttribute.NVLINK_UTIL_CENTRIC_SCHEDULING,
    }
)
OF_STREAMS = _OF_ALL | {LaunchAttribute.SYNCHRONIZATION_POLICY}
OF_KERNEL_NODES = _OF_ALL | {
    LaunchAttribute.COOPERATIVE,
    LaunchAttribute.CLUSTER_DIMENSION,
    LaunchAttribute.CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    LaunchAttribute.PREFERRED_CLUSTER_DIMENSION,
    LaunchAttribute.DEVICE_UPDATABLE_KERNEL_NODE,
    LaunchAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT,
}


@c_layout
class CUaccessPolicyWindow(ctypes.Structure):
    base_ptr: Address
    num_bytes: Size
    hitRatio: Float
    hitProp: UInt
    missProp: UInt


@c_layout
class CUlaunchMemSyncDomainMap(ctypes.Structure):
    default_: UChar
    remote: UChar


@c_layout
class LaunchEvent(ctypes.Structure):
    event: Address
    flags: Int


@c_layout
class LaunchAttributeValue(ctypes.Union):
    """CUlaunchAttributeValue, with one member for each shape that its members have."""

    pad: Annotated[list[int], ctypes.c_ubyte * 64]
    number: Int
    accessPolicyWindow: CUaccessPolicyWindow
    clusterDim: Annotated[list[int], ctypes.c_uint * 3]
    memSyncDomainMap: CUlaunchMemSyncDomainMap
    launchCompletionEvent: LaunchEvent


_PERSISTING = 2  # the last CUaccessProperty
_AUTOMATIC_SYNCHRONIZATION = (1).to_bytes(4, "little")
_RANGES = {
    LaunchAttribute.SYNCHRONIZATION_POLICY: range(1, 5),
    LaunchAttribute.CLUSTER_SCHEDULING_POLICY_PREFERENCE: range(3),
    LaunchAttribute.MEM_SYNC_DOMAIN: range(2),
    LaunchAttribute.DEVICE_UPDATABLE_KERNEL_NODE: range(2),
    LaunchAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT: range(-1, 101),
    LaunchAttribute.NVLINK_UTIL_CENTRIC_SCHEDULING: range(2),
}
# CUDA 11's unions are shorter than today's, so only an attribute's own bytes are touched. The rest have 4.
_SIZES = {
    LaunchAttribute.ACCESS_POLICY_WINDOW: ctypes.sizeof(CUaccessPolicyWindow),
    LaunchAttribute.CLUSTER_DIMENSION: 12,
    LaunchAttribute.PREFERRED_CLUSTER_DIMENSION: 12,
    LaunchAttribute.MEM_SYNC_DOMAIN_MAP: ctypes.sizeof(CUlaunchMemSyncDomainMap),
}


class LaunchAttributes:
    def __init__(self) -> None:
        self._values = {LaunchAttribute.SYNCHRONIZATION_POLICY: _AUTOMATIC_SYNCHRONIZATION}

    def set(self, attribute: LaunchAttribute, value: LaunchAttributeValue) -> None:
        require(attribute not in _RANGES or value.number in _RANGES[attribute])
        if attribute in _CHECKS:
            _CHECKS[attribute](value)
        self._values[attribute] = ctypes.string_at(ctypes.addressof(value), _SIZES.get(attribute, 4))

    def get(self, attribute: LaunchAttribute, into: LaunchAttributeValue) -> None:
        value = self._values.get(attribute) or bytes(_SIZES.get(attribute, 4))
        ctypes.memmove(ctypes.addressof(into), value, len(value))

    def copy(self) -> Self:
        twin = type(self)()
        twin._values = self._values.copy()
        return twin

    @property
    def cooperative(self) -> bool:
        return bool(self._number(LaunchAttribute.COOPERATIVE))

    @cooperative.setter
    def cooperative(self, value: bool) -> None:
        self.set(LaunchAttribute.COOPERATIVE, LaunchAttributeValue(number=value))

    @property
    def priority(self) -> int:
        return self._number(LaunchAttribute.PRIORITY)

    @property
    def has_clusters(self) -> bool:
        """They are of one block each: no other size can be set."""
        return bool(self._number(LaunchAttribute.CLUSTER_DIMENSION))

    def _number(self, attribute: LaunchAttribute) -> int:
        return int.from_bytes(self._values.get(attribute, b"")[:4], "little", signed=True)


def _check_window(value: LaunchAttributeValue) -> None:
    window = value.accessPolicyWindow
    require(0 <= window.hitRatio <= 1 and window.hitProp <= _PERSISTING and window.missProp < _PERSISTING)


def _check_cluster(value: LaunchAttributeValue) -> None:
    if tuple(value.clusterDim) not in ((0, 0, 0), (1, 1, 1)):
        raise CudaError(Status.INVALID_CLUSTER_SIZE)


def _check_domains(value: LaunchAttributeValue) -> None:
    """A device has only one."""
    require(value.memSyncDomainMap.default_ == value.memSyncDomainMap.remote == 0)


def _check_updatable(value: LaunchAttributeValue) -> None:
    if value.number:
        raise CudaError(Status.NOT_SUPPORTED, "kernels cannot update a graph's nodes")


_CHECKS: dict[LaunchAttribute, Callable[[LaunchAttributeValue], None]] = {
    LaunchAttribute.ACCESS_POLICY_WINDOW: _check_window,
    LaunchAttribute.CLUSTER_DIMENSION: _check_cluster,
    LaunchAttribute.MEM_SYNC_DOMAIN_MAP: _check_domains,
    LaunchAttribute.DEVICE_UPDATABLE_KERNEL_NODE: _check_updatable,
}
