"""The enums and structs of memory, pools and batched copies against NVIDIA's headers."""

import ctypes

import pytest

from tests.conformance.headers import HEADERS, check, layout_of
from zluda_py.core import locations
from zluda_py.core.managed_memory import Advice, Attachment
from zluda_py.core.pointers import PointerAttribute
from zluda_py.core.registered_memory import RegisterFlags
from zluda_py.driver_api import batched_copies as batched
from zluda_py.driver_api import stream_ordered_allocator as allocator
from zluda_py.driver_api.locations import CUmemAccessDesc, CUmemLocation
from zluda_py.driver_api.managed_memory import RangeAttribute
from zluda_py.driver_api.pitched_memory import CUDA_MEMCPY3D
from zluda_py.runtime_api import pointer_attributes
from zluda_py.runtime_api.library import CUDA_11, CUDA_13
from zluda_py.runtime_api.peer_copies import cudaMemcpy3DPeerParms

POOL_ATTRIBUTES = [each for each in allocator.PoolAttribute if each <= allocator.PoolAttribute.USED_MEM_HIGH]
DRIVER_ENUMS = {
    "CU_MEM_ADVISE_": Advice,
    "CU_MEM_ALLOCATION_TYPE_": allocator.AllocationType,
    "CU_MEM_ATTACH_": Attachment,
    "CU_MEM_HANDLE_TYPE_": allocator.HandleTypes,
    "CU_MEM_LOCATION_TYPE_": locations.LocationType,
    "CU_MEM_RANGE_ATTRIBUTE_": RangeAttribute,
    "CU_MEMCPY_FLAG_": batched.CopyFlags,
    "CU_MEMCPY_OPERAND_TYPE_": batched.OperandType,
    "CU_MEMCPY_SRC_ACCESS_ORDER_": batched.SourceOrder,
    "CU_MEMHOSTREGISTER_": RegisterFlags,
    # The later members of these two are newer than the headers.
    "CU_MEMPOOL_ATTR_": POOL_ATTRIBUTES,
    "CU_POINTER_ATTRIBUTE_": [each for each in PointerAttribute if each.name != "LOCALITY_DOMAIN_ORDINAL"],
}
RUNTIME_ENUMS = {
    "cudaMemAdvise": Advice,
    "cudaMemAttach": Attachment,
    "cudaMemoryType": pointer_attributes.MemoryType,
    "cudaMemPool": POOL_ATTRIBUTES[:3],
    "cudaMemPoolAttr": POOL_ATTRIBUTES[3:],
    "cudaMemRangeAttribute": list(RangeAttribute)[:4],
}
TWINS = {"cudaMemLocation": CUmemLocation, "cudaMemAccessDesc": CUmemAccessDesc}
TWINS_SINCE_12 = {
    "cudaMemPoolProps": allocator.CUmemPoolProps,
    "cudaMemcpyAttributes": batched.CUmemcpyAttributes,
    "cudaOffset3D": batched.CUoffset3D,
    "cudaMemcpy3DOperand": batched.CUmemcpy3DOperand,
    "cudaMemcpy3DBatchOp": batched.CUDA_MEMCPY3D_BATCH_OP,
}


def layout_as(name, struct):
    return {text.replace(struct.__name__, name): value for text, value in layout_of(struct).items()}


def operand_layout(name):
    values = layout_as(f"decltype({name}::op.ptr)", batched.PointerOperand)
    return values | layout_as(f"decltype({name}::op.array)", batched.ArrayOperand)


def test_driver():
    values = {prefix + each.name: each for prefix, members in DRIVER_ENUMS.items() for each in members}
    values |= {"CU_DEVICE_CPU": locations.DEVICE_CPU, "CU_DEVICE_INVALID": locations.DEVICE_INVALID}
    for struct in (*TWINS.values(), *TWINS_SINCE_12.values(), batched.CUextent3D):
        values |= layout_of(struct)
    for text, value in layout_as("CUDA_MEMCPY3D_PEER", CUDA_MEMCPY3D).items():
        values[text.replace("reserved0", "srcContext").replace("reserved1", "dstContext")] = value
    check("cuda.h", values | operand_layout("CUmemcpy3DOperand"))


@pytest.mark.parametrize("soname", HEADERS)
def test_runtime(soname):
    values = layout_of(cudaMemcpy3DPeerParms) | layout_of(pointer_attributes.cudaPointerAttributes)
    for prefix, members in RUNTIME_ENUMS.items():
        values |= {prefix + each.name.title().replace("_", ""): each for each in members}
    for name, struct in (TWINS if soname == CUDA_11 else TWINS | TWINS_SINCE_12).items():
        values |= layout_as(name, struct)
    if soname == CUDA_11:  # the later fields were reserved
        values["offsetof(cudaMemPoolProps, reserved)"] = allocator.CUmemPoolProps.maxSize.offset
    else:
        values |= operand_layout("cudaMemcpy3DOperand")
    if soname == CUDA_13:
        values["sizeof(cudaPointerAttributes)"] = ctypes.sizeof(pointer_attributes.PointerAttributesSince13)
    check("cuda_runtime_api.h", values, HEADERS[soname])
