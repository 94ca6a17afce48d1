"""Event Management."""

from zluda_py.core import lessons
from zluda_py.core.events import Event, EventFlags, RecordFlags
from zluda_py.driver_api.library import AnyStream, CurrentContext, driver
from zluda_py.errors import CudaError
from zluda_py.shim import Float, Out
from zluda_py.shim.shortcuts import Form, shortcut
from zluda_py.status import Status


@driver.export()
def cuEventCreate(context: CurrentContext, event: Out[Event], flags: EventFlags) -> None:
    if EventFlags.INTERPROCESS in flags:
        from zluda_py.core.ipc_events import SharedEvent

        event.set(SharedEvent(context, flags))
    else:
        event.set(Event(context, flags))


@driver.export("cuEventDestroy", "cuEventDestroy_v2")
def cuEventDestroy(event: Event) -> None:
    event.destroy()


@driver.export()
@shortcut(Form.WORK, lessons.record)
def cuEventRecord(event: Event, stream: AnyStream) -> None:
    event.record(stream)


@driver.export()
@shortcut(Form.WORK, lambda event, stream, _: lessons.record(event, stream))
def cuEventRecordWithFlags(event: Event, stream: AnyStream, flags: RecordFlags) -> None:
    event.record(stream, flags)


@driver.export()
@shortcut(Form.WAIT, lambda event: lessons.event_wait(event, blocking=False))
def cuEventQuery(event: Event) -> None:
    if not event.finished():
        raise CudaError(Status.NOT_READY)


@driver.export()
@shortcut(Form.WAIT, lambda event: lessons.event_wait(event, blocking=True))
def cuEventSynchronize(event: Event) -> None:
    event.synchronize()


@driver.export("cuEventElapsedTime", "cuEventElapsedTime_v2")
def cuEventElapsedTime(milliseconds: Out[Float], start: Event, end: Event) -> None:
    milliseconds.set(end.milliseconds_since(start))
