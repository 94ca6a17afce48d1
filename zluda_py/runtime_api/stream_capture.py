"""The part of Stream Management that asks about capture."""

from zluda_py.driver_api import stream_capture as capture
from zluda_py.runtime_api.library import CUDA_11, CUDA_12, CUDA_13, runtime

runtime.export("cudaThreadExchangeStreamCaptureMode")(capture.cuThreadExchangeStreamCaptureMode)
runtime.export("cudaStreamIsCapturing")(capture.get_status)
runtime.export("cudaStreamGetCaptureInfo", only=(CUDA_11, CUDA_12))(capture.get_status_and_id)
runtime.export("cudaStreamGetCaptureInfo_v2", only=(CUDA_11, CUDA_12))(capture.get_info_without_data)
runtime.export("cudaStreamGetCaptureInfo_v3", only=CUDA_12)(capture.cuStreamGetCaptureInfo)
runtime.export("cudaStreamGetCaptureInfo", only=CUDA_13)(capture.cuStreamGetCaptureInfo)
