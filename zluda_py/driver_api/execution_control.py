"""Execution Control."""

import functools
from collections.abc import Callable
from enum import IntEnum

from zluda_py.core.functions import Function, FunctionAttribute
from zluda_py.core.modules import Module
from zluda_py.core.operations import HostCall
from zluda_py.core.parameters import read_word
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError
from zluda_py.shim import Address, Int, Out, Size, UInt
from zluda_py.status import Status


class LaunchParameter(IntEnum):
    """The keys in `extra`, a list of keys and values."""

    END = 0
    BUFFER_POINTER = 1
    BUFFER_SIZE = 2


@driver.export()
def cuLaunchKernel(
    function: Function,
    grid_x: UInt,
    grid_y: UInt,
    grid_z: UInt,
    block_x: UInt,
    block_y: UInt,
    block_z: UInt,
    dynamic_shared: UInt,
    stream: AnyStream,
    pointers: Address,
    extra: Address,
) -> None:
    if pointers and extra:
        raise CudaError(Status.INVALID_VALUE)
    layout = function.parameters
    parameters = layout.read(*_parameter_buffer(extra)) if extra else layout.gather(pointers)
    function.launch(stream, (grid_x, grid_y, grid_z), (block_x, block_y, block_z), dynamic_shared, parameters)


@driver.export()
def cuLaunchHostFunc(stream: AnyStream, function: Callable[[Address], None], user_data: Address) -> None:
    stream.submit(HostCall(functools.partial(function, user_data)))


@driver.export()
def cuFuncGetAttribute(value: Out[Int], attribute: FunctionAttribute, function: Function) -> None:
    value.set(function.attributes()[attribute])


@driver.export()
def cuFuncSetAttribute(function: Function, attribute: FunctionAttribute, value: Int) -> None:
    function.set_attribute(attribute, value)


@driver.export()
def cuFuncGetModule(module: Out[Module], function: Function) -> None:
    module.set(function.module)


@driver.export()
def cuFuncGetName(name: Out[str], function: Function) -> None:
    name.set(function.name)


@driver.export()
def cuFuncGetParamInfo(function: Function, index: Size, offset: Out[Size], size: Out[Size] | None) -> None:
    if index >= len(function.signature.parameters):
        raise CudaError(Status.INVALID_VALUE)
    parameter_offset, parameter_size = function.signature.parameters[index]
    offset.set(parameter_offset)
    if size:
        size.set(parameter_size)


def _parameter_buffer(extra: int) -> tuple[int, int]:
    """Its address and size."""
    address = size = 0
    while (key := read_word(extra)) != LaunchParameter.END:
        if key == LaunchParameter.BUFFER_POINTER:
            address = read_word(extra + 8)
        elif key == LaunchParameter.BUFFER_SIZE:
            size = read_word(read_word(extra + 8))
        else:
            raise CudaError(Status.INVALID_VALUE)
        extra += 16
    return address, size
