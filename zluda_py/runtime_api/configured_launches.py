"""Execution Control: launches with attributes."""

import ctypes
from collections.abc import Callable
from typing import Annotated

from zluda_py.core.streams import Stream
from zluda_py.driver_api.configured_launches import Configuration, configuration_of, reading
from zluda_py.runtime_api.execution_control import KernelFunction
from zluda_py.runtime_api.library import runtime
from zluda_py.shim import Address, Size, UInt, c_layout
from zluda_py.shim.shortcuts import Form, shortcut


@c_layout
class cudaLaunchConfig_t(ctypes.Structure):
    gridDim: Annotated[list[int], ctypes.c_uint * 3]
    blockDim: Annotated[list[int], ctypes.c_uint * 3]
    dynamicSmemBytes: Size
    stream: Address
    attrs: Address
    numAttrs: UInt


def _read(address: int, stream_of: Callable[[int], Stream]) -> Configuration:
    config = cudaLaunchConfig_t.from_address(address)
    grid, block = ((x, y, z) for x, y, z in (config.gridDim, config.blockDim))
    stream = stream_of(config.stream)
    return configuration_of(grid, block, config.dynamicSmemBytes, stream, config.attrs, config.numAttrs)


RuntimeConfiguration = Annotated[Configuration, reading(cudaLaunchConfig_t, _read)]


@runtime.export()
@shortcut(Form.RUNTIME_LAUNCH_EX, lambda configuration, kernel, *_: configuration.lesson(kernel))
def cudaLaunchKernelExC(
    configuration: RuntimeConfiguration, function: KernelFunction, pointers: Address
) -> None:
    configuration.launch(function, function.parameters.gather(pointers))
