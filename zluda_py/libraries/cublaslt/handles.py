"""Handles, and what the library says about itself."""

from typing import Annotated

from zluda_py.core import gpus
from zluda_py.errors import CudaError
from zluda_py.libraries.cublas.enums import RELEASES, RUNTIME_VERSIONS, LibraryProperty, version_number
from zluda_py.libraries.cublas.handles import BlasHandle
from zluda_py.libraries.cublas.status import status_name, status_text
from zluda_py.libraries.cublaslt.library import SONAMES, cublaslt
from zluda_py.runtime_api.library import provide_context
from zluda_py.shim import Converted, Handle, Int, Out, Size
from zluda_py.status import Status


class LtHandle(Handle):
    """It holds nothing: each call names its stream, and works on that stream's device."""

    invalid_status = Status.NOT_INITIALIZED


def _find(handle: int) -> Handle:
    """A cuBLAS handle serves too."""
    try:
        return LtHandle.from_handle(handle)
    except CudaError:
        return BlasHandle.from_handle(handle)


def _find_for_work(handle: int) -> Handle:
    found = _find(handle)
    provide_context()
    return found


AnyHandle = Annotated[Handle, Converted(_find)]
# It comes before the stream, so the null stream is that of the runtime's current device.
HandleForWork = Annotated[Handle, Converted(_find_for_work)]


@cublaslt.export()
def cublasLtCreate(handle: Out[LtHandle]) -> None:
    gpus.initialize()
    handle.set(LtHandle())


@cublaslt.export()
def cublasLtDestroy(handle: LtHandle) -> None:
    handle.retire()


@cublaslt.export()
def cublasLtGetStatusName(status: Int) -> str:
    return status_name(status)


@cublaslt.export()
def cublasLtGetStatusString(status: Int) -> str:
    return status_text(status)


@cublaslt.export()
def cublasLtHeuristicsCacheGetCapacity(capacity: Out[Size]) -> None:
    capacity.set(0)


@cublaslt.export()
def cublasLtHeuristicsCacheSetCapacity(capacity: Size) -> None:
    """An upper limit, which is kept: with one algorithm there is no search to cache."""


def _export_versions(release: int) -> None:
    export = cublaslt.export(only=SONAMES[release])

    @export
    def cublasLtGetVersion() -> Size:
        return version_number(release)

    @export
    def cublasLtGetCudartVersion() -> Size:
        return RUNTIME_VERSIONS[release]

    @export
    def cublasLtGetProperty(property: LibraryProperty, value: Out[Int]) -> None:
        value.set(RELEASES[release][property])


for _release in SONAMES:
    _export_versions(_release)
