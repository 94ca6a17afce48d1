"""The part of Memory Management that takes hints about managed memory, and reports them."""

from zluda_py.driver_api import managed_memory as driver
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime

runtime.export("cudaMemAdvise", only=(CUDA_11, CUDA_12))(driver.cuMemAdvise)
runtime.export("cudaMemAdvise_v2", only=CUDA_12)(driver.cuMemAdvise_v2)
runtime.export("cudaMemAdvise", only=CUDA_13)(driver.cuMemAdvise_v2)
runtime.export("cudaMemPrefetchAsync", only=(CUDA_11, CUDA_12))(driver.cuMemPrefetchAsync)
runtime.export("cudaMemPrefetchAsync_v2", only=CUDA_12)(driver.cuMemPrefetchAsync_v2)
runtime.export("cudaMemPrefetchAsync", only=CUDA_13)(driver.cuMemPrefetchAsync_v2)
runtime.export("cudaMemPrefetchBatchAsync", only=CUDA_13)(driver.cuMemPrefetchBatchAsync)
runtime.export("cudaMemDiscardAndPrefetchBatchAsync", only=CUDA_13)(driver.cuMemPrefetchBatchAsync)
runtime.export("cudaMemDiscardBatchAsync", only=CUDA_13)(driver.cuMemDiscardBatchAsync)
runtime.export("cudaMemRangeGetAttribute")(driver.cuMemRangeGetAttribute)
runtime.export("cudaMemRangeGetAttributes")(driver.cuMemRangeGetAttributes)
runtime.export("cudaStreamAttachMemAsync")(driver.cuStreamAttachMemAsync)
runtime.export("cudaMemGetLocationInfo", only=CUDA_13)(driver.cuMemGetLocationInfo)
