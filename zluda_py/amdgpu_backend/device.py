"""Finds and opens AMD GPUs. Importing this loads nothing of ROCm."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from zluda_py import log
from zluda_py.amdgpu_backend.targets import PROCESSORS, needs_newer_rocm, processor_named
from zluda_py.errors import CudaError

if TYPE_CHECKING:
    from zluda_py.device import Device

KERNEL_DRIVER = Path("/dev/kfd")
TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")


def gpu_present() -> bool:
    return bool(listed_gpus())


def open_devices(simulated: bool) -> list["Device"]:
    """A process can have the real GPUs or the simulated ones, never both."""
    from zluda_py.amdgpu_backend import hip_device, hip_runtime

    count = hip_runtime.start(simulated)
    devices = [hip_device.HipDevice(ordinal, simulated) for ordinal in range(count)]
    if not count and gpu_present() and not os.access(KERNEL_DRIVER, os.R_OK | os.W_OK):
        log.say_once(f"this user may not open {KERNEL_DRIVER}; join its group, which is usually `render`")
    elif not count and not simulated:  # HIP passes over a GPU that it does not know, without a word
        for properties in listed_gpus():
            _explain_absence(processor_name(properties.get("gfx_target_version", 0)), hip_runtime.release())
    # One that we do not know, such as an old APU beside the card, must not become device 0.
    return [device for device in devices if _is_known(device.general_target.processor)]


def _is_known(name: str) -> bool:
    try:
        processor_named(name)
    except CudaError as error:
        log.say_once(f"a GPU is left out: {error}")
        return False
    return True


def _explain_absence(name: str, release: tuple[int, int]) -> None:
    if _is_known(name) and release < tuple(map(int, PROCESSORS[name].first_rocm.split("."))):
        log.say_once("HIP {}.{} does not know the GPU {}".format(*release, name) + needs_newer_rocm(name))


def processor_name(version: int) -> str:
    """The kernel driver writes gfx90a as 90010."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def listed_gpus() -> list[dict[str, int]]:
    """The kernel driver also lists CPUs, which have no SIMDs."""
    nodes = map(_properties, sorted(TOPOLOGY.glob("*/properties")) if KERNEL_DRIVER.exists() else ())
    return [node for node in nodes if node.get("simd_count")]


def _properties(file: Path) -> dict[str, int]:
    try:
        words = file.read_text().split()
        return {name: int(value) for name, value in zip(words[::2], words[1::2], strict=True)}
    except (OSError, ValueError):
        # The driver refuses to describe a GPU that was not passed to this container.
        return {}
