"""Stream Management."""

from zluda_py.core.context import Context
from zluda_py.core.events import Event, WaitFlags
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.driver_api.library import AnyStream, CurrentContext, driver
from zluda_py.errors import CudaError
from zluda_py.shim import Int, Out, UInt
from zluda_py.status import Status


@driver.export()
def cuStreamCreate(context: CurrentContext, stream: Out[Stream], flags: StreamFlags) -> None:
    stream.set(Stream(context, flags))


@driver.export()
def cuStreamCreateWithPriority(
    context: CurrentContext, stream: Out[Stream], flags: StreamFlags, priority: Int
) -> None:
    stream.set(Stream(context, flags, priority))


@driver.export("cuStreamDestroy", "cuStreamDestroy_v2")
def cuStreamDestroy(stream: Stream) -> None:
    stream.destroy()


@driver.export()
def cuStreamGetFlags(stream: AnyStream, flags: Out[UInt]) -> None:
    flags.set(stream.flags)


@driver.export()
def cuStreamGetPriority(stream: AnyStream, priority: Out[Int]) -> None:
    priority.set(stream.priority)


@driver.export()
def cuStreamGetCtx(stream: AnyStream, context: Out[Context]) -> None:
    context.set(stream.context)


@driver.export()
def cuStreamQuery(stream: AnyStream) -> None:
    if not stream.finished():
        raise CudaError(Status.NOT_READY)


@driver.export()
def cuStreamSynchronize(stream: AnyStream) -> None:
    stream.synchronize()


@driver.export()
def cuStreamWaitEvent(stream: AnyStream, event: Event, flags: WaitFlags) -> None:
    event.hold_back(stream, flags)
