"""The functions that are the driver's under another name. The library's guard has provided their context."""

from collections.abc import Callable

from zluda_py.core.events import Event, EventFlags
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.driver_api import context_management as contexts
from zluda_py.driver_api import event_management as events
from zluda_py.driver_api import execution_control as execution
from zluda_py.driver_api import memory_management as memory
from zluda_py.driver_api import stream_management as streams
from zluda_py.driver_api.library import CurrentContext
from zluda_py.runtime_api.library import runtime
from zluda_py.shim import Out

_TWINS: dict[str, Callable[..., None]] = {
    "cudaDeviceGetLimit": contexts.cuCtxGetLimit,
    "cudaDeviceGetStreamPriorityRange": contexts.cuCtxGetStreamPriorityRange,
    "cudaDeviceSetLimit": contexts.cuCtxSetLimit,
    "cudaDeviceSynchronize": contexts.cuCtxSynchronize,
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


@runtime.export()
def cudaStreamCreate(context: CurrentContext, stream: Out[Stream]) -> None:
    streams.cuStreamCreate(context, stream, StreamFlags.DEFAULT)


@runtime.export()
def cudaEventCreate(context: CurrentContext, event: Out[Event]) -> None:
    events.cuEventCreate(context, event, EventFlags.DEFAULT)
