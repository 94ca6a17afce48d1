"""Module Management."""

from pathlib import Path

from zluda_py import images
from zluda_py.core.context import Context
from zluda_py.core.functions import Function
from zluda_py.core.modules import CodeLibrary, Module
from zluda_py.driver_api.jit_options import JitOptions
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError
from zluda_py.shim import Address, DevicePointer, In, InOut, Int, Out, Size, UInt
from zluda_py.status import Status

LAZY_LOADING = 2  # CUmoduleLoadingMode


@driver.export()
def cuModuleLoad(context: CurrentContext, module: Out[Module], path: str) -> None:
    try:
        image = Path(path).read_bytes()
    except OSError:
        raise CudaError(Status.FILE_NOT_FOUND) from None
    module.set(_load(context, image))


@driver.export("cuModuleLoadData", "cuModuleLoadFatBinary")
def cuModuleLoadData(context: CurrentContext, module: Out[Module], image: Address) -> None:
    module.set(_load(context, images.read_image(image)))


@driver.export()
def cuModuleLoadDataEx(
    context: CurrentContext,
    module: Out[Module],
    image: Address,
    option_count: UInt,
    options: In[Int] | None,
    values: InOut[Address] | None,
) -> None:
    jit = JitOptions(option_count, options, values)
    with jit.reporting():
        module.set(_load(context, images.read_image(image), thorough=jit.has_error_log))


@driver.export()
def cuModuleUnload(module: Module) -> None:
    module.context.synchronize()
    module.destroy()


@driver.export()
def cuModuleGetLoadingMode(mode: Out[Int]) -> None:
    mode.set(LAZY_LOADING)


@driver.export()
def cuModuleGetFunction(function: Out[Function], module: Module, name: str) -> None:
    function.set(module.function(name))


@driver.export("cuModuleGetGlobal_v2")
def cuModuleGetGlobal(
    pointer: Out[DevicePointer] | None, size: Out[Size] | None, module: Module, name: str
) -> None:
    if not (pointer or size):
        raise CudaError(Status.INVALID_VALUE)
    variable = module.variable(name)
    if pointer:
        pointer.set(variable.address)
    if size:
        size.set(variable.size)


def _load(context: Context, image: bytes, thorough: bool = False) -> Module:
    return Module(context, CodeLibrary.checked(images.extract_ptx(image), thorough), owns_library=True)
