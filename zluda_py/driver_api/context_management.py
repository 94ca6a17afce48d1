"""Context Management."""

import ctypes

from zluda_py.core import context as contexts
from zluda_py.core import streams
from zluda_py.core.context import Context, ContextFlags
from zluda_py.core.gpus import gpu_at
from zluda_py.core.limits import Limit
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError
from zluda_py.shim import Address, Int, Out, Size, UInt, c_layout
from zluda_py.status import Status

API_VERSION = 3020  # of the last change to what a context is


@c_layout
class CUctxCreateParams(ctypes.Structure):
    execAffinityParams: Address
    numExecAffinityParams: Int
    cigParams: Address


@driver.export()
def cuCtxCreate_v2(context: Out[Context], flags: ContextFlags, device: Int) -> None:
    context.set(contexts.create(gpu_at(device), flags))


@driver.export()
def cuCtxCreate_v3(
    context: Out[Context], affinities: Address, affinity_count: Int, flags: ContextFlags, device: Int
) -> None:
    if affinities and affinity_count:
        raise CudaError(Status.UNSUPPORTED_EXEC_AFFINITY)
    cuCtxCreate_v2(context, flags, device)


@driver.export()
def cuCtxCreate_v4(
    context: Out[Context], options: CUctxCreateParams | None, flags: ContextFlags, device: Int
) -> None:
    options = options or CUctxCreateParams()
    if options.cigParams:
        raise CudaError(Status.NOT_SUPPORTED, "contexts cannot be shared with graphics")
    cuCtxCreate_v3(context, options.execAffinityParams, options.numExecAffinityParams, flags, device)


@driver.export("cuCtxDestroy", "cuCtxDestroy_v2")
def cuCtxDestroy(context: Context | None) -> None:
    contexts.destroy(_required(context))


@driver.export("cuCtxPushCurrent", "cuCtxPushCurrent_v2")
def cuCtxPushCurrent(context: Context | None) -> None:
    contexts.push(_required(context))


@driver.export("cuCtxPopCurrent", "cuCtxPopCurrent_v2")
def cuCtxPopCurrent(context: Out[Context] | None) -> None:
    popped = contexts.pop()
    if context:
        context.set(popped)


@driver.export()
def cuCtxSetCurrent(context: Context | None) -> None:
    contexts.replace_top(context)


@driver.export()
def cuCtxGetCurrent(context: Out[Context | None]) -> None:
    context.set(contexts.top())


@driver.export()
def cuCtxGetDevice(device: Out[Int]) -> None:
    cuCtxGetDevice_v2(device, None)


@driver.export()
def cuCtxGetDevice_v2(device: Out[Int], context: Context | None) -> None:
    device.set(_open(context).gpu.ordinal)


@driver.export()
def cuCtxGetFlags(context: CurrentContext, flags: Out[UInt]) -> None:
    flags.set(context.flags)


@driver.export()
def cuCtxSetFlags(context: CurrentContext, flags: ContextFlags) -> None:
    context.set_flags(flags)


@driver.export()
def cuCtxGetApiVersion(context: Context | None, version: Out[UInt]) -> None:
    _open(context)
    version.set(API_VERSION)


@driver.export()
def cuCtxGetStreamPriorityRange(_: CurrentContext, least: Out[Int] | None, greatest: Out[Int] | None) -> None:
    if least:
        least.set(streams.LEAST_PRIORITY)
    if greatest:
        greatest.set(streams.GREATEST_PRIORITY)


@driver.export()
def cuCtxSynchronize(context: CurrentContext) -> None:
    context.synchronize()


@driver.export()
def cuCtxSynchronize_v2(context: Context | None) -> None:
    _open(context).synchronize()


@driver.export()
def cuCtxGetLimit(context: CurrentContext, value: Out[Size], limit: Limit) -> None:
    value.set(context.limits.get(limit))


@driver.export()
def cuCtxSetLimit(context: CurrentContext, limit: Limit, value: Size) -> None:
    context.limits.set(limit, value)


def _required(context: Context | None) -> Context:
    if context is None:
        raise CudaError(Status.INVALID_VALUE)
    return context


def _open(context: Context | None) -> Context:
    """This context or else the current one, even if it has had a fault."""
    context = context or contexts.top()
    if context is None:
        raise CudaError(Status.INVALID_CONTEXT)
    if not context.is_open:
        raise CudaError(Status.CONTEXT_IS_DESTROYED)
    return context
