"""Driver Entry Point Access, and the private tables that NVIDIA's own libraries ask for."""

import functools
from enum import IntEnum
from pathlib import Path

from zluda_py import log
from zluda_py.core.attributes import DRIVER_VERSION
from zluda_py.driver_api.device_management import CUuuid
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Int, Out
from zluda_py.shim.library import PER_THREAD_SUFFIXES
from zluda_py.status import Status

# What NVIDIA's runtime asks for first. NVRTC asks for another table, and works without it.
_TABLE_OF_NVIDIAS_RUNTIME = bytes.fromhex("6bd5fb6c5bf4e74a8987d93912fd9df9")


class SearchFlags(IntEnum):
    DEFAULT = 0
    LEGACY_STREAM = 1
    PER_THREAD_DEFAULT_STREAM = 2


class SearchResult(IntEnum):
    SUCCESS = 0
    SYMBOL_NOT_FOUND = 1
    VERSION_NOT_SUFFICIENT = 2


@driver.export(guarded=False)
def cuGetProcAddress(symbol: str, function: Out[Address], version: Int, flags: SearchFlags) -> None:
    if _look_up(symbol, function, version, flags) is not SearchResult.SUCCESS:
        raise CudaError(Status.NOT_FOUND)


@driver.export(guarded=False)
def cuGetProcAddress_v2(
    symbol: str, function: Out[Address], version: Int, flags: SearchFlags, result: Out[SearchResult] | None
) -> None:
    found = _look_up(symbol, function, version, flags)
    if result:
        result.set(found)


@driver.export(guarded=False)
def cuGetExportTable(table: Out[Address], identifier: CUuuid) -> None:
    """The tables are undocumented, and one proves that the driver is NVIDIA's. We hand out none."""
    table.set(0)
    if bytes(identifier) == _TABLE_OF_NVIDIAS_RUNTIME:
        log.say_once(
            "this program holds a copy of NVIDIA's CUDA runtime, which works only with NVIDIA's driver. "
            "nvcc links it statically by default; relink the program with `-cudart shared`."
        )
    raise CudaError(Status.NOT_SUPPORTED)


def _look_up(symbol: str, function: Out[Address], version: int, flags: SearchFlags) -> SearchResult:
    function.set(0)
    require(version <= DRIVER_VERSION)
    if symbol not in _versions():
        return SearchResult.SYMBOL_NOT_FOUND
    if not (name := revision_for(symbol, version)):
        return SearchResult.VERSION_NOT_SUFFICIENT
    twins = PER_THREAD_SUFFIXES if flags is SearchFlags.PER_THREAD_DEFAULT_STREAM else ()
    for suffix in (*twins, ""):
        if address := driver.address(name + suffix):
            function.set(address)
            return SearchResult.SUCCESS
    return SearchResult.SYMBOL_NOT_FOUND


def revision_for(symbol: str, version: int) -> str | None:
    """The export that a name stands for in a version of CUDA."""
    revision = sum(since <= version for since in _versions().get(symbol, ()))
    return f"{symbol}_v{revision}" if revision > 1 else symbol if revision else None


@functools.cache
def _versions() -> dict[str, list[int]]:
    """For each function, the version of CUDA that brought each of its revisions."""
    versions: dict[str, list[int]] = {}
    for line in Path(__file__).with_name("versions.txt").read_text().splitlines():
        if line.isdecimal():
            version = int(line)
        elif not line.startswith("#"):
            for name in line.split():
                versions.setdefault(name, []).append(version)
    return versions
