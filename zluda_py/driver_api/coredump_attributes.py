"""Coredump Attributes Control. We write no dumps: their settings are kept, but they cannot be enabled."""

import ctypes
import os
from collections.abc import Callable
from enum import IntEnum
from weakref import WeakKeyDictionary

from zluda_py.core.queues import Queues
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Handle, InOut, Int, Out, Size
from zluda_py.status import Status


class Setting(IntEnum):
    ENABLE_ON_EXCEPTION = 1
    TRIGGER_HOST = 2
    LIGHTWEIGHT = 3
    ENABLE_USER_TRIGGER = 4
    FILE = 5
    PIPE = 6
    GENERATION_FLAGS = 7


Settings = dict[Setting, bytes]

_PATH_SIZE = 1024
_PATHS = (Setting.FILE, Setting.PIPE)
_PROCESS = f"{os.uname().nodename}.{os.getpid()}"

_global: Settings = {
    Setting.ENABLE_ON_EXCEPTION: b"\0",
    Setting.TRIGGER_HOST: b"\1",
    Setting.LIGHTWEIGHT: b"\0",
    Setting.ENABLE_USER_TRIGGER: b"\0",
    Setting.FILE: os.fsencode(f"core.cuda.{_PROCESS}\0"),
    Setting.PIPE: os.fsencode(f"corepipe.cuda.{_PROCESS}\0"),
    Setting.GENERATION_FLAGS: bytes(4),
}
_of_contexts: WeakKeyDictionary[Queues, Settings] = WeakKeyDictionary()  # by something that a reset replaces


@driver.export()
def cuCoredumpGetAttribute(
    context: CurrentContext, setting: Setting, value: Address, size: InOut[Size]
) -> None:
    _get(_global | _of_contexts.get(context.queues, {}), setting, value, size)


@driver.export()
def cuCoredumpGetAttributeGlobal(setting: Setting, value: Address, size: InOut[Size]) -> None:
    _get(_global, setting, value, size)


@driver.export()
def cuCoredumpSetAttribute(
    context: CurrentContext, setting: Setting, value: Address, size: InOut[Size]
) -> None:
    if setting in (Setting.ENABLE_USER_TRIGGER, Setting.PIPE):
        raise CudaError(Status.NOT_PERMITTED)
    _set(_of_contexts.setdefault(context.queues, {}), setting, value, size)


@driver.export()
def cuCoredumpSetAttributeGlobal(setting: Setting, value: Address, size: InOut[Size]) -> None:
    _set(_global, setting, value, size)


class _Callback(Handle):
    """It is due with a dump, and so never."""

    invalid_status = Status.INVALID_VALUE

    def __init__(self, moment: str) -> None:
        self.moment = moment


def _export_callbacks(moment: str, register_name: str, deregister_name: str) -> None:
    @driver.export(register_name)
    def register(
        function: Callable[[Address, Int, Int], None], user_data: Address, callback: Out[_Callback] | None
    ) -> None:
        if callback:
            callback.set(_Callback(moment))

    @driver.export(deregister_name)
    def deregister(callback: _Callback) -> None:
        require(callback.moment == moment)
        callback.retire()


_export_callbacks("start", "cuCoredumpRegisterStartCallback", "cuCoredumpDeregisterStartCallback")
_export_callbacks("end", "cuCoredumpRegisterCompleteCallback", "cuCoredumpDeregisterCompleteCallback")


def _get(settings: Settings, setting: Setting, value: int, size: InOut[Size]) -> None:
    data = settings[setting]
    if value:
        require(size.get() >= len(data))
        ctypes.memmove(value, data, len(data))
    size.set(len(data))


def _set(settings: Settings, setting: Setting, value: int, size: InOut[Size]) -> None:
    expected = _PATH_SIZE if setting in _PATHS else len(_global[setting])
    if not value:
        size.set(expected)
        return
    data = ctypes.string_at(value, min(size.get(), expected))
    if setting in _PATHS:
        data = data.partition(b"\0")[0] + b"\0"
    require(len(data) <= expected if setting in _PATHS else len(data) == expected)
    if setting in (Setting.ENABLE_ON_EXCEPTION, Setting.ENABLE_USER_TRIGGER) and any(data):
        raise CudaError(Status.NOT_SUPPORTED, "a device's state cannot be dumped")
    settings[setting] = data
