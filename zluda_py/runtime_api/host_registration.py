"""The part of Memory Management that pins the program's own memory."""

from zluda_py.driver_api.host_registration import cuMemHostRegister, cuMemHostUnregister
from zluda_py.runtime_api.library import runtime

runtime.export("cudaHostRegister")(cuMemHostRegister)
runtime.export("cudaHostUnregister")(cuMemHostUnregister)
