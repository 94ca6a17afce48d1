"""How many blocks of a kernel a multiprocessor holds at once. A cooperative launch may have as many."""

import bisect
from collections.abc import Callable

from zluda_py.core.attributes import WARP_SIZE, DeviceAttribute, device_attributes
from zluda_py.core.functions import Function
from zluda_py.errors import require


def active_blocks(function: Function, threads: int, dynamic_shared: int) -> int:
    """0 if such a block cannot be launched. It is within what the device's attributes promise."""
    device, shared = function.context.device, function.footprint().shared_size
    if threads > function.kernel.max_threads or dynamic_shared > function.dynamic_shared_limit(shared):
        return 0
    limits = device_attributes(device.info)
    promised = min(
        limits[DeviceAttribute.MAX_BLOCKS_PER_MULTIPROCESSOR],
        limits[DeviceAttribute.MAX_THREADS_PER_MULTIPROCESSOR] // _whole_warps(threads),
        limits[DeviceAttribute.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] // max(shared + dynamic_shared, 1),
    )
    if not promised:
        return 0
    code = function.general_code()  # code for one shape of block is not worth making for a guess
    return min(promised, device.resident_blocks(code.kernel if code else None, threads, dynamic_shared))


def best_block(function: Function, shared_for: Callable[[int], int], limit: int) -> tuple[int, int]:
    """The largest block of those that keep the most threads active, and its count. Zeros if none fits."""
    largest = min(limit or function.kernel.max_threads, function.kernel.max_threads)
    sizes = [largest]
    if not function.signature.required_block:
        sizes += range(_whole_warps(largest) - WARP_SIZE, 0, -WARP_SIZE)
    choices = [(threads, active_blocks(function, threads, shared_for(threads))) for threads in sizes]
    return max([(0, 0), *choices], key=lambda choice: choice[0] * choice[1])


def available_dynamic_shared(function: Function, blocks: int, threads: int) -> int:
    require(active_blocks(function, threads, 0) >= blocks)
    sizes = range(function.dynamic_shared_limit(function.footprint().shared_size) + 1)
    return bisect.bisect(sizes, False, key=lambda size: active_blocks(function, threads, size) < blocks) - 1


def _whole_warps(threads: int) -> int:
    return threads + -threads % WARP_SIZE
