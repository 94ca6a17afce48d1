"""Stream Ordered Memory Allocator. Its functions are the driver's."""

from zluda_py.driver_api import stream_ordered_allocator as driver
from zluda_py.runtime_api.library import CUDA_13, runtime

runtime.export("cudaDeviceGetDefaultMemPool")(driver.cuDeviceGetDefaultMemPool)
runtime.export("cudaDeviceGetMemPool")(driver.cuDeviceGetMemPool)
runtime.export("cudaDeviceSetMemPool")(driver.cuDeviceSetMemPool)
runtime.export("cudaFreeAsync")(driver.cuMemFreeAsync)
runtime.export("cudaMallocAsync")(driver.cuMemAllocAsync)
runtime.export("cudaMallocFromPoolAsync")(driver.cuMemAllocFromPoolAsync)
runtime.export("cudaMemGetDefaultMemPool", only=CUDA_13)(driver.cuMemGetDefaultMemPool)
runtime.export("cudaMemGetMemPool", only=CUDA_13)(driver.cuMemGetMemPool)
runtime.export("cudaMemPoolCreate")(driver.cuMemPoolCreate)
runtime.export("cudaMemPoolDestroy")(driver.cuMemPoolDestroy)
runtime.export("cudaMemPoolGetAccess")(driver.cuMemPoolGetAccess)
runtime.export("cudaMemPoolGetAttribute")(driver.cuMemPoolGetAttribute)
runtime.export("cudaMemPoolSetAccess")(driver.cuMemPoolSetAccess)
runtime.export("cudaMemPoolSetAttribute")(driver.cuMemPoolSetAttribute)
runtime.export("cudaMemPoolTrimTo")(driver.cuMemPoolTrimTo)
runtime.export("cudaMemSetMemPool", only=CUDA_13)(driver.cuMemSetMemPool)
