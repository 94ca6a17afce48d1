"""Execution Context Management. An execution context is a primary context or a green one."""

from typing import Annotated

from zluda_py.core import scopes
from zluda_py.core.context import Scope
from zluda_py.core.events import Event
from zluda_py.core.green_contexts import GreenContext
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.driver_api import device_resources as resources
from zluda_py.driver_api.context_management import cuCtxSynchronize, open_scope
from zluda_py.driver_api.device_resources import CUdevResource
from zluda_py.driver_api.green_contexts import cuGreenCtxCreate
from zluda_py.errors import CudaError, require
from zluda_py.runtime_api.library import CUDA_13, export_for_any_device, open_device, runtime
from zluda_py.shim import Converted, Int, Out, UInt64
from zluda_py.status import Status


def _execution_context(handle: int) -> Scope:
    require(handle)
    return open_scope(Scope.from_handle(handle))


ExecutionContext = Annotated[Scope, Converted(_execution_context)]
_export = runtime.export(only=CUDA_13, guarded=False)

export_for_any_device("cudaDevResourceGenerateDesc", resources.cuDevResourceGenerateDesc, CUDA_13)
export_for_any_device("cudaDevSmResourceSplit", resources.cuDevSmResourceSplit, CUDA_13)
export_for_any_device("cudaDevSmResourceSplitByCount", resources.cuDevSmResourceSplitByCount, CUDA_13)
export_for_any_device("cudaDeviceGetDevResource", resources.cuDeviceGetDevResource, CUDA_13)
export_for_any_device("cudaGreenCtxCreate", cuGreenCtxCreate, CUDA_13)
runtime.export("cudaStreamGetDevResource", only=CUDA_13)(resources.cuStreamGetDevResource)


@_export
def cudaDeviceGetExecutionCtx(context: Out[Scope], device: Int) -> None:
    context.set(open_device(device))


@_export
def cudaExecutionCtxDestroy(context: ExecutionContext) -> None:
    if not isinstance(context, GreenContext):
        raise CudaError(Status.INVALID_VALUE)
    context.destroy()


@_export
def cudaExecutionCtxGetDevResource(
    context: ExecutionContext, resource: Out[CUdevResource], kind: Int
) -> None:
    resources.cuCtxGetDevResource(context, resource, kind)


@_export
def cudaExecutionCtxGetDevice(device: Out[Int], context: ExecutionContext) -> None:
    device.set(context.context.gpu.ordinal)


@_export
def cudaExecutionCtxGetId(context: ExecutionContext, identifier: Out[UInt64]) -> None:
    identifier.set(context.id)


@_export
def cudaExecutionCtxStreamCreate(
    stream: Out[Stream], context: ExecutionContext, flags: StreamFlags, priority: Int
) -> None:
    stream.set(
        Stream(context, StreamFlags.NON_BLOCKING if isinstance(context, GreenContext) else flags, priority)
    )


@_export
def cudaExecutionCtxSynchronize(context: ExecutionContext) -> None:
    cuCtxSynchronize(context)


@_export
def cudaExecutionCtxRecordEvent(context: ExecutionContext, event: Event) -> None:
    scopes.record(context, event)


@_export
def cudaExecutionCtxWaitEvent(context: ExecutionContext, event: Event) -> None:
    scopes.hold_back(context, event)
