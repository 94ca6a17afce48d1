"""Device Management. Asking about a device opens no context."""

import ctypes

from zluda_py.core import context, gpus
from zluda_py.core.attributes import DeviceAttribute
from zluda_py.core.context import ContextFlags
from zluda_py.driver_api.device_management import cuDeviceGetAttribute, cuDeviceGetCount, cuDeviceGetPCIBusId
from zluda_py.runtime_api.device_properties import device_properties
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, current_ordinal, runtime, select_device
from zluda_py.shim import Address, Int, Out, UChar, UInt


@runtime.export(guarded=False)
def cudaGetDeviceCount(count: Out[Int]) -> None:
    count.set(0)
    gpus.initialize()
    cuDeviceGetCount(count)


@runtime.export(guarded=False)
def cudaGetDevice(device: Out[Int]) -> None:
    device.set(current_ordinal())


@runtime.export(guarded=False)
def cudaSetDevice(device: Int) -> None:
    select_device(device)


@runtime.export(guarded=False)
def cudaDeviceReset() -> None:
    context.primary_context(current_ordinal()).reset()


@runtime.export(guarded=False)
def cudaSetDeviceFlags(flags: ContextFlags) -> None:
    context.primary_context(current_ordinal()).set_flags(flags & ~ContextFlags.MAP_HOST)


@runtime.export(guarded=False)
def cudaGetDeviceFlags(flags: Out[UInt]) -> None:
    primary = context.primary_context(current_ordinal())
    flags.set((context.top() or primary).flags | ContextFlags.MAP_HOST)


@runtime.export(guarded=False)
def cudaDeviceGetAttribute(value: Out[Int], attribute: DeviceAttribute, device: Int) -> None:
    gpus.initialize()
    cuDeviceGetAttribute(value, attribute, device)


@runtime.export(guarded=False)
def cudaDeviceGetPCIBusId(bus_id: Address, capacity: Int, device: Int) -> None:
    gpus.initialize()
    cuDeviceGetPCIBusId(bus_id, capacity, device)


def _export_properties(name: str, soname: str) -> None:
    @runtime.export(name, only=soname, guarded=False)
    def get_properties(destination: Out[UChar], device: Int) -> None:
        gpus.initialize()
        properties = device_properties(gpus.gpu_at(device).device.info, soname)
        ctypes.memmove(destination.address, properties, len(properties))


_export_properties("cudaGetDeviceProperties", CUDA_11)
_export_properties("cudaGetDeviceProperties_v2", CUDA_12)
_export_properties("cudaGetDeviceProperties", CUDA_13)
