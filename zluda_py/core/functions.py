"""Kernels: their translation at first use, their attributes, and the checks on a launch."""

import contextlib
import functools
import math
import struct
import threading
from collections.abc import Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from zluda_py.artifacts import CHANNEL_SYMBOL, GRID_ID_SYMBOL, Dim3, KernelCode, KernelSignature, Target
from zluda_py.core import attributes
from zluda_py.core.attributes import MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK
from zluda_py.core.channel import Channel
from zluda_py.core.operations import Launch
from zluda_py.core.parameters import ParameterLayout
from zluda_py.core.streams import Stream
from zluda_py.device import Kernel
from zluda_py.errors import CudaError
from zluda_py.shim import Handle
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.modules import Module

_USUAL_THREADS = 256  # to translate for, when a program asks about a kernel before it launches it
_MAX_GRID_X, _MAX_GRID_Y, _MAX_GRID_Z = MAX_GRID


class FunctionAttribute(IntEnum):
    """CUfunction_attribute. The runtime's cudaFuncAttribute has the same numbers."""

    MAX_THREADS_PER_BLOCK = 0
    SHARED_SIZE_BYTES = 1
    CONST_SIZE_BYTES = 2
    LOCAL_SIZE_BYTES = 3
    NUM_REGS = 4
    PTX_VERSION = 5
    BINARY_VERSION = 6
    CACHE_MODE_CA = 7
    MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
    PREFERRED_SHARED_MEMORY_CARVEOUT = 9
    CLUSTER_SIZE_MUST_BE_SET = 10
    REQUIRED_CLUSTER_WIDTH = 11
    REQUIRED_CLUSTER_HEIGHT = 12
    REQUIRED_CLUSTER_DEPTH = 13
    NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
    CLUSTER_SCHEDULING_POLICY_PREFERENCE = 15


class InvalidConfiguration(CudaError):
    """A grid or block that no kernel could have. The runtime has a code of its own for it."""

    def __init__(self) -> None:
        super().__init__(Status.INVALID_VALUE)


class _Loaded(NamedTuple):
    code: KernelCode
    kernel: Kernel
    trailer: bytes  # what follows the parameters in the block of arguments
    grid_id_offset: int | None  # from the end of the arguments
    channel: Channel | None
    default_dynamic_shared: int


