"""cudaDeviceProp. CUDA 13 took fields out of its middle, so each version has a layout of its own."""

import ctypes
import functools
from ctypes import c_char, c_int, c_size_t, c_ubyte, c_uint
from typing import Any, NamedTuple

from zluda_py.core.attributes import DeviceAttribute as A
from zluda_py.core.attributes import device_attributes
from zluda_py.device import DeviceInfo
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13

_BEFORE_13 = (CUDA_11, CUDA_12)


class _Field(NamedTuple):
    name: str
    storage: Any
    attributes: tuple[A, ...]  # one for each element
    only: tuple[str, ...]


def _field(name: str, *attributes: A, scalar: Any = c_int, only: tuple[str, ...] = ()) -> _Field:
    return _Field(name, scalar * len(attributes), attributes, only)


_IDENTITY = [
    ("name", c_char * 256),
    ("uuid", c_ubyte * 16),
    ("luid", c_char * 8),
    ("luidDeviceNodeMask", c_uint),
    ("totalGlobalMem", c_size_t),
]
_FIELDS = [
    _field("sharedMemPerBlock", A.MAX_SHARED_MEMORY_PER_BLOCK, scalar=c_size_t),
    _field("regsPerBlock", A.MAX_REGISTERS_PER_BLOCK),
    _field("warpSize", A.WARP_SIZE),
    _field("memPitch", A.MAX_PITCH, scalar=c_size_t),
    _field("maxThreadsPerBlock", A.MAX_THREADS_PER_BLOCK),
    _field("maxThreadsDim", A.MAX_BLOCK_DIM_X, A.MAX_BLOCK_DIM_Y, A.MAX_BLOCK_DIM_Z),
    _field("maxGridSize", A.MAX_GRID_DIM_X, A.MAX_GRID_DIM_Y, A.MAX_GRID_DIM_Z),
    _field("clockRate", A.CLOCK_RATE, only=_BEFORE_13),
    _field("totalConstMem", A.TOTAL_CONSTANT_MEMORY, scalar=c_size_t),
    _field("major", A.COMPUTE_CAPABILITY_MAJOR),
    _field("minor", A.COMPUTE_CAPABILITY_MINOR),
    _field("textureAlignment", A.TEXTURE_ALIGNMENT, scalar=c_size_t),
    _field("texturePitchAlignment", A.TEXTURE_PITCH_ALIGNMENT, scalar=c_size_t),
    _field("deviceOverlap", A.GPU_OVERLAP, only=_BEFORE_13),
    _field("multiProcessorCount", A.MULTIPROCESSOR_COUNT),
    _field("kernelExecTimeoutEnabled", A.KERNEL_EXEC_TIMEOUT, only=_BEFORE_13),
    _field("integrated", A.INTEGRATED),
    _field("canMapHostMemory", A.CAN_MAP_HOST_MEMORY),
    _field("computeMode", A.COMPUTE_MODE, only=_BEFORE_13),
    _field("maxTexture1D", A.MAXIMUM_TEXTURE1D_WIDTH),
    _field("maxTexture1DMipmap", A.MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH),
    _field("maxTexture1DLinear", A.MAXIMUM_TEXTURE1D_LINEAR_WIDTH, only=_BEFORE_13),
    _field("maxTexture2D", A.MAXIMUM_TEXTURE2D_WIDTH, A.MAXIMUM_TEXTURE2D_HEIGHT),
    _field("maxTexture2DMipmap", A.MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH, A.MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT),
    _field(
        "maxTexture2DLinear",
        A.MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
        A.MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
        A.MAXIMUM_TEXTURE2D_LINEAR_PITCH,
    ),
    _field("maxTexture2DGather", A.MAXIMUM_TEXTURE2D_GATHER_WIDTH, A.MAXIMUM_TEXTURE2D_GATHER_HEIGHT),
    _field("maxTexture3D", A.MAXIMUM_TEXTURE3D_WIDTH, A.MAXIMUM_TEXTURE3D_HEIGHT, A.MAXIMUM_TEXTURE3D_DEPTH),
    _field(
        "maxTexture3DAlt",
        A.MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
        A.MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
        A.MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE,
    ),
    _field("maxTextureCubemap", A.MAXIMUM_TEXTURECUBEMAP_WIDTH),
    _field("maxTexture1DLayered", A.MAXIMUM_TEXTURE1D_LAYERED_WIDTH, A.MAXIMUM_TEXTURE1D_LAYERED_LAYERS),
    _field(
        "maxTexture2DLayered",
        A.MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
        A.MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
        A.MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
    ),
    _field(
        "maxTextureCubemapLayered",
        A.MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH,
        A.MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS,
    ),
    _field("maxSurface1D", A.MAXIMUM_SURFACE1D_WIDTH),
    _field("maxSurface2D", A.MAXIMUM_SURFACE2D_WIDTH, A.MAXIMUM_SURFACE2D_HEIGHT),
    _field("maxSurface3D", A.MAXIMUM_SURFACE3D_WIDTH, A.MAXIMUM_SURFACE3D_HEIGHT, A.MAXIMUM_SURFACE3D_DEPTH),
    _field("maxSurface1DLayered", A.MAXIMUM_SURFACE1D_LAYERED_WIDTH, A.MAXIMUM_SURFACE1D_LAYERED_LAYERS),
    _field(
        "maxSurface2DLayered",
        A.MAXIMUM_SURFACE2D_LAYERED_WIDTH,
        A.MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
        A.MAXIMUM_SURFACE2D_LAYERED_LAYERS,
    ),
    _field("maxSurfaceCubemap", A.MAXIMUM_SURFACECUBEMAP_WIDTH),
    _field(
        "maxSurfaceCubemapLayered",
        A.MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH,
        A.MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS,
    ),
    _field("surfaceAlignment", A.SURFACE_ALIGNMENT, scalar=c_size_t),
    _field("concurrentKernels", A.CONCURRENT_KERNELS),
    _field("ECCEnabled", A.ECC_ENABLED),
    _field("pciBusID", A.PCI_BUS_ID),
    _field("pciDeviceID", A.PCI_DEVICE_ID),
    _field("pciDomainID", A.PCI_DOMAIN_ID),
    _field("tccDriver", A.TCC_DRIVER),
    _field("asyncEngineCount", A.ASYNC_ENGINE_COUNT),
    _field("unifiedAddressing", A.UNIFIED_ADDRESSING),
    _field("memoryClockRate", A.MEMORY_CLOCK_RATE, only=_BEFORE_13),
    _field("memoryBusWidth", A.GLOBAL_MEMORY_BUS_WIDTH),
    _field("l2CacheSize", A.L2_CACHE_SIZE),
    _field("persistingL2CacheMaxSize", A.MAX_PERSISTING_L2_CACHE_SIZE),
    _field("maxThreadsPerMultiProcessor", A.MAX_THREADS_PER_MULTIPROCESSOR),
    _field("streamPrioritiesSupported", A.STREAM_PRIORITIES_SUPPORTED),
    _field("globalL1CacheSupported", A.GLOBAL_L1_CACHE_SUPPORTED),
    _field("localL1CacheSupported", A.LOCAL_L1_CACHE_SUPPORTED),
    _field("sharedMemPerMultiprocessor", A.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, scalar=c_size_t),
    _field("regsPerMultiprocessor", A.MAX_REGISTERS_PER_MULTIPROCESSOR),
    _field("managedMemory", A.MANAGED_MEMORY),
    _field("isMultiGpuBoard", A.MULTI_GPU_BOARD),
    _field("multiGpuBoardGroupID", A.MULTI_GPU_BOARD_GROUP_ID),
    _field("hostNativeAtomicSupported", A.HOST_NATIVE_ATOMIC_SUPPORTED),
    _field("singleToDoublePrecisionPerfRatio", A.SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, only=_BEFORE_13),
    _field("pageableMemoryAccess", A.PAGEABLE_MEMORY_ACCESS),
    _field("concurrentManagedAccess", A.CONCURRENT_MANAGED_ACCESS),
    _field("computePreemptionSupported", A.COMPUTE_PREEMPTION_SUPPORTED),
    _field("canUseHostPointerForRegisteredMem", A.CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    _field("cooperativeLaunch", A.COOPERATIVE_LAUNCH),
    _field("cooperativeMultiDeviceLaunch", A.COOPERATIVE_MULTI_DEVICE_LAUNCH, only=_BEFORE_13),
    _field("sharedMemPerBlockOptin", A.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, scalar=c_size_t),
    _field("pageableMemoryAccessUsesHostPageTables", A.PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES),
    _field("directManagedMemAccessFromHost", A.DIRECT_MANAGED_MEM_ACCESS_FROM_HOST),
    _field("maxBlocksPerMultiProcessor", A.MAX_BLOCKS_PER_MULTIPROCESSOR),
    _field("accessPolicyMaxWindowSize", A.MAX_ACCESS_POLICY_WINDOW_SIZE),
    _field("reservedSharedMemPerBlock", A.RESERVED_SHARED_MEMORY_PER_BLOCK, scalar=c_size_t),
    _field("hostRegisterSupported", A.HOST_REGISTER_SUPPORTED),
    _field("sparseCudaArraySupported", A.SPARSE_CUDA_ARRAY_SUPPORTED),
    _field("hostRegisterReadOnlySupported", A.READ_ONLY_HOST_REGISTER_SUPPORTED),
    _field("timelineSemaphoreInteropSupported", A.TIMELINE_SEMAPHORE_INTEROP_SUPPORTED),
    _field("memoryPoolsSupported", A.MEMORY_POOLS_SUPPORTED),
    _field("gpuDirectRDMASupported", A.GPU_DIRECT_RDMA_SUPPORTED),
    _field("gpuDirectRDMAFlushWritesOptions", A.GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS),
    _field("gpuDirectRDMAWritesOrdering", A.GPU_DIRECT_RDMA_WRITES_ORDERING),
    _field("memoryPoolSupportedHandleTypes", A.MEMPOOL_SUPPORTED_HANDLE_TYPES),
    _field("deferredMappingCudaArraySupported", A.DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED),
    _field("ipcEventSupported", A.IPC_EVENT_SUPPORTED),
    _field("clusterLaunch", A.CLUSTER_LAUNCH),
    _field("unifiedFunctionPointers", A.UNIFIED_FUNCTION_POINTERS),
    _field("deviceNumaConfig", A.NUMA_CONFIG, only=(CUDA_13,)),
    _field("deviceNumaId", A.NUMA_ID, only=(CUDA_13,)),
    _field("mpsEnabled", A.MPS_ENABLED, only=(CUDA_13,)),
    _field("hostNumaId", A.HOST_NUMA_ID, only=(CUDA_13,)),
    _field("gpuPciDeviceID", A.GPU_PCI_DEVICE_ID, only=(CUDA_13,)),
    _field("gpuPciSubsystemID", A.GPU_PCI_SUBSYSTEM_ID, only=(CUDA_13,)),
    _field("hostNumaMultinodeIpcSupported", A.HOST_NUMA_MULTINODE_IPC_SUPPORTED, only=(CUDA_13,)),
]
_FIRST_NEW_IN_12 = "hostRegisterSupported"
_RESERVED_WORDS = {CUDA_12: 63, CUDA_13: 56}


@functools.cache
def layout(soname: str) -> type[ctypes.Structure]:
    fields = [(field.name, field.storage) for field in _fields(soname)]
    if soname in _RESERVED_WORDS:
        fields.append(("reserved", c_int * _RESERVED_WORDS[soname]))
    return type("cudaDeviceProp", (ctypes.Structure,), {"_fields_": [*_IDENTITY, *fields]})


def device_properties(info: DeviceInfo, soname: str) -> bytes:
    values = device_attributes(info)
    properties = layout(soname)(name=info.name.encode()[:255], totalGlobalMem=info.total_memory)
    properties.uuid[:] = info.uuid
    for field in _fields(soname):
        getattr(properties, field.name)[:] = [values[attribute] for attribute in field.attributes]
    return bytes(properties)


def likeness(info: DeviceInfo, address: int, soname: str) -> tuple[int, int]:
    """Of the fields that the cudaDeviceProp at `address` sets: how many the device meets, and equals."""
    pair = (
        layout(soname).from_buffer_copy(device_properties(info, soname)),
        layout(soname).from_address(address),
    )
    amounts = [(pair[0].totalGlobalMem, pair[1].totalGlobalMem)]
    for field in _fields(soname):
        amounts += zip(*(getattr(each, field.name) for each in pair), strict=True)
    named = (pair[0].name == pair[1].name) + (bytes(pair[0].uuid) == bytes(pair[1].uuid))
    asked = [(had, wanted) for had, wanted in amounts if wanted > 0]
    return named + sum(had >= wanted for had, wanted in asked), sum(had == wanted for had, wanted in asked)


def _fields(soname: str) -> list[_Field]:
    end = [field.name for field in _FIELDS].index(_FIRST_NEW_IN_12) if soname == CUDA_11 else None
    return [field for field in _FIELDS[:end] if not field.only or soname in field.only]
