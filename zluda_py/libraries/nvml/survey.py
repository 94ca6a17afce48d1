"""Lists the devices, in a child process.

Programs ask NVML so as to leave CUDA unopened: they go on to fork, or to set CUDA_VISIBLE_DEVICES. NVML
itself ignores that variable.
"""

import os
import pickle
import subprocess
import sys
import time
from typing import NamedTuple

from zluda_py.compiler import toolchain
from zluda_py.core import gpus
from zluda_py.device import Device, DeviceInfo, Link
from zluda_py.errors import CudaError
from zluda_py.status import Status

_FRESH_SECONDS = 1.0  # so that a monitor's round of all the devices takes one child, not one each


class Report(NamedTuple):
    info: DeviceInfo
    free_memory: int
    links: list[Link | None]  # to each device


_latest: tuple[float, list[Report]] | None = None


def all_devices() -> list[Report]:
    global _latest
    if _latest is None or time.monotonic() - _latest[0] > _FRESH_SECONDS:
        reports = _ask_child()
        _latest = time.monotonic(), reports
    return _latest[1]


def free_memory(uuid: bytes) -> int:
    """A process that has the device open gets the driver's own answer."""
    for gpu in gpus.all_gpus():
        if gpu.device.info.uuid == uuid:
            return gpu.device.free_memory()
    for report in all_devices():
        if report.info.uuid == uuid:
            return report.free_memory
    raise CudaError(Status.UNKNOWN, "the device is no longer there")


def _ask_child() -> list[Report]:
    environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    child = subprocess.run(
        toolchain.command_for(__name__), env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    if not child.stdout:
        raise CudaError(Status.NO_DEVICE, child.stderr.decode(errors="replace").strip())
    reports: list[Report] = pickle.loads(child.stdout)
    return reports


def _report(device: Device, devices: list[Device]) -> Report:
    links = [None if peer is device else device.link_to(peer) for peer in devices]
    return Report(device.info, device.free_memory(), links)


def main() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # HIP may print
        try:
            gpus.initialize()
        except CudaError as error:
            sys.exit(str(error))
        devices = [gpu.device for gpu in gpus.all_gpus()]
        pickle.dump([_report(device, devices) for device in devices], answer)
