"""Device Management."""

import ctypes
from typing import Annotated

from zluda_py.core import attributes, gpus
from zluda_py.core.gpus import gpu_at
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError
from zluda_py.shim import Int, Out, Shown, Size, TextBuffer, UChar, UInt, c_layout, write_text
from zluda_py.shim.shortcuts import same_answer
from zluda_py.status import Status

AnyAttribute = Annotated[Int, Shown(attributes.DeviceAttribute)]


@c_layout
class CUuuid(ctypes.Structure):
    bytes: Annotated[list[int], ctypes.c_ubyte * 16]


@driver.export()
@same_answer
def cuDeviceGet(device: Out[Int], ordinal: Int) -> None:
    device.set(gpu_at(ordinal).ordinal)


@driver.export()
@same_answer
def cuDeviceGetCount(count: Out[Int]) -> None:
    count.set(len(gpus.all_gpus()))


@driver.export()
def cuDeviceGetName(name: TextBuffer, capacity: Int, device: Int) -> None:
    _write(name, capacity, gpu_at(device).device.info.name)


@driver.export()
def cuDeviceGetPCIBusId(bus_id: TextBuffer, capacity: Int, device: Int) -> None:
    _write(bus_id, capacity, attributes.pci_bus_id(gpu_at(device).device.info))


@driver.export()
def cuDeviceGetByPCIBusId(device: Out[Int], bus_id: str) -> None:
    for gpu in gpus.all_gpus():
        if attributes.has_pci_bus_id(gpu.device.info, bus_id):
            device.set(gpu.ordinal)
            return
    raise CudaError(Status.INVALID_DEVICE)


@driver.export()
def cuDeviceGetLuid(luid: Out[UChar], node_mask: Out[UInt], device: Int) -> None:
    """Only Windows gives a device one. Zeros mean none, as in cudaDeviceProp."""
    gpu_at(device)
    luid.set_all(bytes(8))
    node_mask.set(0)


@driver.export("cuDeviceGetUuid", "cuDeviceGetUuid_v2")
def cuDeviceGetUuid(uuid: CUuuid, device: Int) -> None:
    uuid.bytes[:] = gpu_at(device).device.info.uuid


@driver.export("cuDeviceTotalMem_v2")
@same_answer
def cuDeviceTotalMem(size: Out[Size], device: Int) -> None:
    size.set(gpu_at(device).device.info.total_memory)


@driver.export()
@same_answer
def cuDeviceGetAttribute(value: Out[Int], attribute: AnyAttribute, device: Int) -> None:
    value.set(attributes.device_attribute(gpu_at(device).device.info, attribute))


@driver.export()
@same_answer
def cuDeviceComputeCapability(major: Out[Int], minor: Out[Int], device: Int) -> None:
    gpu_at(device)
    major.set(attributes.COMPUTE_CAPABILITY[0])
    minor.set(attributes.COMPUTE_CAPABILITY[1])


def _write(address: int, capacity: int, text: str) -> None:
    if not write_text(address, capacity, text):
        raise CudaError(Status.INVALID_VALUE)
