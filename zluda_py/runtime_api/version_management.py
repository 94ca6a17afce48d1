"""Version Management."""

from zluda_py.core.attributes import DRIVER_VERSION
from zluda_py.driver_api.initialization import cuDriverGetVersion
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime
from zluda_py.shim import Int, Out

runtime.export("cudaDriverGetVersion", guarded=False)(cuDriverGetVersion)


def _export_version(soname: str, number: int) -> None:
    @runtime.export(only=soname, guarded=False)
    def cudaRuntimeGetVersion(version: Out[Int]) -> None:
        version.set(number)


_export_version(CUDA_11, 11080)
_export_version(CUDA_12, 12090)
_export_version(CUDA_13, DRIVER_VERSION)
