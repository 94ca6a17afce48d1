"""Context Management."""

import ctypes
from enum import IntEnum

from zluda_py.core import context as contexts
from zluda_py.core import lessons, scopes, streams
from zluda_py.core.context import CacheConfig, Context, ContextFlags, Scope, SharedMemoryConfig
from zluda_py.core.events import Event
from zluda_py.core.gpus import gpu_at
from zluda_py.core.limits import Limit
from zluda_py.driver_api.library import CurrentContext, CurrentScope, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Int, Out, Size, UInt, UInt64, c_layout
from zluda_py.shim.shortcuts import Form, same_answer, shortcut
from zluda_py.status import Status

API_VERSION = 3020  # of the last change to what a context is


class AffinityType(IntEnum):
    SM_COUNT = 0


@c_layout
class CUexecAffinityParam(ctypes.Structure):
    type: Int
    param: UInt  # the number of multiprocessors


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
    gpu, partition = gpu_at(device), None
    require(affinity_count >= 0)
    for affinity in (CUexecAffinityParam * affinity_count).from_address(affinities) if affinities else ():
        if affinity.type != AffinityType.SM_COUNT:
            raise CudaError(Status.UNSUPPORTED_EXEC_AFFINITY)
        require(0 < affinity.param <= gpu.device.info.multiprocessors)
        partition = tuple(range(affinity.param))
    context.set(contexts.create(gpu, flags, partition))


@driver.export()
def cuCtxCreate_v4(
    context: Out[Context], options: CUctxCreateParams | None, flags: ContextFlags, device: Int
) -> None:
    options = options or CUctxCreateParams()
    if options.cigParams:
        raise CudaError(Status.NOT_SUPPORTED, "contexts cannot be shared with graphics")
    cuCtxCreate_v3(context, options.execAffinityParams, options.numExecAffinityParams, flags, device)


@driver.export("cuCtxDestroy", "cuCtxDestroy_v2")
def cuCtxDestroy(context: Scope | None) -> None:
    contexts.destroy(_required(context))


@driver.export()
def cuCtxAttach(current: CurrentContext, context: Out[Context], flags: UInt) -> None:
    require(not flags)
    current.attachments += 1
    context.set(current)


@driver.export()
def cuCtxDetach(context: Context) -> None:
    if context is not contexts.top():
        raise CudaError(Status.INVALID_CONTEXT)
    if context.attachments > 1:
        context.attachments -= 1
    else:
        contexts.destroy(context)


@driver.export("cuCtxPushCurrent", "cuCtxPushCurrent_v2")
def cuCtxPushCurrent(context: Scope | None) -> None:
    contexts.push(_required(context))


@driver.export("cuCtxPopCurrent", "cuCtxPopCurrent_v2")
def cuCtxPopCurrent(context: Out[Scope] | None) -> None:
    popped = contexts.pop()
    if context:
        context.set(popped)


@driver.export()
@same_answer
def cuCtxSetCurrent(context: Scope | None) -> None:
    contexts.replace_top(context)


@driver.export()
@same_answer
def cuCtxGetCurrent(context: Out[Scope | None]) -> None:
    context.set(contexts.top_scope())


@driver.export()
@same_answer
def cuCtxGetDevice(device: Out[Int]) -> None:
    cuCtxGetDevice_v2(device, None)


@driver.export()
@same_answer
def cuCtxGetDevice_v2(device: Out[Int], context: Scope | None) -> None:
    device.set(open_scope(context).context.gpu.ordinal)


@driver.export()
@same_answer
def cuCtxGetId(context: Scope | None, identifier: Out[UInt64]) -> None:
    identifier.set(open_scope(context).id)


@driver.export()
def cuCtxGetFlags(context: CurrentContext, flags: Out[UInt]) -> None:
    flags.set(context.flags)


@driver.export()
def cuCtxSetFlags(context: CurrentContext, flags: ContextFlags) -> None:
    context.set_flags(flags)


@driver.export()
def cuCtxGetApiVersion(context: Scope | None, version: Out[UInt]) -> None:
    open_scope(context)
    version.set(API_VERSION)


@driver.export()
def cuCtxGetStreamPriorityRange(_: CurrentContext, least: Out[Int] | None, greatest: Out[Int] | None) -> None:
    if least:
        least.set(streams.LEAST_PRIORITY)
    if greatest:
        greatest.set(streams.GREATEST_PRIORITY)


@driver.export()
@shortcut(Form.WAIT, lessons.scope_wait)
def cuCtxSynchronize(context: CurrentScope) -> None:
    context.refuse_capture()
    context.synchronize()


@driver.export()
def cuCtxSynchronize_v2(context: Scope | None) -> None:
    cuCtxSynchronize(open_scope(context))


@driver.export()
def cuCtxRecordEvent(context: Scope | None, event: Event) -> None:
    scopes.record(open_scope(context), event)


@driver.export()
def cuCtxWaitEvent(context: Scope | None, event: Event) -> None:
    scopes.hold_back(open_scope(context), event)


@driver.export()
def cuCtxGetLimit(context: CurrentContext, value: Out[Size], limit: Limit) -> None:
    value.set(context.limits.get(limit))


@driver.export()
def cuCtxSetLimit(context: CurrentContext, limit: Limit, value: Size) -> None:
    context.limits.set(limit, value)


@driver.export()
def cuCtxGetCacheConfig(context: CurrentContext, config: Out[CacheConfig]) -> None:
    config.set(context.cache_config)


@driver.export()
def cuCtxSetCacheConfig(context: CurrentContext, config: CacheConfig) -> None:
    context.cache_config = config


@driver.export()
def cuCtxGetSharedMemConfig(_: CurrentContext, config: Out[SharedMemoryConfig]) -> None:
    config.set(SharedMemoryConfig.FOUR_BYTE_BANK_SIZE)


@driver.export()
def cuCtxSetSharedMemConfig(_: CurrentContext, config: SharedMemoryConfig) -> None:
    """Banks have a fixed size at this compute capability, and then the manual has it do nothing."""


@driver.export()
def cuCtxResetPersistingL2Cache(_: CurrentContext) -> None:
    """Access policies are hints that no device acts on, so every line is normal already."""


@driver.export()
def cuCtxGetExecAffinity(context: CurrentScope, affinity: CUexecAffinityParam, kind: Int) -> None:
    if kind != AffinityType.SM_COUNT:
        raise CudaError(Status.UNSUPPORTED_EXEC_AFFINITY)
    affinity.type, affinity.param = kind, len(context.multiprocessors)


@driver.export()
def cuDeviceGetExecAffinitySupport(supported: Out[Int], kind: AffinityType, device: Int) -> None:
    gpu_at(device)
    supported.set(1)


def _required(context: Scope | None) -> Scope:
    if context is None:
        raise CudaError(Status.INVALID_VALUE)
    return context


def open_scope(scope: Scope | None) -> Scope:
    """This context or else the current one, even if it has had a fault."""
    scope = scope or contexts.top_scope()
    if scope is None:
        raise CudaError(Status.INVALID_CONTEXT)
    if scope.retired or not scope.context.is_open:
        raise CudaError(Status.CONTEXT_IS_DESTROYED)
    return scope
