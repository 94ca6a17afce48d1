"""The enums and structs of deferred and planar arrays and of decompression against NVIDIA's headers."""

from tests.conformance.headers import check, layout_of
from zluda_py.core.attributes import Decompression
from zluda_py.core.virtual_memory import Usage
from zluda_py.driver_api import array_mapping
from zluda_py.driver_api.array_management import CUDA_ARRAY_MEMORY_REQUIREMENTS
from zluda_py.driver_api.decompression import CUmemDecompressParams
from zluda_py.driver_api.stream_ordered_allocator import USAGE_HW_DECOMPRESS
from zluda_py.runtime_api.array_management import NV12_KIND

ENUMS = {
    "CU_MEM_CREATE_USAGE_": Usage,
    "CU_MEM_DECOMPRESS_ALGORITHM_": Decompression,
    "CU_MEM_OPERATION_TYPE_": array_mapping.OperationType,
}


def test_driver():
    values = {prefix + each.name: each for prefix, members in ENUMS.items() for each in members}
    values["CU_MEM_HANDLE_TYPE_GENERIC"] = array_mapping.HANDLE_TYPE_GENERIC
    values["CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS"] = USAGE_HW_DECOMPRESS
    for struct in (array_mapping.CUarrayMapInfo, CUDA_ARRAY_MEMORY_REQUIREMENTS, CUmemDecompressParams):
        values |= layout_of(struct)
    check("cuda.h", values)


def test_runtime():
    values = {
        text.replace("CUDA_ARRAY_MEMORY_REQUIREMENTS", "cudaArrayMemoryRequirements"): value
        for text, value in layout_of(CUDA_ARRAY_MEMORY_REQUIREMENTS).items()
    }
    check("cuda_runtime_api.h", values | {"cudaChannelFormatKindNV12": NV12_KIND})
