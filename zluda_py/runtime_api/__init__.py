"""libcudart: one module for each section of the CUDA runtime API's manual, and what nvcc's code calls."""

from zluda_py.runtime_api import (
    array_management,
    device_management,
    driver_twins,
    error_handling,
    execution_control,
    memory_management,
    pitched_memory,
    registration,
    texture_objects,
    version_management,
)
from zluda_py.runtime_api.library import runtime

__all__ = [
    "array_management",
    "device_management",
    "driver_twins",
    "error_handling",
    "execution_control",
    "memory_management",
    "pitched_memory",
    "registration",
    "runtime",
    "texture_objects",
    "version_management",
]
