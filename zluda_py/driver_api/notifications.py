"""Profiler Control, and asynchronous notifications. Both address something that is never there."""

from collections.abc import Callable

from zluda_py.core.gpus import Gpu, gpu_at
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import require
from zluda_py.shim import Address, Handle, Int, Out
from zluda_py.status import Status


class Subscription(Handle):
    """The only kind of notice is of a process over its memory budget, and Linux sets it none."""

    invalid_status = Status.INVALID_VALUE

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu


@driver.export()
def cuDeviceRegisterAsyncNotification(
    device: Int,
    function: Callable[[Address, Address, Address], None],
    user_data: Address,
    subscription: Out[Subscription],
) -> None:
    subscription.set(Subscription(gpu_at(device)))


@driver.export()
def cuDeviceUnregisterAsyncNotification(device: Int, subscription: Subscription) -> None:
    require(subscription.gpu is gpu_at(device))
    subscription.retire()


@driver.export("cuProfilerStart", "cuProfilerStop")
def signal_profiler(_: CurrentContext) -> None:
    """They switch an attached profiler on and off, and none can attach."""
