"""Profiler Control, Error Log Management and asynchronous notifications, all as in the driver."""

from zluda_py.driver_api import error_log, notifications
from zluda_py.runtime_api.library import CUDA_12, CUDA_13, export_for_any_device, runtime

runtime.export("cudaProfilerStart", "cudaProfilerStop")(notifications.signal_profiler)

_SINCE_12 = (CUDA_12, CUDA_13)
export_for_any_device(
    "cudaDeviceRegisterAsyncNotification", notifications.cuDeviceRegisterAsyncNotification, _SINCE_12
)
export_for_any_device(
    "cudaDeviceUnregisterAsyncNotification", notifications.cuDeviceUnregisterAsyncNotification, _SINCE_12
)

runtime.export("cudaLogsCurrent", only=CUDA_13, guarded=False)(error_log.cuLogsCurrent)
runtime.export("cudaLogsDumpToFile", only=CUDA_13, guarded=False)(error_log.cuLogsDumpToFile)
runtime.export("cudaLogsDumpToMemory", only=CUDA_13, guarded=False)(error_log.cuLogsDumpToMemory)
runtime.export("cudaLogsRegisterCallback", only=CUDA_13, guarded=False)(error_log.cuLogsRegisterCallback)
runtime.export("cudaLogsUnregisterCallback", only=CUDA_13, guarded=False)(error_log.cuLogsUnregisterCallback)
