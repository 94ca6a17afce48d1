"""Device Management [DEPRECATED]."""

import ctypes
from typing import Annotated

from zluda_py.core.attributes import MAX_BLOCK, MAX_GRID, DeviceAttribute, device_attributes
from zluda_py.core.gpus import gpu_at
from zluda_py.driver_api.library import driver
from zluda_py.shim import Int, c_layout


@c_layout
class CUdevprop(ctypes.Structure):
    maxThreadsPerBlock: Int
    maxThreadsDim: Annotated[list[int], ctypes.c_int * 3]
    maxGridSize: Annotated[list[int], ctypes.c_int * 3]
    sharedMemPerBlock: Int
    totalConstantMemory: Int
    SIMDWidth: Int
    memPitch: Int
    regsPerBlock: Int
    clockRate: Int
    textureAlign: Int


@driver.export()
def cuDeviceGetProperties(properties: CUdevprop, device: Int) -> None:
    values = device_attributes(gpu_at(device).device.info)
    properties.maxThreadsPerBlock = values[DeviceAttribute.MAX_THREADS_PER_BLOCK]
    properties.maxThreadsDim[:], properties.maxGridSize[:] = MAX_BLOCK, MAX_GRID
    properties.sharedMemPerBlock = values[DeviceAttribute.MAX_SHARED_MEMORY_PER_BLOCK]
    properties.totalConstantMemory = values[DeviceAttribute.TOTAL_CONSTANT_MEMORY]
    properties.SIMDWidth = values[DeviceAttribute.WARP_SIZE]
    properties.memPitch = values[DeviceAttribute.MAX_PITCH]
    properties.regsPerBlock = values[DeviceAttribute.MAX_REGISTERS_PER_BLOCK]
    properties.clockRate = values[DeviceAttribute.CLOCK_RATE]
    properties.textureAlign = values[DeviceAttribute.TEXTURE_ALIGNMENT]
