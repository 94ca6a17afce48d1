"""Lists the devices, in a child process.

Programs ask NVML so as to leave CUDA unopened: they go on to fork, or to set CUDA_VISIBLE_DEVICES. NVML
itself ignores that variable.
"""

import os
import pickle
import subprocess
import sys

from zluda_py.compiler import toolchain
from zluda_py.core import gpus
from zluda_py.device import DeviceInfo
from zluda_py.errors import CudaError
from zluda_py.status import Status


def all_devices() -> list[DeviceInfo]:
    environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    child = subprocess.run(
        toolchain.command_for(__name__), env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    if not child.stdout:
        raise CudaError(Status.NO_DEVICE, child.stderr.decode(errors="replace").strip())
    devices: list[DeviceInfo] = pickle.loads(child.stdout)
    return devices


def main() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # HIP may print
        try:
            gpus.initialize()
        except CudaError as error:
            sys.exit(str(error))
        pickle.dump([gpu.device.info for gpu in gpus.all_gpus()], answer)
