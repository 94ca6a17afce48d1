"""The device queries that find a device and say which it is."""

import ctypes
from collections.abc import Callable
from typing import Annotated

from zluda_py.core import attributes
from zluda_py.errors import CudaError, require
from zluda_py.libraries.nvml.library import Card, nvml, require_version, session, write_whole
from zluda_py.shim import Out, TextBuffer, UInt, c_layout
from zluda_py.status import Status

_BusId = Annotated[bytes, ctypes.c_char * 32]


@c_layout
class nvmlPciInfo_t(ctypes.Structure):
    busIdLegacy: Annotated[bytes, ctypes.c_char * 16]
    domain: UInt
    bus: UInt
    device: UInt
    pciDeviceId: UInt
    pciSubSystemId: UInt  # from version 2
    busId: _BusId  # from version 3


@c_layout
class nvmlPciInfoExt_v1_t(ctypes.Structure):
    version: UInt
    domain: UInt
    bus: UInt
    device: UInt
    pciDeviceId: UInt
    pciSubSystemId: UInt
    baseClass: UInt
    subClass: UInt
    busId: _BusId


@nvml.export("nvmlDeviceGetCount", "nvmlDeviceGetCount_v2")
def nvmlDeviceGetCount(count: Out[UInt]) -> None:
    count.set(len(session.cards))


@nvml.export("nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByIndex_v2")
def nvmlDeviceGetHandleByIndex(index: UInt, card: Out[Card]) -> None:
    require(index < len(session.cards))
    card.set(session.cards[index])


@nvml.export()
def nvmlDeviceGetHandleByUUID(uuid: str, found: Out[Card]) -> None:
    found.set(_find(lambda card: card.uuid.removeprefix("GPU-") == uuid.removeprefix("GPU-")))


@nvml.export("nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetHandleByPciBusId_v2")
def nvmlDeviceGetHandleByPciBusId(bus_id: str, found: Out[Card]) -> None:
    found.set(_find(lambda card: attributes.has_pci_bus_id(card.info, bus_id)))


@nvml.export()
def nvmlDeviceGetIndex(card: Card, index: Out[UInt]) -> None:
    index.set(card.index)


@nvml.export()
def nvmlDeviceGetName(card: Card, name: TextBuffer, capacity: UInt) -> None:
    write_whole(name, capacity, card.info.name)


@nvml.export()
def nvmlDeviceGetUUID(card: Card, uuid: TextBuffer, capacity: UInt) -> None:
    write_whole(uuid, capacity, card.uuid)


@nvml.export()
def nvmlDeviceGetPciInfo(card: Card, pci: nvmlPciInfo_t) -> None:
    """As in the driver, the IDs that name a model of NVIDIA's are zero."""
    pci.busIdLegacy = attributes.pci_bus_id(card.info).upper().encode()
    pci.domain, pci.bus, pci.device = card.info.pci_address
    pci.pciDeviceId = 0


@nvml.export()
def nvmlDeviceGetPciInfo_v2(card: Card, pci: nvmlPciInfo_t) -> None:
    nvmlDeviceGetPciInfo(card, pci)
    pci.pciSubSystemId = 0


@nvml.export()
def nvmlDeviceGetPciInfo_v3(card: Card, pci: nvmlPciInfo_t) -> None:
    nvmlDeviceGetPciInfo_v2(card, pci)
    pci.busId = _long_bus_id(card)


@nvml.export()
def nvmlDeviceGetPciInfoExt(card: Card, pci: nvmlPciInfoExt_v1_t) -> None:
    require_version(pci, 1)
    pci.domain, pci.bus, pci.device = card.info.pci_address
    pci.pciDeviceId = pci.pciSubSystemId = pci.baseClass = pci.subClass = 0
    pci.busId = _long_bus_id(card)


def _long_bus_id(card: Card) -> bytes:
    return b"%08X:%02X:%02X.0" % card.info.pci_address


def _find(matches: Callable[[Card], bool]) -> Card:
    for card in filter(matches, session.cards):
        return card
    raise CudaError(Status.NOT_FOUND)
