"""libcudart: one module for each section of the CUDA runtime API's manual, and what nvcc's code calls.

The modules named here are those that destructors call, perhaps when Python can import no more. The library
imports the others on demand.
"""

from zluda_py.runtime_api import device_management, driver_twins, error_handling, registration
from zluda_py.runtime_api.library import runtime

__all__ = ["device_management", "driver_twins", "error_handling", "registration", "runtime"]
