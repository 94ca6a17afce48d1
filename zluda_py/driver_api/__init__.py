"""libcuda: one module for each section of the CUDA driver API's manual.

The modules named here are those that destructors call, perhaps when Python can import no more. The library
imports the others on demand.
"""

from zluda_py.driver_api import (
    context_management,
    device_management,
    error_handling,
    event_management,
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
    "error_handling",
    "event_management",
    "memory_management",
    "module_management",
    "primary_context_management",
    "stream_management",
]
