import ctypes
import re

from tests.conformance.headers import check, layout_of
from tests.support.programs import DRIVER
from tests.support.toolchain import cuda_include
from zluda_py.core.context import CacheConfig, SharedMemoryConfig
from zluda_py.core.stream_memory import Condition
from zluda_py.driver_api import (
    context_management,
    coredump_attributes,
    device_resources,
    driver,
    error_log,
    green_contexts,
    stream_memory_operations,
)
from zluda_py.driver_api import peer_context_memory_access as peers
from zluda_py.driver_api.device_management_deprecated import CUdevprop
from zluda_py.driver_api.entry_point_access import SearchResult
from zluda_py.runtime_api.device_management import DEVICE_FLAGS_ARE_VALID

ENUMS = {
    "CU_ATOMIC_CAPABILITY_{}": peers.Capability,
    "CU_ATOMIC_OPERATION_{}": peers.Atomic,
    "CU_COREDUMP_{}": coredump_attributes.Setting,
    "CU_DEVICE_P2P_ATTRIBUTE_{}": peers.LinkAttribute,
    "CU_DEV_RESOURCE_TYPE_{}": list(device_resources.ResourceType)[:2],  # the rest came later
    "CU_DEV_SM_RESOURCE_SPLIT_{}": device_resources.SplitFlags,
    "CU_EXEC_AFFINITY_TYPE_{}": context_management.AffinityType,
    "CU_FUNC_CACHE_{}": CacheConfig,
    "CU_GREEN_CTX_{}": green_contexts.GreenFlags,
    "CU_LOG_LEVEL_{}": error_log.LogLevel,
    "CU_SHARED_MEM_CONFIG_{}": SharedMemoryConfig,
    "CU_STREAM_MEM_OP_{}": stream_memory_operations.MemoryOperation,
    "CU_STREAM_WAIT_VALUE_{}": Condition,
}


def test_constants():
    values = {form.format(member.name): member for form, members in ENUMS.items() for member in members}
    check("cuda.h", values | {"CU_STREAM_WAIT_VALUE_FLUSH": stream_memory_operations.WAIT_VALUE_FLUSH})
    check("cuda_runtime_api.h", {"cudaInitDeviceFlagsAreValid": DEVICE_FLAGS_ARE_VALID})


def test_structs():
    batch, resource = stream_memory_operations.CUstreamBatchMemOpParams, device_resources.CUdevResource
    values = layout_of(CUdevprop) | layout_of(context_management.CUexecAffinityParam)
    values |= {f"sizeof({struct.__name__})": ctypes.sizeof(struct) for struct in (batch, resource)}
    values[f"offsetof({batch.__name__}, memoryBarrier.flags)"] = batch.barrier_flags.offset
    for member in ("waitValue", "writeValue"):
        for field in ("address", "value64", "flags"):
            values[f"offsetof({batch.__name__}, {member}.{field})"] = getattr(batch, field).offset
    for field in ("smCount", "minSmPartitionSize", "smCoscheduledAlignment"):
        offset = resource.sm.offset + getattr(device_resources.CUdevSmResource, field).offset
        values[f"offsetof(CUdevResource, sm.{field})"] = offset
    check("cuda.h", values)


def look_up(name, version, flags=0):
    found, result = ctypes.c_size_t(), ctypes.c_int()
    arguments = (ctypes.byref(found), version, ctypes.c_uint64(flags), ctypes.byref(result))
    assert ctypes.CDLL(DRIVER).cuGetProcAddress_v2(name.encode(), *arguments) == 0
    return found.value or SearchResult(result.value)


def test_each_typedef_of_the_header_has_a_function_of_its_own_from_its_version_on():
    typedefs = re.findall(r"\*PFN_(\w+)_v(\d+)(_pt..)?\)", (cuda_include() / "cudaTypedefs.h").read_text())
    assert len(typedefs) > 600
    plain = {(name, int(version)) for name, version, suffix in typedefs if not suffix}
    for name, version, suffix in typedefs:
        revision = sum(other == name and since <= int(version) for other, since in plain)
        exported = f"{name}_v{revision}" if revision > 1 else name
        assert look_up(name, int(version), 2 if suffix else 0) == driver.address(exported + suffix), exported
        if revision == 1 and not suffix:
            assert look_up(name, int(version) - 1) is SearchResult.VERSION_NOT_SUFFICIENT, name
