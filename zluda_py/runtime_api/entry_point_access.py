"""Driver Entry Point Access."""

from typing import Annotated

from zluda_py.core import gpus
from zluda_py.driver_api.entry_point_access import (
    SearchFlags,
    SearchResult,
    cuGetExportTable,
    cuGetProcAddress,
    cuGetProcAddress_v2,
)
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, VERSIONS, runtime
from zluda_py.shim import Address, Out, Supplied, UInt

DefaultFlags = Annotated[
    SearchFlags,
    Supplied(lambda: SearchFlags.LEGACY_STREAM, per_thread=lambda: SearchFlags.PER_THREAD_DEFAULT_STREAM),
]

runtime.export("cudaGetExportTable", guarded=False)(cuGetExportTable)


@runtime.export(only=(CUDA_12, CUDA_13), guarded=False)
def cudaGetDriverEntryPointByVersion(
    default: DefaultFlags,
    symbol: str,
    function: Out[Address],
    version: UInt,
    flags: SearchFlags,
    result: Out[SearchResult] | None,
) -> None:
    gpus.initialize()  # the caller will not think of cuInit
    cuGetProcAddress_v2(symbol, function, version, flags or default, result)


@runtime.export("cudaGetDriverEntryPoint", only=CUDA_11, guarded=False)
def find_for_cuda_11(default: DefaultFlags, symbol: str, function: Out[Address], flags: SearchFlags) -> None:
    gpus.initialize()
    cuGetProcAddress(symbol, function, VERSIONS[CUDA_11], flags or default)


def _export_search(soname: str) -> None:
    @runtime.export(only=soname, guarded=False)
    def cudaGetDriverEntryPoint(
        default: DefaultFlags,
        symbol: str,
        function: Out[Address],
        flags: SearchFlags,
        result: Out[SearchResult] | None,
    ) -> None:
        cudaGetDriverEntryPointByVersion(default, symbol, function, VERSIONS[soname], flags, result)


_export_search(CUDA_12)
_export_search(CUDA_13)
