"""Version Management."""

from zluda_py.core.attributes import DRIVER_VERSION
from zluda_py.driver_api.initialization import cuDriverGetVersion
from zluda_py.runtime_api.library import CUDA_12, CUDA_13, runtime
from zluda_py.shim import Int, Out

runtime.export("cudaDriverGetVersion", guarded=False)(cuDriverGetVersion)


@runtime.export("cudaRuntimeGetVersion", only=CUDA_12, guarded=False)
def cudaRuntimeGetVersion_12(version: Out[Int]) -> None:
    version.set(12090)


@runtime.export("cudaRuntimeGetVersion", only=CUDA_13, guarded=False)
def cudaRuntimeGetVersion_13(version: Out[Int]) -> None:
    version.set(DRIVER_VERSION)
