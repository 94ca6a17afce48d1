"""Occupancy."""

from collections.abc import Callable
from enum import IntFlag

from zluda_py.core import occupancy
from zluda_py.core.kernels import Launchable
from zluda_py.driver_api.configured_launches import DriverConfiguration
from zluda_py.driver_api.execution_control import AnyFunction
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Int, Out, Size
from zluda_py.status import Status


class OccupancyFlags(IntFlag):
    """No cache takes room from our blocks, so they change nothing."""

    DEFAULT = 0
    DISABLE_CACHING_OVERRIDE = 1


@driver.export()
def cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out[Int], function: AnyFunction, threads: Int, dynamic_shared: Size
) -> None:
    require(threads > 0)
    blocks.set(occupancy.active_blocks(function, threads, dynamic_shared))


@driver.export()
def cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out[Int], function: AnyFunction, threads: Int, dynamic_shared: Size, flags: OccupancyFlags
) -> None:
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared)


@driver.export()
def cuOccupancyMaxPotentialBlockSize(
    grid_size: Out[Int],
    block_size: Out[Int],
    function: AnyFunction,
    shared_for: Callable[[Int], Size] | None,
    dynamic_shared: Size,
    limit: Int,
) -> None:
    require(limit >= 0)
    threads, blocks = occupancy.best_block(function, shared_for or (lambda _: dynamic_shared), limit)
    grid_size.set(blocks * function.context.device.info.multiprocessors)
    block_size.set(threads)


@driver.export()
def cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid_size: Out[Int],
    block_size: Out[Int],
    function: AnyFunction,
    shared_for: Callable[[Int], Size] | None,
    dynamic_shared: Size,
    limit: Int,
    flags: OccupancyFlags,
) -> None:
    cuOccupancyMaxPotentialBlockSize(grid_size, block_size, function, shared_for, dynamic_shared, limit)


@driver.export()
def cuOccupancyAvailableDynamicSMemPerBlock(
    size: Out[Size], function: AnyFunction, blocks: Int, threads: Int
) -> None:
    require(blocks > 0 and threads > 0)
    size.set(occupancy.available_dynamic_shared(function, blocks, threads))


# Without clusters, each block is a cluster of one.


@driver.export()
def cuOccupancyMaxPotentialClusterSize(
    size: Out[Int], kernel: Launchable, configuration: DriverConfiguration
) -> None:
    size.set(min(_resident_blocks(kernel, configuration), 1))


@driver.export()
def cuOccupancyMaxActiveClusters(
    clusters: Out[Int], kernel: Launchable, configuration: DriverConfiguration
) -> None:
    configuration.adopt_cluster()
    if not configuration.attributes.has_clusters:
        raise CudaError(Status.INVALID_CLUSTER_SIZE)
    clusters.set(_resident_blocks(kernel, configuration))


def _resident_blocks(kernel: Launchable, configuration: DriverConfiguration) -> int:
    function, (x, y, z) = kernel.function(configuration.stream.context), configuration.block
    require(x * y * z)
    blocks = occupancy.active_blocks(function, x * y * z, configuration.dynamic_shared)
    return blocks * function.context.device.info.multiprocessors
