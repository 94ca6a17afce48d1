"""Occupancy. The headers work out the best size of block from these."""

from zluda_py.driver_api import occupancy
from zluda_py.driver_api.occupancy import OccupancyFlags
from zluda_py.runtime_api.configured_launches import RuntimeConfiguration
from zluda_py.runtime_api.execution_control import KernelFunction
from zluda_py.runtime_api.library import runtime
from zluda_py.shim import Int, Out, Size


@runtime.export()
def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out[Int], function: KernelFunction, threads: Int, dynamic_shared: Size
) -> None:
    occupancy.cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared)


@runtime.export()
def cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out[Int], function: KernelFunction, threads: Int, dynamic_shared: Size, flags: OccupancyFlags
) -> None:
    occupancy.cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared)


@runtime.export()
def cudaOccupancyAvailableDynamicSMemPerBlock(
    size: Out[Size], function: KernelFunction, blocks: Int, threads: Int
) -> None:
    occupancy.cuOccupancyAvailableDynamicSMemPerBlock(size, function, blocks, threads)


@runtime.export()
def cudaOccupancyMaxPotentialClusterSize(
    size: Out[Int], function: KernelFunction, configuration: RuntimeConfiguration
) -> None:
    occupancy.cuOccupancyMaxPotentialClusterSize(size, function, configuration)


@runtime.export()
def cudaOccupancyMaxActiveClusters(
    clusters: Out[Int], function: KernelFunction, configuration: RuntimeConfiguration
) -> None:
    occupancy.cuOccupancyMaxActiveClusters(clusters, function, configuration)
