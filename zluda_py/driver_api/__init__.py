"""libcuda: one module for each section of the CUDA driver API's manual."""

from zluda_py.driver_api import (
    array_management,
    context_management,
    device_management,
    entry_point_access,
    error_handling,
    event_management,
    execution_control,
    initialization,
    memory_management,
    module_management,
    pitched_memory,
    primary_context_management,
    stream_management,
    texture_objects,
    texture_references,
)
from zluda_py.driver_api.library import driver

__all__ = [
    "array_management",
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
    "pitched_memory",
    "primary_context_management",
    "stream_management",
    "texture_objects",
    "texture_references",
]
