"""Primary Context Management."""

from zluda_py.core.context import Context, ContextFlags, primary_context
from zluda_py.driver_api.library import driver
from zluda_py.shim import Int, Out, UInt


@driver.export()
def cuDevicePrimaryCtxRetain(context: Out[Context], device: Int) -> None:
    primary = primary_context(device)
    primary.retain()
    context.set(primary)


@driver.export("cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2")
def cuDevicePrimaryCtxRelease(device: Int) -> None:
    primary_context(device).release()


@driver.export("cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2")
def cuDevicePrimaryCtxReset(device: Int) -> None:
    primary_context(device).reset()


@driver.export("cuDevicePrimaryCtxSetFlags", "cuDevicePrimaryCtxSetFlags_v2")
def cuDevicePrimaryCtxSetFlags(device: Int, flags: ContextFlags) -> None:
    primary_context(device).set_flags(flags)


@driver.export()
def cuDevicePrimaryCtxGetState(device: Int, flags: Out[UInt], active: Out[Int]) -> None:
    primary = primary_context(device)
    flags.set(primary.flags)
    active.set(int(primary.is_open))
