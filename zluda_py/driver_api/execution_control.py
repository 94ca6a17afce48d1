"""Execution Control."""

from collections.abc import Callable
from enum import IntEnum
from typing import Annotated, Any

from zluda_py.core import lessons
from zluda_py.core.context import CacheConfig, SharedMemoryConfig
from zluda_py.core.functions import Function
from zluda_py.core.kernels import FunctionAttribute, Launchable, resolve
from zluda_py.core.modules import Module
from zluda_py.core.operations import HostFunction
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Converted, Int, Out, Size, UInt
from zluda_py.shim.shortcuts import Form, same_answer, shortcut
from zluda_py.status import Status

# A CUfunction, or a CUkernel in the current context.
AnyFunction = Annotated[Function, Converted(resolve)]


class HostTaskMode(IntEnum):
    """How the thread that runs a host function waits for its turn. Ours always blocks."""

    BLOCKING = 0
    SPINWAIT = 1


def _teach_launch(kernel: Launchable, *rest: Any) -> bytes | None:
    _, _, _, x, y, z, _, stream, _, _ = rest
    return lessons.launch(kernel.function(stream.context), stream, (x, y, z))


@driver.export()
@shortcut(Form.LAUNCH, _teach_launch)
def cuLaunchKernel(
    kernel: Launchable,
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
    function = kernel.function(stream.context)
    layout = function.parameters
    parameters = layout.take(pointers, extra) if extra else layout.gather(pointers)
    function.launch(stream, (grid_x, grid_y, grid_z), (block_x, block_y, block_z), dynamic_shared, parameters)


@driver.export()
def cuLaunchCooperativeKernel(
    kernel: Launchable,
    grid_x: UInt,
    grid_y: UInt,
    grid_z: UInt,
    block_x: UInt,
    block_y: UInt,
    block_z: UInt,
    dynamic_shared: UInt,
    stream: AnyStream,
    pointers: Address,
) -> None:
    function = kernel.function(stream.context)
    grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
    parameters = function.parameters.gather(pointers)
    function.launch(stream, grid, block, dynamic_shared, parameters, cooperative=True)


@driver.export()
def cuLaunchHostFunc(stream: AnyStream, function: Callable[[Address], None], user_data: Address) -> None:
    stream.submit(HostFunction(function, user_data))


@driver.export()
def cuLaunchHostFunc_v2(
    stream: AnyStream, function: Callable[[Address], None], user_data: Address, mode: HostTaskMode
) -> None:
    cuLaunchHostFunc(stream, function, user_data)


@driver.export()
def cuFuncGetAttribute(value: Out[Int], attribute: FunctionAttribute, function: AnyFunction) -> None:
    value.set(function.attributes()[attribute])


@driver.export()
@same_answer
def cuFuncSetAttribute(function: AnyFunction, attribute: FunctionAttribute, value: Int) -> None:
    function.set_attribute(attribute, value)


@driver.export()
def cuFuncSetCacheConfig(function: AnyFunction, config: CacheConfig) -> None:
    """As the manual says, it does nothing where the sizes of the cache and of shared memory are fixed."""


@driver.export()
def cuFuncSetSharedMemConfig(function: AnyFunction, config: SharedMemoryConfig) -> None:
    """As the manual says, it does nothing where the size of a bank is fixed."""


@driver.export()
def cuFuncGetModule(module: Out[Module], function: AnyFunction) -> None:
    module.set(function.module)


@driver.export()
def cuFuncGetName(name: Out[str], function: Launchable | None) -> None:
    if function is None:
        raise CudaError(Status.INVALID_VALUE)
    name.set(function.kernel.name)


@driver.export()
def cuFuncGetParamInfo(function: Launchable, index: Size, offset: Out[Size], size: Out[Size] | None) -> None:
    parameters = function.kernel.signature.parameters
    require(index < len(parameters))
    offset.set(parameters[index][0])
    if size:
        size.set(parameters[index][1])


@driver.export()
def cuFuncGetParamCount(function: Launchable, count: Out[Size]) -> None:
    count.set(len(function.kernel.signature.parameters))


@driver.export()
def cuFuncIsLoaded(state: Out[Int], function: AnyFunction) -> None:
    state.set(function.is_loaded)


@driver.export()
def cuFuncLoad(function: AnyFunction) -> None:
    function.load()
