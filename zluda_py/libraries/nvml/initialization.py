"""Initialization and Cleanup, Error Reporting, and System Queries."""

import threading

from zluda_py.core import attributes
from zluda_py.errors import CudaError
from zluda_py.libraries.nvml import survey
from zluda_py.libraries.nvml.library import Card, Result, nvml, session
from zluda_py.shim import Int, Out, UInt
from zluda_py.status import Status

_lock = threading.Lock()
_TEXTS = {result.value: result.name.replace("_", " ").title() for result in Result}


@nvml.export("nvmlInit", "nvmlInit_v2", guarded=False)
def nvmlInit() -> None:
    with _lock:
        if not session.cards:
            session.cards = [Card(index, info) for index, info in enumerate(survey.all_devices())]
        session.users += 1


@nvml.export(guarded=False)
def nvmlInitWithFlags(flags: UInt) -> None:
    if flags:
        raise CudaError(Status.NOT_SUPPORTED, "it takes no flags yet")
    nvmlInit()


@nvml.export(guarded=False)
def nvmlShutdown() -> None:
    with _lock:
        session.require_open()
        session.users -= 1


@nvml.export(guarded=False)
def nvmlErrorString(result: Int) -> str:
    return _TEXTS.get(result, "Unknown Error")


@nvml.export("nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2", guarded=False)
def nvmlSystemGetCudaDriverVersion(version: Out[Int]) -> None:
    version.set(attributes.DRIVER_VERSION)
