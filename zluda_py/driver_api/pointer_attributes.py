"""The part of Unified Addressing that describes an address."""

import ctypes

from zluda_py.core import pointers
from zluda_py.core.pointers import PointerAttribute
from zluda_py.driver_api.library import driver
from zluda_py.errors import require
from zluda_py.shim import Address, DevicePointer, In, UInt

_WIDE = {
    PointerAttribute.CONTEXT,
    PointerAttribute.DEVICE_POINTER,
    PointerAttribute.HOST_POINTER,
    PointerAttribute.BUFFER_ID,
    PointerAttribute.RANGE_START_ADDR,
    PointerAttribute.RANGE_SIZE,
    PointerAttribute.MEMPOOL_HANDLE,
    PointerAttribute.MAPPING_SIZE,
    PointerAttribute.MAPPING_BASE_ADDR,
    PointerAttribute.MEMORY_BLOCK_ID,
}


def _write(answer: int, attribute: PointerAttribute, value: int) -> None:
    require(answer)
    (ctypes.c_uint64 if attribute in _WIDE else ctypes.c_int).from_address(answer).value = value


@driver.export()
def cuPointerGetAttribute(answer: Address, attribute: PointerAttribute, pointer: DevicePointer) -> None:
    _write(answer, attribute, pointers.attribute_of(pointer, attribute))


@driver.export()
def cuPointerGetAttributes(
    count: UInt, asked: In[PointerAttribute], answers: In[Address], pointer: DevicePointer
) -> None:
    require(count)
    attributes = asked.get_all(count)
    values = pointers.attributes_of(pointer, attributes)
    for answer, attribute, value in zip(answers.get_all(count), attributes, values, strict=True):
        _write(answer, attribute, value)


@driver.export()
def cuPointerSetAttribute(value: In[UInt], attribute: PointerAttribute, pointer: DevicePointer) -> None:
    require(attribute is PointerAttribute.SYNC_MEMOPS)
    pointers.set_sync_memops(pointer, bool(value.get()))
