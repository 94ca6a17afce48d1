"""The functions that are the driver's under another name. The library's guard has provided their context."""

from collections.abc import Callable

from zluda_py.core import lessons
from zluda_py.core.events import Event, EventFlags
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.driver_api import context_management as contexts
from zluda_py.driver_api import event_management as events
from zluda_py.driver_api import execution_control as execution
from zluda_py.driver_api import memory_management as memory
from zluda_py.driver_api import stream_management as streams
from zluda_py.driver_api.library import CurrentContext, CurrentScope
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime
from zluda_py.shim import Address, Out
from zluda_py.shim.shortcuts import Form, shortcut

_TWINS: dict[str, Callable[..., None]] = {
    "cudaCtxResetPersistingL2Cache": contexts.cuCtxResetPersistingL2Cache,
    "cudaDeviceGetCacheConfig": contexts.cuCtxGetCacheConfig,
    "cudaDeviceGetSharedMemConfig": contexts.cuCtxGetSharedMemConfig,
    "cudaDeviceSetCacheConfig": contexts.cuCtxSetCacheConfig,
    "cudaDeviceSetSharedMemConfig": contexts.cuCtxSetSharedMemConfig,
    "cudaDeviceGetLimit": contexts.cuCtxGetLimit,
    "cudaDeviceGetStreamPriorityRange": contexts.cuCtxGetStreamPriorityRange,
    "cudaDeviceSetLimit": contexts.cuCtxSetLimit,
    "cudaEventCreateWithFlags": events.cuEventCreate,
    "cudaEventDestroy": events.cuEventDestroy,
    "cudaEventElapsedTime": events.cuEventElapsedTime,
    "cudaEventQuery": events.cuEventQuery,
    "cudaEventRecord": events.cuEventRecord,
    "cudaEventRecordWithFlags": events.cuEventRecordWithFlags,
    "cudaEventSynchronize": events.cuEventSynchronize,
    "cudaFree": memory.cuMemFree,
    "cudaFreeHost": memory.cuMemFreeHost,
    "cudaHostAlloc": memory.cuMemHostAlloc,
    "cudaHostGetDevicePointer": memory.cuMemHostGetDevicePointer,
    "cudaHostGetFlags": memory.cuMemHostGetFlags,
    "cudaLaunchHostFunc": execution.cuLaunchHostFunc,
    "cudaMallocHost": memory.cuMemAllocHost,
    "cudaMemGetInfo": memory.cuMemGetInfo,
    "cudaStreamAddCallback": streams.cuStreamAddCallback,
    "cudaStreamCopyAttributes": streams.cuStreamCopyAttributes,
    "cudaStreamGetAttribute": streams.cuStreamGetAttribute,
    "cudaStreamSetAttribute": streams.cuStreamSetAttribute,
    "cudaStreamCreateWithFlags": streams.cuStreamCreate,
    "cudaStreamCreateWithPriority": streams.cuStreamCreateWithPriority,
    "cudaStreamDestroy": streams.cuStreamDestroy,
    "cudaStreamGetFlags": streams.cuStreamGetFlags,
    "cudaStreamGetPriority": streams.cuStreamGetPriority,
    "cudaStreamQuery": streams.cuStreamQuery,
    "cudaStreamSynchronize": streams.cuStreamSynchronize,
    "cudaStreamWaitEvent": streams.cuStreamWaitEvent,
}

for _name, _function in _TWINS.items():
    runtime.export(_name)(_function)

_BEFORE_13, _SINCE_12 = (CUDA_11, CUDA_12), (CUDA_12, CUDA_13)
runtime.export("cudaEventElapsedTime_v2", only=CUDA_12)(events.cuEventElapsedTime)
runtime.export("cudaStreamGetDevice", only=_SINCE_12)(streams.cuStreamGetDevice)
runtime.export("cudaStreamGetId", only=_SINCE_12)(streams.cuStreamGetId)
runtime.export("cudaThreadGetCacheConfig", only=_BEFORE_13)(contexts.cuCtxGetCacheConfig)
runtime.export("cudaThreadGetLimit", only=_BEFORE_13)(contexts.cuCtxGetLimit)
runtime.export("cudaThreadSetCacheConfig", only=_BEFORE_13)(contexts.cuCtxSetCacheConfig)
runtime.export("cudaThreadSetLimit", only=_BEFORE_13)(contexts.cuCtxSetLimit)


@runtime.export("cudaThreadSynchronize", only=_BEFORE_13)
@runtime.export()
@shortcut(Form.WAIT, lessons.scope_wait)
def cudaDeviceSynchronize(context: CurrentContext) -> None:
    contexts.cuCtxSynchronize(context)


@runtime.export("cudaSetDoubleForDevice", "cudaSetDoubleForHost", only=_BEFORE_13, guarded=False)
def convert_double(value: Address) -> None:
    """Only a device without doubles changes it."""


@runtime.export()
def cudaStreamCreate(context: CurrentScope, stream: Out[Stream]) -> None:
    streams.cuStreamCreate(context, stream, StreamFlags.DEFAULT)


@runtime.export()
def cudaEventCreate(context: CurrentContext, event: Out[Event]) -> None:
    events.cuEventCreate(context, event, EventFlags.DEFAULT)
