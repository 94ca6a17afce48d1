"""Execution Control, and the calls behind `kernel<<<...>>>(...)`."""

import ctypes
import threading
from typing import Annotated

from zluda_py.core import context, lessons
from zluda_py.core.context import CacheConfig, SharedMemoryConfig
from zluda_py.core.functions import Function
from zluda_py.core.kernels import FunctionAttribute as A
from zluda_py.core.kernels import Kernel
from zluda_py.driver_api import execution_control as driver_execution
from zluda_py.driver_api.library import AnyStream
from zluda_py.runtime_api.error_codes import RuntimeFailure, RuntimeStatus
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime
from zluda_py.runtime_api.registration import find_launchable
from zluda_py.shim import Address, Converted, Dim3, Int, Out, Size, c_layout
from zluda_py.shim.shortcuts import Form, same_answer, shortcut

KernelFunction = Annotated[
    Function, Converted(lambda address: find_launchable(address).function(context.current()))
]
AnyKernel = Annotated[Kernel, Converted(lambda address: find_launchable(address).kernel)]


@c_layout
class cudaFuncAttributes(ctypes.Structure):
    sharedSizeBytes: Annotated[Size, A.SHARED_SIZE_BYTES]
    constSizeBytes: Annotated[Size, A.CONST_SIZE_BYTES]
    localSizeBytes: Annotated[Size, A.LOCAL_SIZE_BYTES]
    maxThreadsPerBlock: Annotated[Int, A.MAX_THREADS_PER_BLOCK]
    numRegs: Annotated[Int, A.NUM_REGS]
    ptxVersion: Annotated[Int, A.PTX_VERSION]
    binaryVersion: Annotated[Int, A.BINARY_VERSION]
    cacheModeCA: Annotated[Int, A.CACHE_MODE_CA]
    maxDynamicSharedSizeBytes: Annotated[Int, A.MAX_DYNAMIC_SHARED_SIZE_BYTES]
    preferredShmemCarveout: Annotated[Int, A.PREFERRED_SHARED_MEMORY_CARVEOUT]
    clusterDimMustBeSet: Annotated[Int, A.CLUSTER_SIZE_MUST_BE_SET]
    requiredClusterWidth: Annotated[Int, A.REQUIRED_CLUSTER_WIDTH]
    requiredClusterHeight: Annotated[Int, A.REQUIRED_CLUSTER_HEIGHT]
    requiredClusterDepth: Annotated[Int, A.REQUIRED_CLUSTER_DEPTH]
    clusterSchedulingPolicyPreference: Annotated[Int, A.CLUSTER_SCHEDULING_POLICY_PREFERENCE]
    nonPortableClusterSizeAllowed: Annotated[Int, A.NON_PORTABLE_CLUSTER_SIZE_ALLOWED]
    reserved: Annotated[list[int], ctypes.c_int * 16]


FUNC_ATTRIBUTES_SIZE_11 = 56  # it ends after preferredShmemCarveout


class _Thread(threading.local):
    def __init__(self) -> None:
        # A stack, because working out a kernel's arguments may launch another.
        self.configurations: list[tuple[Dim3, Dim3, int, int]] = []


_thread = _Thread()


@runtime.export("__cudaPushCallConfiguration", guarded=False)
@shortcut(Form.PUSH)
def push_configuration(grid: Dim3, block: Dim3, dynamic_shared: Size, stream: Address) -> None:
    _thread.configurations.append((grid, block, dynamic_shared, stream))


@runtime.export("__cudaPopCallConfiguration", guarded=False)
@shortcut(Form.POP)
def pop_configuration(
    grid: Out[Dim3], block: Out[Dim3], dynamic_shared: Out[Size], stream: Out[Address]
) -> None:
    if not _thread.configurations:
        raise RuntimeFailure(RuntimeStatus.MISSING_CONFIGURATION)
    configuration = _thread.configurations.pop()
    grid.set(configuration[0])
    block.set(configuration[1])
    dynamic_shared.set(configuration[2])
    stream.set(configuration[3])


@runtime.export()
@runtime.export("__cudaLaunchKernel", only=(CUDA_12, CUDA_13))
@shortcut(Form.RUNTIME_LAUNCH, lambda function, _, block, *rest: lessons.launch(function, rest[-1], block))
def cudaLaunchKernel(
    function: KernelFunction,
    grid: Dim3,
    block: Dim3,
    pointers: Address,
    dynamic_shared: Size,
    stream: AnyStream,
) -> None:
    function.launch(stream, grid, block, dynamic_shared, function.parameters.gather(pointers))


@runtime.export()
def cudaLaunchCooperativeKernel(
    function: KernelFunction,
    grid: Dim3,
    block: Dim3,
    pointers: Address,
    dynamic_shared: Size,
    stream: AnyStream,
) -> None:
    parameters = function.parameters.gather(pointers)
    function.launch(stream, grid, block, dynamic_shared, parameters, cooperative=True)


runtime.export("cudaLaunchHostFunc_v2", only=CUDA_13)(driver_execution.cuLaunchHostFunc_v2)


@runtime.export(only=(CUDA_12, CUDA_13))
def cudaFuncGetAttributes(result: cudaFuncAttributes, function: KernelFunction) -> None:
    values = function.attributes()
    for name, hint in cudaFuncAttributes.__annotations__.items():
        if isinstance(attribute := hint.__metadata__[-1], A):
            setattr(result, name, values[attribute])


@runtime.export("cudaFuncGetAttributes", only=CUDA_11)
def get_attributes_of_cuda_11(result: cudaFuncAttributes, function: KernelFunction) -> None:
    whole = cudaFuncAttributes()
    cudaFuncGetAttributes(whole, function)
    ctypes.memmove(ctypes.addressof(result), ctypes.addressof(whole), FUNC_ATTRIBUTES_SIZE_11)


@runtime.export()
@same_answer
def cudaFuncSetAttribute(function: KernelFunction, attribute: A, value: Int) -> None:
    function.set_attribute(attribute, value)


@runtime.export()
def cudaFuncSetCacheConfig(function: KernelFunction, config: CacheConfig) -> None:
    driver_execution.cuFuncSetCacheConfig(function, config)


@runtime.export()
def cudaFuncSetSharedMemConfig(function: KernelFunction, config: SharedMemoryConfig) -> None:
    driver_execution.cuFuncSetSharedMemConfig(function, config)


@runtime.export(only=(CUDA_12, CUDA_13))
def cudaFuncGetName(name: Out[str], kernel: AnyKernel) -> None:
    driver_execution.cuFuncGetName(name, kernel)


@runtime.export(only=(CUDA_12, CUDA_13))
def cudaFuncGetParamInfo(kernel: AnyKernel, index: Size, offset: Out[Size], size: Out[Size] | None) -> None:
    driver_execution.cuFuncGetParamInfo(kernel, index, offset, size)


@runtime.export(only=CUDA_13)
def cudaFuncGetParamCount(kernel: AnyKernel, count: Out[Size]) -> None:
    driver_execution.cuFuncGetParamCount(kernel, count)


@runtime.export()
def cudaGetFuncBySymbol(result: Out[Function], function: KernelFunction) -> None:
    result.set(function)
