"""Execution Control [DEPRECATED]: a launch that is put together call by call."""

import ctypes
import struct
import weakref
from dataclasses import dataclass, field

from zluda_py.artifacts import Dim3
from zluda_py.core.attributes import MAX_BLOCK, MAX_THREADS_PER_BLOCK
from zluda_py.core.functions import Function
from zluda_py.core.textures import TextureReference
from zluda_py.driver_api.library import AnyStream, DefaultStream, driver
from zluda_py.errors import require
from zluda_py.shim import Address, Float, Int, UInt

_PARAMETER_SPACE = 4096
_DEFAULT_TEXTURE_UNIT = -1


@dataclass
class _Pending:
    block: Dim3 = (1, 1, 1)
    dynamic_shared: int = 0
    size: int = 0
    parameters: ctypes.Array[ctypes.c_char] = field(default_factory=ctypes.c_char * _PARAMETER_SPACE)

    def write(self, offset: int, data: bytes) -> None:
        require(0 <= offset <= _PARAMETER_SPACE - len(data))
        ctypes.memmove(ctypes.addressof(self.parameters) + offset, data, len(data))


_by_function: weakref.WeakKeyDictionary[Function, _Pending] = weakref.WeakKeyDictionary()


def _pending(function: Function) -> _Pending:
    return _by_function.get(function) or _by_function.setdefault(function, _Pending())


@driver.export()
def cuFuncSetBlockShape(function: Function, x: Int, y: Int, z: Int) -> None:
    require(all(0 < size <= limit for size, limit in zip((x, y, z), MAX_BLOCK, strict=True)))
    require(x * y * z <= MAX_THREADS_PER_BLOCK)
    _pending(function).block = (x, y, z)


@driver.export()
def cuFuncSetSharedSize(function: Function, size: UInt) -> None:
    _pending(function).dynamic_shared = size


@driver.export()
def cuParamSetSize(function: Function, size: UInt) -> None:
    require(size <= _PARAMETER_SPACE)
    _pending(function).size = size


@driver.export()
def cuParamSeti(function: Function, offset: Int, value: UInt) -> None:
    _pending(function).write(offset, struct.pack("I", value))


@driver.export()
def cuParamSetf(function: Function, offset: Int, value: Float) -> None:
    _pending(function).write(offset, struct.pack("f", value))


@driver.export()
def cuParamSetv(function: Function, offset: Int, data: Address, size: UInt) -> None:
    require((data or not size) and size <= _PARAMETER_SPACE)
    _pending(function).write(offset, ctypes.string_at(data, size))


@driver.export()
def cuParamSetTexRef(function: Function, unit: Int, reference: TextureReference) -> None:
    """A kernel reaches every texture reference of its module already."""
    require(unit == _DEFAULT_TEXTURE_UNIT)


@driver.export()
def cuLaunch(stream: DefaultStream, function: Function) -> None:
    cuLaunchGridAsync(function, 1, 1, stream)


@driver.export()
def cuLaunchGrid(stream: DefaultStream, function: Function, width: Int, height: Int) -> None:
    cuLaunchGridAsync(function, width, height, stream)


@driver.export()
def cuLaunchGridAsync(function: Function, width: Int, height: Int, stream: AnyStream) -> None:
    pending = _pending(function)
    parameters = function.parameters.read(ctypes.addressof(pending.parameters), pending.size)
    function.launch(stream, (width, height, 1), pending.block, pending.dynamic_shared, parameters)
