"""The part of Memory Management that decompresses."""

import ctypes
from typing import Annotated

from zluda_py.core import decompression
from zluda_py.core.attributes import MAX_DECOMPRESSED_SIZE
from zluda_py.core.context import Context
from zluda_py.driver_api.batches import NO_INDEX
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, In, Out, Size, UInt, c_layout


@c_layout
class CUmemDecompressParams(ctypes.Structure):
    srcNumBytes: Size
    dstNumBytes: Size  # a hint, and often 0
    dstActBytes: Address
    src: Address
    dst: Address
    algo: UInt
    padding: Annotated[bytes, ctypes.c_ubyte * 20]


def _job(context: Context, given: CUmemDecompressParams) -> decompression.Job:
    require(given.dstNumBytes <= MAX_DECOMPRESSED_SIZE and not any(given.padding))
    return decompression.plan(context, given.algo, given.src, given.srcNumBytes, given.dst, given.dstActBytes)


@driver.export()
def cuMemBatchDecompressAsync(
    requests: In[CUmemDecompressParams] | None,
    count: Size,
    flags: UInt,
    failed: Out[Size] | None,
    stream: AnyStream,
) -> None:
    if failed:
        failed.set(NO_INDEX)
    stream.context.require_usable()
    require(not flags and (requests or not count))
    jobs = []
    for index, given in enumerate(requests.get_all(count) if requests else ()):
        try:
            jobs.append(_job(stream.context, given))
        except CudaError:
            if failed:
                failed.set(index)
            raise
    if jobs:
        decompression.submit(stream, jobs)
