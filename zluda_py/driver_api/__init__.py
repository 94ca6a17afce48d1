"""libcuda: one module for each section of the CUDA driver API's manual."""

from zluda_py.driver_api import (
    context_management,
    device_management,
    entry_point_access,
    error_handling,
    event_management,
    execution_control,
    initialization,
    memory_management,
    module_management,
    primary_context_management,
    stream_management,
)
from zluda_py.driver_api.library import driver

__all__ = [
    "context_management",
    "device_management",
    "driver",
    "entry_point_access",
    "error_handling",
    "event_management",
    "execution_control",
    "initialization",
    "memory_management",
    "module_management",
    "primary_context_management",
    "stream_management",
]
