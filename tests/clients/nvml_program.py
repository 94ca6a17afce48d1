"""Picks a device through NVML before it opens CUDA, as schedulers do."""

import ctypes
import os

import pytest
from cuda.bindings import driver, nvml
from cuda.core import Device, system

with pytest.raises(nvml.UninitializedError, match="Uninitialized"):
    nvml.device_get_count_v2()
nvml.init_v2()
nvml.init_with_flags(0)
nvml.shutdown()
last = nvml.device_get_handle_by_index_v2(nvml.device_get_count_v2() - 1)
with pytest.raises(nvml.InvalidArgumentError):
    nvml.device_get_handle_by_index_v2(nvml.device_get_count_v2())
with pytest.raises(nvml.InvalidArgumentError):
    nvml.device_get_name(last + 1)
with pytest.raises(nvml.NotFoundError):
    nvml.device_get_handle_by_uuid("GPU-none")
short = ctypes.create_string_buffer(len(nvml.device_get_uuid(last)))
result = ctypes.CDLL("libnvidia-ml.so.1").nvmlDeviceGetUUID(ctypes.c_void_p(last), short, len(short))
assert (result, short.value) == (nvml.Return.ERROR_INSUFFICIENT_SIZE, b"")
nvml.shutdown()
with pytest.raises(nvml.UninitializedError):
    nvml.shutdown()

count = system.get_num_devices()
os.environ["CUDA_VISIBLE_DEVICES"] = nvml.device_get_uuid(last)
device = Device(0)
card = device.to_system_device()
assert (card.name, card.cuda_compute_capability) == (device.name, device.compute_capability)
assert nvml.system_get_cuda_driver_version() == driver.cuDriverGetVersion()[1]
print(f"{count} cards, and CUDA sees card {card.index}")