class Function(Handle):
    def __init__(self, module: "Module", name: str) -> None:
        self.module = module
        self.context = module.context
        self.name = name
        self._lock = threading.Lock()
        self._by_target: dict[Target, _Loaded] = {}
        self._by_block: dict[
            tuple[Dim3, int], _Loaded
        ] = {}  # and stack size; only those that passed the checks
        self._failure: Status | None = None
        self._max_dynamic_shared: int | None = None
        self._carveout = -1

    @functools.cached_property
    def signature(self) -> KernelSignature:
        with self._translating():
            return self.module.library.program.signature(self.name)

    @functools.cached_property
    def parameters(self) -> ParameterLayout:
        return ParameterLayout(self.signature)

    def launch(self, stream: Stream, grid: Dim3, block: Dim3, dynamic_shared: int, parameters: bytes) -> None:
        if stream.context is not self.context:
            raise CudaError(Status.INVALID_HANDLE)
        stream.submit(self.prepare(grid, block, dynamic_shared, parameters))

    def prepare(self, grid: Dim3, block: Dim3, dynamic_shared: int, parameters: bytes) -> Launch:
        """`parameters` has the signature's size."""
        x, y, z = grid
        if not (0 < x <= _MAX_GRID_X and 0 < y <= _MAX_GRID_Y and 0 < z <= _MAX_GRID_Z):
            raise InvalidConfiguration
        loaded = self._by_block.get((block, self.context.limits.stack_size)) or self._load_for_launch(block)
        if dynamic_shared and dynamic_shared > self._dynamic_shared_limit(loaded):
            raise CudaError(Status.INVALID_VALUE)
        arguments, grid_id = parameters + loaded.trailer, next(self.context.grid_ids)
        if loaded.grid_id_offset is not None:
            start = len(arguments) - loaded.grid_id_offset
            arguments = arguments[:start] + grid_id.to_bytes(8, "little") + arguments[start + 8 :]
        return Launch(loaded.kernel, grid, block, dynamic_shared, arguments, loaded.channel)

    def attributes(self) -> dict[FunctionAttribute, int]:
        """Constants lie in global memory, so a kernel takes no constant memory."""
        loaded = self._any_loaded()
        major, minor = attributes.COMPUTE_CAPABILITY
        return dict.fromkeys(FunctionAttribute, 0) | {
            FunctionAttribute.MAX_THREADS_PER_BLOCK: self._max_threads(),
            FunctionAttribute.SHARED_SIZE_BYTES: loaded.code.shared_size,
            FunctionAttribute.LOCAL_SIZE_BYTES: loaded.code.local_size,
            FunctionAttribute.NUM_REGS: loaded.code.registers,
            FunctionAttribute.PTX_VERSION: self.module.library.summary.architecture,
            FunctionAttribute.BINARY_VERSION: 10 * major + minor,
            FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES: self._dynamic_shared_limit(loaded),
            FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT: self._carveout,
        }

    def set_attribute(self, attribute: FunctionAttribute, value: int) -> None:
        if attribute is FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES:
            room = self.context.device.info.max_shared_per_block - self._any_loaded().code.shared_size
            if not 0 <= value <= room:
                raise CudaError(Status.INVALID_VALUE)
            self._max_dynamic_shared = value
        elif attribute is FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT and -1 <= value <= 100:
            self._carveout = value
        else:
            raise CudaError(Status.INVALID_VALUE)

    def unload(self) -> None:
        self.retire()
        for loaded in self._by_target.values():
            loaded.kernel.unload()

    def _dynamic_shared_limit(self, loaded: _Loaded) -> int:
        return loaded.default_dynamic_shared if self._max_dynamic_shared is None else self._max_dynamic_shared

    def _max_threads(self) -> int:
        required, bound = self.signature.required_block, self.signature.max_threads
        return min(math.prod(required) if required else bound or MAX_THREADS_PER_BLOCK, MAX_THREADS_PER_BLOCK)

    def _load_for_launch(self, block: Dim3) -> _Loaded:
        threads = math.prod(block)
        if not 0 < threads <= MAX_THREADS_PER_BLOCK or any(map(int.__gt__, block, MAX_BLOCK)):
            raise InvalidConfiguration
        if threads > self._max_threads() or self.signature.required_block not in (None, block):
            raise CudaError(Status.INVALID_VALUE)
        loaded = self._by_block[block, self.context.limits.stack_size] = self._load(block)
        return loaded

    def _any_loaded(self) -> _Loaded:
        if loaded := list(self._by_target.values()):
            return loaded[0]
        return self._load(self.signature.required_block or (min(_USUAL_THREADS, self._max_threads()), 1, 1))

    def _load(self, block: Dim3) -> _Loaded:
        device = self.context.device
        target = device.target(block)._replace(stack_size=self.context.limits.stack_size)
        with self._lock:
            if target not in self._by_target:
                with self._translating():
                    code = self.module.library.program.kernel(self.name, target)
                    if code.shared_size > device.info.max_shared_per_block:
                        raise CudaError(
                            Status.LAUNCH_OUT_OF_RESOURCES,
                            f"it has {code.shared_size} bytes of shared memory, "
                            f"and the device {device.info.max_shared_per_block}",
                        )
                    addresses = [self.module.symbol_address(symbol) for symbol in code.symbols]
                self._by_target[target] = _Loaded(
                    code,
                    device.load(code),
                    bytes(-self.signature.size % 8) + struct.pack(f"{len(addresses)}Q", *addresses),
                    8 * (code.symbols[::-1].index(GRID_ID_SYMBOL) + 1)
                    if GRID_ID_SYMBOL in code.symbols
                    else None,
                    self.context.channel if CHANNEL_SYMBOL in code.symbols else None,
                    max(attributes.default_shared_limit(device.info) - code.shared_size, 0),
                )
            return self._by_target[target]

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        """Names the kernel in a failure. One that would recur is explained once, and then only returned."""
        if self._failure:
            raise CudaError(self._failure)
        try:
            yield
        except CudaError as error:
            if error.status is not Status.OUT_OF_MEMORY:
                self._failure = error.status
            raise CudaError(error.status, f"kernel {self.name} cannot run: {error}") from error
