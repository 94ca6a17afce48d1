"""libnvidia-ml: the part of NVIDIA's management library with which programs find and size devices."""

from zluda_py.libraries.nvml import initialization
from zluda_py.libraries.nvml.library import nvml

__all__ = ["initialization", "nvml"]
