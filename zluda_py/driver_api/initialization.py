"""Initialization, and Version Management."""

from zluda_py.core import attributes, gpus
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError
from zluda_py.shim import Int, Out, UInt
from zluda_py.status import Status


@driver.export(guarded=False)
def cuInit(flags: UInt) -> None:
    if flags:
        raise CudaError(Status.INVALID_VALUE)
    gpus.initialize()


@driver.export(guarded=False)
def cuDriverGetVersion(version: Out[Int]) -> None:
    version.set(attributes.DRIVER_VERSION)
