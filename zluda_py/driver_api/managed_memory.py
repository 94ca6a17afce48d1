"""The part of Unified Addressing that takes hints about managed memory, and reports them."""

import ctypes
from enum import IntEnum

from zluda_py.core import managed_memory
from zluda_py.core.locations import DEVICE_INVALID, NOWHERE, Location
from zluda_py.core.managed_memory import Advice, Attachment, Span
from zluda_py.driver_api.batches import check_batch, spread
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.driver_api.locations import CUmemLocation, location_of
from zluda_py.errors import require
from zluda_py.shim import Address, ByValue, DevicePointer, In, Int, Out, Size, UInt, UInt64


class RangeAttribute(IntEnum):
    READ_MOSTLY = 1
    PREFERRED_LOCATION = 2
    ACCESSED_BY = 3
    LAST_PREFETCH_LOCATION = 4
    PREFERRED_LOCATION_TYPE = 5
    PREFERRED_LOCATION_ID = 6
    LAST_PREFETCH_LOCATION_TYPE = 7
    LAST_PREFETCH_LOCATION_ID = 8


@driver.export()
def cuMemAdvise(pointer: DevicePointer, size: Size, advice: Advice, device: Int) -> None:
    Span(pointer, size).advise(advice, Location.of_ordinal(device) if advice.takes_location else NOWHERE)


@driver.export()
def cuMemAdvise_v2(pointer: DevicePointer, size: Size, advice: Advice, place: ByValue[CUmemLocation]) -> None:
    Span(pointer, size).advise(advice, location_of(place) if advice.takes_location else NOWHERE)


@driver.export()
def cuMemPrefetchAsync(pointer: DevicePointer, size: Size, device: Int, stream: AnyStream) -> None:
    managed_memory.prefetch(stream, [Span(pointer, size)], [Location.of_ordinal(device)])


@driver.export()
def cuMemPrefetchAsync_v2(
    pointer: DevicePointer, size: Size, place: ByValue[CUmemLocation], flags: UInt, stream: AnyStream
) -> None:
    require(not flags)
    managed_memory.prefetch(stream, [Span(pointer, size)], [location_of(place)])


@driver.export("cuMemPrefetchBatchAsync", "cuMemDiscardAndPrefetchBatchAsync")
def cuMemPrefetchBatchAsync(
    pointers: In[DevicePointer],
    sizes: In[Size],
    count: Size,
    places: In[CUmemLocation],
    starts: In[Size],
    runs: Size,
    flags: UInt64,
    stream: AnyStream,
) -> None:
    check_batch(stream, count, flags)
    locations = [location_of(place) for place in spread(places, starts, runs, count)]
    managed_memory.prefetch(stream, _spans(pointers, sizes, count), locations)


@driver.export()
def cuMemDiscardBatchAsync(
    pointers: In[DevicePointer], sizes: In[Size], count: Size, flags: UInt64, stream: AnyStream
) -> None:
    """Discarded memory may hold anything, so it keeps what it held."""
    check_batch(stream, count, flags)
    _spans(pointers, sizes, count)


def _spans(pointers: In[int], sizes: In[int], count: int) -> list[Span]:
    return list(map(Span, pointers.get_all(count), sizes.get_all(count)))


@driver.export()
def cuStreamAttachMemAsync(stream: AnyStream, pointer: DevicePointer, size: Size, flags: Attachment) -> None:
    managed_memory.attach(stream, pointer, size, flags)


@driver.export()
def cuMemRangeGetAttribute(
    answer: Address, answer_size: Size, attribute: RangeAttribute, pointer: DevicePointer, size: Size
) -> None:
    span = Span(pointer, size)
    room, excess = divmod(answer_size, ctypes.sizeof(ctypes.c_int))
    require(answer and room and not excess and (room == 1 or attribute is RangeAttribute.ACCESSED_BY))
    values = _values(span, attribute) + room * [DEVICE_INVALID]
    (ctypes.c_int * room).from_address(answer)[:] = [*values[:room]]


@driver.export()
def cuMemRangeGetAttributes(
    answers: In[Address],
    answer_sizes: In[Size],
    attributes: In[RangeAttribute],
    count: Size,
    pointer: DevicePointer,
    size: Size,
) -> None:
    require(count)
    for query in zip(
        answers.get_all(count), answer_sizes.get_all(count), attributes.get_all(count), strict=True
    ):
        cuMemRangeGetAttribute(*query, pointer, size)


def _values(span: Span, attribute: RangeAttribute) -> list[int]:
    if attribute is RangeAttribute.READ_MOSTLY:
        return [span.read_mostly]
    if attribute is RangeAttribute.ACCESSED_BY:
        return [user.ordinal for user in span.accessed_by]
    location = span.preferred if attribute.name.startswith("PREFERRED") else span.prefetched
    if attribute.name.endswith("_TYPE"):
        return [location.type]
    return [location.id if attribute.name.endswith("_ID") else location.ordinal]


@driver.export()
def cuMemGetLocationInfo(
    pointer: Address, size: Size, region: Size, stride: Size, answers: Out[CUmemLocation]
) -> None:
    answers.set_all(CUmemLocation(*each) for each in managed_memory.residences(pointer, size, region, stride))
