"""NVLink fabrics, of which no device of ours is a part."""

from zluda_py.core.gpus import gpu_at
from zluda_py.driver_api.library import driver
from zluda_py.shim import Address, Int, Out, Size


@driver.export()
def cuDeviceGetCliqueCount(count: Out[Size], device: Int) -> None:
    gpu_at(device)
    count.set(0)


@driver.export()
def cuDeviceGetCliqueInfo(cliques: Address, count: Out[Size], device: Int) -> None:
    cuDeviceGetCliqueCount(count, device)
