"""libcudart: one module for each section of the CUDA runtime API's manual, and what nvcc's code calls."""

from zluda_py.runtime_api import (
    device_management,
    driver_twins,
    error_handling,
    execution_control,
    memory_management,
    registration,
    version_management,
)
from zluda_py.runtime_api.library import runtime

__all__ = [
    "device_management",
    "driver_twins",
    "error_handling",
    "execution_control",
    "memory_management",
    "registration",
    "runtime",
    "version_management",
]
