"""Library Management."""

from enum import IntEnum

from zluda_py import images
from zluda_py.core import gpus
from zluda_py.core.context import CacheConfig
from zluda_py.core.functions import Function, change_setting
from zluda_py.core.kernels import FunctionAttribute, Kernel
from zluda_py.core.modules import CodeLibrary, Module
from zluda_py.driver_api import execution_control
from zluda_py.driver_api.jit_options import JitOptions
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.driver_api.module_management import give_variable, load_library, read_file
from zluda_py.errors import require
from zluda_py.shim import Address, DevicePointer, In, InOut, Int, Out, Size, UInt


class LibraryOption(IntEnum):
    """Neither matters: the image is always copied, and no function is unified."""

    HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE = 0
    BINARY_IS_PRESERVED = 1


@driver.export()
def cuLibraryLoadData(
    library: Out[CodeLibrary],
    image: Address,
    jit_options: In[Int] | None,
    jit_values: InOut[Address] | None,
    jit_count: UInt,
    options: In[LibraryOption] | None,
    values: Address,
    count: UInt,
) -> None:
    _check_options(options, values, count)
    library.set(load_library(images.read_image(image), JitOptions(jit_count, jit_options, jit_values)))


@driver.export()
def cuLibraryLoadFromFile(
    library: Out[CodeLibrary],
    path: str,
    jit_options: In[Int] | None,
    jit_values: InOut[Address] | None,
    jit_count: UInt,
    options: In[LibraryOption] | None,
    values: Address,
    count: UInt,
) -> None:
    _check_options(options, values, count)
    library.set(load_library(read_file(path), JitOptions(jit_count, jit_options, jit_values)))


@driver.export()
def cuLibraryGetKernel(kernel: Out[Kernel], library: CodeLibrary, name: str) -> None:
    kernel.set(library.kernel(name))


@driver.export()
def cuLibraryGetKernelCount(count: Out[UInt], library: CodeLibrary) -> None:
    count.set(len(library.summary.kernels))


@driver.export()
def cuLibraryEnumerateKernels(kernels: Out[Kernel], room: UInt, library: CodeLibrary) -> None:
    kernels.set_all(map(library.kernel, library.summary.kernels[:room]))


@driver.export()
def cuLibraryGetModule(context: CurrentContext, module: Out[Module], library: CodeLibrary) -> None:
    module.set(library.module(context))


@driver.export()
def cuLibraryGetGlobal(
    context: CurrentContext,
    pointer: Out[DevicePointer] | None,
    size: Out[Size] | None,
    library: CodeLibrary,
    name: str,
) -> None:
    give_variable(pointer, size, library.module(context).variable, name)


@driver.export()
def cuLibraryGetManaged(
    pointer: Out[DevicePointer] | None, size: Out[Size] | None, library: CodeLibrary, name: str
) -> None:
    give_variable(pointer, size, library.managed_variable, name)


@driver.export()
def cuKernelGetFunction(context: CurrentContext, function: Out[Function], kernel: Kernel) -> None:
    function.set(kernel.function(context))


@driver.export()
def cuKernelGetLibrary(library: Out[CodeLibrary], kernel: Kernel) -> None:
    library.set(kernel.library)


@driver.export()
def cuKernelGetAttribute(value: Out[Int], attribute: FunctionAttribute, kernel: Kernel, device: Int) -> None:
    gpu = gpus.gpu_at(device)
    value.set(kernel.attributes(gpu, kernel.settings(gpu))[attribute])


@driver.export()
def cuKernelSetAttribute(attribute: FunctionAttribute, value: Int, kernel: Kernel, device: Int) -> None:
    gpu = gpus.gpu_at(device)
    kernel.check_setting(gpu, attribute, value)
    change_setting(kernel.settings(gpu), attribute, value)


@driver.export()
def cuKernelSetCacheConfig(kernel: Kernel, config: CacheConfig, device: Int) -> None:
    """As the manual says, it does nothing where the sizes of the cache and of shared memory are fixed."""
    gpus.gpu_at(device)


@driver.export()
def cuKernelGetName(name: Out[str], kernel: Kernel | None) -> None:
    execution_control.cuFuncGetName(name, kernel)


@driver.export()
def cuKernelGetParamInfo(kernel: Kernel, index: Size, offset: Out[Size], size: Out[Size] | None) -> None:
    execution_control.cuFuncGetParamInfo(kernel, index, offset, size)


@driver.export()
def cuKernelGetParamCount(kernel: Kernel, count: Out[Size]) -> None:
    execution_control.cuFuncGetParamCount(kernel, count)


def _check_options(options: In[LibraryOption] | None, values: int, count: int) -> None:
    require(not count or (values and options and options.get_all(count)))
