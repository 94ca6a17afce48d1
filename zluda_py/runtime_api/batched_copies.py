"""The part of Memory Management that takes copies with attributes. Its functions are the driver's."""

from zluda_py.driver_api import batched_copies as driver
from zluda_py.runtime_api.library import CUDA_12, CUDA_13, runtime

runtime.export("cudaMemcpyBatchAsync", only=CUDA_12)(driver.cuMemcpyBatchAsync)
runtime.export("cudaMemcpyBatchAsync", only=CUDA_13)(driver.cuMemcpyBatchAsync_v2)
runtime.export("cudaMemcpy3DBatchAsync", only=CUDA_12)(driver.cuMemcpy3DBatchAsync)
runtime.export("cudaMemcpy3DBatchAsync", only=CUDA_13)(driver.cuMemcpy3DBatchAsync_v2)
runtime.export("cudaMemcpyWithAttributesAsync", only=CUDA_13)(driver.cuMemcpyWithAttributesAsync)
runtime.export("cudaMemcpy3DWithAttributesAsync", only=CUDA_13)(driver.cuMemcpy3DWithAttributesAsync)
