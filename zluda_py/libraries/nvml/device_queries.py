"""Device Queries."""

import os

from zluda_py.core import attributes
from zluda_py.errors import CudaError, require
from zluda_py.libraries.nvml.library import Card, TooSmall, nvml, session
from zluda_py.shim import Address, Int, Out, UInt, write_text
from zluda_py.status import Status


@nvml.export("nvmlDeviceGetCount", "nvmlDeviceGetCount_v2")
def nvmlDeviceGetCount(count: Out[UInt]) -> None:
    count.set(len(session.cards))


@nvml.export("nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByIndex_v2")
def nvmlDeviceGetHandleByIndex(index: UInt, card: Out[Card]) -> None:
    require(index < len(session.cards))
    card.set(session.cards[index])


@nvml.export()
def nvmlDeviceGetHandleByUUID(uuid: str, found: Out[Card]) -> None:
    for card in session.cards:
        if card.uuid.removeprefix("GPU-") == uuid.removeprefix("GPU-"):
            return found.set(card)
    raise CudaError(Status.NOT_FOUND)


@nvml.export()
def nvmlDeviceGetIndex(card: Card, index: Out[UInt]) -> None:
    index.set(card.index)


@nvml.export()
def nvmlDeviceGetName(card: Card, name: Address, capacity: UInt) -> None:
    _write_whole(name, capacity, card.name)


@nvml.export()
def nvmlDeviceGetUUID(card: Card, uuid: Address, capacity: UInt) -> None:
    _write_whole(uuid, capacity, card.uuid)


@nvml.export()
def nvmlDeviceGetCudaComputeCapability(card: Card, major: Out[Int], minor: Out[Int]) -> None:
    major.set(attributes.COMPUTE_CAPABILITY[0])
    minor.set(attributes.COMPUTE_CAPABILITY[1])


def _write_whole(address: int, capacity: int, text: str) -> None:
    require(address)
    if len(os.fsencode(text)) >= capacity:
        raise TooSmall
    write_text(address, capacity, text)
