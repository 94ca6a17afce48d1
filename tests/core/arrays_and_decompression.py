"""Where CUDA's manual is silent about arrays and decompression. The arguments name the cases."""

import ctypes
import random
import sys
import zlib
from ctypes import byref, c_size_t, c_void_p

import lz4.block

from zluda_py.core.arrays import ArrayFlags
from zluda_py.core.attributes import MAX_DECOMPRESSED_SIZE, Decompression
from zluda_py.driver_api.array_formats import ArrayFormat
from zluda_py.driver_api.array_management import CUDA_ARRAY3D_DESCRIPTOR
from zluda_py.driver_api.array_mapping import CUarrayMapInfo, OperationType
from zluda_py.driver_api.decompression import CUmemDecompressParams
from zluda_py.driver_api.texture_objects import CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC
from zluda_py.driver_api.virtual_memory_management import CUmemAllocationProp
from zluda_py.status import Status

cuda = ctypes.CDLL("libcuda.so.1")

FETCH = b"""
.version 7.0
.target sm_70
.address_size 64
.global .u32 seen;
.entry fetch(.param .u64 texture) {
    .reg .b64 %texture;
    .reg .b32 %c<4>, %at;
    ld.param.u64 %texture, [texture];
    mov.u32 %at, 0;
    tex.2d.v4.u32.s32 {%c0, %c1, %c2, %c3}, [%texture, {%at, %at}];
    st.global.u32 [seen], %c0;
}
"""
COMPRESSORS = {
    Decompression.DEFLATE: lambda data: zlib.compress(data, wbits=-zlib.MAX_WBITS),
    Decompression.LZ4: lambda data: lz4.block.compress(data, store_size=False),
}


def make(function, *arguments):
    result = c_size_t()
    assert function(byref(result), *arguments) == 0
    return result


def on_device(data):
    address = make(cuda.cuMemAlloc_v2, c_size_t(len(data)))
    assert cuda.cuMemcpyHtoD_v2(address, data, c_size_t(len(data))) == 0
    return address


def decompress(algorithm, compressed, room):
    """Gives the status of the wait, and the output."""
    source, length, destination = (on_device(each) for each in (compressed, bytes(4), bytes(room)))
    job = CUmemDecompressParams(len(compressed), 0, length.value, source.value, destination.value, algorithm)
    assert cuda.cuMemBatchDecompressAsync(byref(job), c_size_t(1), 0, None, None) == 0
    size = c_size_t()
    status = cuda.cuMemcpyDtoH_v2(byref(size), length, c_size_t(4))
    output = ctypes.create_string_buffer(size.value)
    return status or cuda.cuMemcpyDtoH_v2(output, destination, size), output.raw


def good_data():
    generator = random.Random(0)
    for algorithm, compress in COMPRESSORS.items():
        for size in (0, 1, 1023, 70_001):
            data = bytes(generator.choices(b"acgt", k=size))
            assert decompress(algorithm, compress(data), size + 1) == (0, data)


def bad_data():
    for algorithm, compress in COMPRESSORS.items():
        for compressed, room in (
            (compress(bytes(1000))[:-2], 1000),
            (compress(bytes(1000)), 999),
            (compress(bytes(MAX_DECOMPRESSED_SIZE + 1)), MAX_DECOMPRESSED_SIZE + 1),
        ):
            context = make(cuda.cuCtxCreate_v2, 0, 0)
            assert decompress(algorithm, compressed, room)[0] == Status.LAUNCH_FAILED
            assert cuda.cuCtxDestroy_v2(context) == 0


def new_array(format, channels, flags=0):
    return make(cuda.cuArray3DCreate_v2, byref(CUDA_ARRAY3D_DESCRIPTOR(7, 5, 0, format, channels, flags)))


def write_to(array):
    return cuda.cuMemcpyHtoA_v2(array, c_size_t(0), bytes(4), c_size_t(4))


def free_memory():
    return make(cuda.cuMemGetInfo_v2, byref(c_size_t())).value


def unmapping():
    array, size = new_array(ArrayFormat.UNSIGNED_INT32, 1, ArrayFlags.DEFERRED_MAPPING), 256 << 20
    resource = CUDA_RESOURCE_DESC.from_buffer_copy((bytes(8) + bytes(array)).ljust(256, b"\0"))
    texture = make(cuda.cuTexObjectCreate, byref(resource), byref(CUDA_TEXTURE_DESC()), None)
    fetch = make(cuda.cuModuleGetFunction, make(cuda.cuModuleLoadData, FETCH), b"fetch")

    def fetched():
        parameters = (c_void_p * 1)(ctypes.addressof(texture))
        assert cuda.cuLaunchKernel(fetch, 1, 1, 1, 1, 1, 1, 0, None, parameters, None) == 0
        return cuda.cuCtxSynchronize()

    def request(operation, pool):
        info = CUarrayMapInfo(
            resource=array.value, memOperationType=operation, memHandle=pool, deviceBitMask=1
        )
        return cuda.cuMemMapArrayAsync(byref(info), 1, None)

    assert write_to(array) == Status.INVALID_VALUE
    properties = CUmemAllocationProp(1, 0, (1, 0), 0, (0, 0, 1))
    pool = make(cuda.cuMemCreate, c_size_t(size), byref(properties), c_size_t(0))
    assert request(OperationType.MAP, pool.value) == cuda.cuMemRelease(pool) == 0
    assert write_to(array) == fetched() == 0
    assert request(OperationType.MAP, pool.value) == Status.INVALID_VALUE
    while_mapped = free_memory()
    assert request(OperationType.UNMAP, 0) == cuda.cuCtxSynchronize() == 0
    assert free_memory() > while_mapped + size // 2
    assert write_to(array) == Status.INVALID_VALUE
    assert fetched() == Status.ILLEGAL_ADDRESS


def capture():
    memory = on_device(bytes(8)).value
    job = CUmemDecompressParams(2, 0, memory, memory + 4, memory + 6, Decompression.DEFLATE)
    array = new_array(ArrayFormat.FLOAT, 1, ArrayFlags.DEFERRED_MAPPING)
    info = CUarrayMapInfo(resource=array.value, memOperationType=OperationType.UNMAP, deviceBitMask=1)
    stream = make(cuda.cuStreamCreate, 0)
    for call in (
        lambda: cuda.cuMemBatchDecompressAsync(byref(job), c_size_t(1), 0, None, stream),
        lambda: cuda.cuMemMapArrayAsync(byref(info), 1, stream),
    ):
        assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
        assert call() == Status.STREAM_CAPTURE_UNSUPPORTED
        assert cuda.cuStreamEndCapture(stream, byref(c_size_t())) == Status.STREAM_CAPTURE_INVALIDATED


def planes():
    array = new_array(ArrayFormat.NV12, 3)
    colour, told = make(cuda.cuArrayGetPlane, array, 1), CUDA_ARRAY3D_DESCRIPTOR()
    assert cuda.cuArray3DGetDescriptor_v2(byref(told), colour) == write_to(colour) == 0
    assert (told.Width, told.Height) == (4, 3)
    assert write_to(array) == cuda.cuArrayDestroy(colour) == Status.INVALID_VALUE
    assert cuda.cuArrayDestroy(array) == 0
    assert write_to(colour) == Status.INVALID_HANDLE


assert cuda.cuInit(0) == 0
make(cuda.cuCtxCreate_v2, 0, 0)
for name in sys.argv[1:]:
    globals()[name]()
