import ctypes

import pytest

from tests.conformance.headers import HEADERS, check, fields_of, layout_of
from zluda_py.core.virtual_memory import POSIX_FILE_DESCRIPTOR
from zluda_py.driver_api import external_memory, interprocess
from zluda_py.driver_api import virtual_memory_management as virtual

IMPORT = external_memory.CUDA_EXTERNAL_MEMORY_HANDLE_DESC
BUFFER = external_memory.CUDA_EXTERNAL_MEMORY_BUFFER_DESC


def members(enumeration, prefix):
    return {prefix + member.name: member for member in enumeration}


def handle_sizes(*names):
    return {f"sizeof({name})": ctypes.sizeof(interprocess.OpaqueHandle) for name in names}


def test_driver():
    check(
        "cuda.h",
        layout_of(virtual.CUmemAllocationProp)
        | fields_of(IMPORT, IMPORT.__name__)
        | fields_of(BUFFER, BUFFER.__name__)
        | {
            f"{offset} - offsetof(CUmemAllocationProp, allocFlags)": value
            for offset, value in fields_of(
                virtual.AllocationFlags, "CUmemAllocationProp", "allocFlags."
            ).items()
        }
        | handle_sizes("CUipcMemHandle", "CUipcEventHandle", "CUmemPoolPtrExportData")
        | members(virtual.GranularityOption, "CU_MEM_ALLOC_GRANULARITY_")
        | members(external_memory.HandleType, "CU_EXTERNAL_MEMORY_HANDLE_TYPE_")
        | members(external_memory.ImportFlags, "CUDA_EXTERNAL_MEMORY_")
        | members(interprocess.OpenFlags, "CU_IPC_MEM_")
        | {"CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR": POSIX_FILE_DESCRIPTOR},
    )


@pytest.mark.parametrize("soname", HEADERS)
def test_runtime(soname):
    check(
        "cuda_runtime_api.h",
        fields_of(IMPORT, "cudaExternalMemoryHandleDesc")
        | fields_of(BUFFER, "cudaExternalMemoryBufferDesc")
        | handle_sizes("cudaIpcMemHandle_t", "cudaIpcEventHandle_t", "cudaMemPoolPtrExportData")
        | {
            "cudaExternalMemoryHandleTypeOpaqueFd": external_memory.HandleType.OPAQUE_FD,
            "cudaExternalMemoryDedicated": external_memory.ImportFlags.DEDICATED,
            "cudaIpcMemLazyEnablePeerAccess": interprocess.OpenFlags.LAZY_ENABLE_PEER_ACCESS,
        },
        HEADERS[soname],
    )
