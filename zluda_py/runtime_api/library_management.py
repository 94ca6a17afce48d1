"""Library Management. A cudaLibrary_t is a CUlibrary, and a cudaKernel_t a CUkernel."""

from zluda_py.core.kernels import FunctionAttribute, Kernel
from zluda_py.driver_api import library_management as libraries
from zluda_py.driver_api.module_management import cuLibraryUnload
from zluda_py.runtime_api.library import CUDA_12, CUDA_13, runtime
from zluda_py.shim import Int

_SINCE_12 = (CUDA_12, CUDA_13)

runtime.export("cudaLibraryEnumerateKernels", only=_SINCE_12)(libraries.cuLibraryEnumerateKernels)
runtime.export("cudaLibraryGetGlobal", only=_SINCE_12)(libraries.cuLibraryGetGlobal)
runtime.export("cudaLibraryGetKernel", only=_SINCE_12)(libraries.cuLibraryGetKernel)
runtime.export("cudaLibraryGetKernelCount", only=_SINCE_12)(libraries.cuLibraryGetKernelCount)
runtime.export("cudaLibraryGetManaged", only=_SINCE_12)(libraries.cuLibraryGetManaged)
runtime.export("cudaLibraryLoadData", only=_SINCE_12)(libraries.cuLibraryLoadData)
runtime.export("cudaLibraryLoadFromFile", only=_SINCE_12)(libraries.cuLibraryLoadFromFile)
runtime.export("cudaLibraryUnload", only=_SINCE_12)(cuLibraryUnload)


@runtime.export(only=_SINCE_12)
def cudaKernelSetAttributeForDevice(
    kernel: Kernel, attribute: FunctionAttribute, value: Int, device: Int
) -> None:
    libraries.cuKernelSetAttribute(attribute, value, kernel, device)
