"""The device queries that say what a device can do. Each answer is the driver's, in NVML's form."""

import ctypes
from enum import IntEnum

from zluda_py.core import attributes
from zluda_py.errors import CudaError
from zluda_py.libraries.nvml import survey
from zluda_py.libraries.nvml.library import Card, nvml, require_version
from zluda_py.shim import Int, Out, UInt, UInt64, c_layout
from zluda_py.status import Status

_CORES_PER_MULTIPROCESSOR = 128  # what programs reckon with, for our compute capability

CONSTANTS = {
    "nvmlDeviceGetArchitecture": 7,  # Ampere, which our compute capability belongs to
    "nvmlDeviceGetBrand": 0,  # unknown
    "nvmlDeviceGetComputeMode": 0,  # default
    "nvmlDeviceGetMaxMigDeviceCount": 0,
    "nvmlDeviceIsMigDeviceHandle": 0,
}


class Clock(IntEnum):
    GRAPHICS = 0
    SM = 1
    MEM = 2
    VIDEO = 3


class PeerCapability(IntEnum):
    READ = 0
    WRITE = 1
    NVLINK = 2
    ATOMICS = 3
    PCI = 4


class PeerStatus(IntEnum):
    OK = 0
    NOT_SUPPORTED = 5


@c_layout
class nvmlMemory_t(ctypes.Structure):
    total: UInt64
    free: UInt64
    used: UInt64


@c_layout
class nvmlMemory_v2_t(ctypes.Structure):
    version: UInt
    total: UInt64
    reserved: UInt64
    free: UInt64
    used: UInt64


def _export_constant(name: str, value: int) -> None:
    @nvml.export(name)
    def query(card: Card, answer: Out[UInt]) -> None:
        answer.set(value)


for _name, _value in CONSTANTS.items():
    _export_constant(_name, _value)


@nvml.export()
def nvmlDeviceGetCudaComputeCapability(card: Card, major: Out[Int], minor: Out[Int]) -> None:
    major.set(attributes.COMPUTE_CAPABILITY[0])
    minor.set(attributes.COMPUTE_CAPABILITY[1])


@nvml.export()
def nvmlDeviceGetMemoryInfo(card: Card, memory: nvmlMemory_t) -> None:
    memory.total, memory.free, memory.used = _total_free_and_used(card)


@nvml.export()
def nvmlDeviceGetMemoryInfo_v2(card: Card, memory: nvmlMemory_v2_t) -> None:
    require_version(memory, 2)
    memory.total, memory.free, memory.used = _total_free_and_used(card)
    memory.reserved = 0


@nvml.export()
def nvmlDeviceGetMemoryBusWidth(card: Card, bits: Out[UInt]) -> None:
    bits.set(card.info.memory_bus_bits)


@nvml.export()
def nvmlDeviceGetNumGpuCores(card: Card, cores: Out[UInt]) -> None:
    cores.set(card.info.multiprocessors * _CORES_PER_MULTIPROCESSOR)


@nvml.export()
def nvmlDeviceGetMaxClockInfo(card: Card, clock: Clock, megahertz: Out[UInt]) -> None:
    if clock is Clock.VIDEO:
        raise CudaError(Status.NOT_SUPPORTED)
    megahertz.set((card.info.memory_clock_khz if clock is Clock.MEM else card.info.clock_khz) // 1000)


@nvml.export()
def nvmlDeviceGetP2PStatus(card: Card, peer: Card, capability: PeerCapability, status: Out[UInt]) -> None:
    link = card.links[peer.index]
    lacking = (
        {PeerCapability.NVLINK} if link and link.atomics else {PeerCapability.NVLINK, PeerCapability.ATOMICS}
    )
    status.set(PeerStatus.OK if link and capability not in lacking else PeerStatus.NOT_SUPPORTED)


@nvml.export(
    "nvmlDeviceGetMigMode",
    "nvmlDeviceGetNvLinkState",
    "nvmlDeviceGetNvLinkCapability",
    "nvmlDeviceGetNvLinkRemoteDeviceType",
    "nvmlDeviceGetGpuFabricInfo",
    "nvmlDeviceGetGpuFabricInfoV",
)
def refuse_for_lack_of_hardware(card: Card) -> None:
    """NVML's own answer for a card without MIG or NVLink. Programs expect it, so it is not news."""
    raise CudaError(Status.NOT_SUPPORTED)


def _total_free_and_used(card: Card) -> tuple[int, int, int]:
    total = card.info.total_memory
    free = min(survey.free_memory(card.info.uuid), total)
    return total, free, total - free
