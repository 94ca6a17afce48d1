"""Version Management."""

from zluda_py.driver_api.initialization import cuDriverGetVersion
from zluda_py.runtime_api.library import VERSIONS, runtime
from zluda_py.shim import Int, Out

runtime.export("cudaDriverGetVersion", guarded=False)(cuDriverGetVersion)


def _export_version(soname: str, number: int) -> None:
    @runtime.export(only=soname, guarded=False)
    def cudaRuntimeGetVersion(version: Out[Int]) -> None:
        version.set(number)


for _soname, _number in VERSIONS.items():
    _export_version(_soname, _number)
