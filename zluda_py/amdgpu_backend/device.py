"""Finds and opens AMD GPUs. Importing this loads nothing of ROCm."""

import os
from pathlib import Path

from zluda_py import log
from zluda_py.device import Device

KERNEL_DRIVER = Path("/dev/kfd")
TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")


def gpu_present() -> bool:
    """Whether the kernel driver lists a GPU. It also lists CPUs, which have no SIMDs."""
    return KERNEL_DRIVER.exists() and any(map(_simd_count, TOPOLOGY.glob("*/properties")))


def open_devices(simulated: bool) -> list[Device]:
    """A process can have the real GPUs or the simulated ones, never both."""
    from zluda_py.amdgpu_backend import hip_device, hip_runtime

    count = hip_runtime.start(simulated)
    if not count and gpu_present() and not os.access(KERNEL_DRIVER, os.R_OK | os.W_OK):
        log.say_once(f"this user may not open {KERNEL_DRIVER}; join its group, which is usually `render`")
    return [hip_device.HipDevice(ordinal, simulated) for ordinal in range(count)]


def _simd_count(properties: Path) -> int:
    try:
        words = properties.read_text().split()
        return int(words[words.index("simd_count") + 1])
    except (OSError, ValueError):
        # The driver refuses to describe a GPU that was not passed to this container.
        return 0
