"""Green Contexts. One handle serves as both the CUgreenCtx and its CUcontext."""

from enum import IntFlag

from zluda_py.core import scopes
from zluda_py.core.context import Scope
from zluda_py.core.events import Event
from zluda_py.core.gpus import gpu_at
from zluda_py.core.green_contexts import GreenContext
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.driver_api.context_management import open_scope
from zluda_py.driver_api.device_resources import Description
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Int, Out, UInt64
from zluda_py.status import Status


class GreenFlags(IntFlag):
    DEFAULT_STREAM = 1  # it has one either way


@driver.export()
def cuGreenCtxCreate(
    green: Out[GreenContext], description: Description, device: Int, flags: GreenFlags
) -> None:
    require(description.share.gpu is gpu_at(device))
    green.set(GreenContext(description.share))


@driver.export()
def cuGreenCtxDestroy(green: GreenContext) -> None:
    green.destroy()


@driver.export()
def cuCtxFromGreenCtx(context: Out[Scope], green: GreenContext) -> None:
    context.set(green)


@driver.export()
def cuGreenCtxGetId(green: GreenContext | None, identifier: Out[UInt64]) -> None:
    scope = open_scope(green)
    if not isinstance(scope, GreenContext):
        raise CudaError(Status.INVALID_CONTEXT)
    identifier.set(scope.id)


@driver.export()
def cuGreenCtxStreamCreate(
    stream: Out[Stream], green: GreenContext, flags: StreamFlags, priority: Int
) -> None:
    require(flags is StreamFlags.NON_BLOCKING)
    stream.set(Stream(green, flags, priority))


@driver.export()
def cuGreenCtxRecordEvent(green: GreenContext, event: Event) -> None:
    scopes.record(green, event)


@driver.export()
def cuGreenCtxWaitEvent(green: GreenContext, event: Event) -> None:
    scopes.hold_back(green, event)
