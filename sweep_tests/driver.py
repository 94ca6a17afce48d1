"""The few calls of libcuda that the sweeps make."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from sweep_tests.formats import Column
from sweep_tests.kernels import BLOCK

_CAPABILITY_ATTRIBUTES = (75, 76)
_BUFFER_BYTES = 64 << 20

# Takes the tiles of sources and the rows in a tile of results. What it gives is valid until the next launch.
Kernel = Callable[[Column, int], Column]


class DriverError(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        self._call("cuCtxSetCurrent", self._make("cuDevicePrimaryCtxRetain", 0))
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), 0)
        self.device_name = name.value.decode()
        self.version = self._make("cuDriverGetVersion").value
        major, minor = (
            self._make("cuDeviceGetAttribute", which, 0).value or 0 for which in _CAPABILITY_ATTRIBUTES
        )
        self.capability = 10 * major + minor
        self.is_ours = "zluda_py" in sys.modules  # our libcuda joins the interpreter that loads it
        # Pinned memory has the same address on the device.
        self._buffers = [self._make("cuMemAllocHost_v2", ctypes.c_size_t(_BUFFER_BYTES)) for _ in range(2)]
        self._in, self._out = (
            np.ctypeslib.as_array(ctypes.cast(buffer, ctypes.POINTER(ctypes.c_uint32)), [_BUFFER_BYTES // 4])
            for buffer in self._buffers
        )

    def has(self, target: str) -> bool:
        """Ours takes PTX for targets above the capability that it reports."""
        needed = int(target.removeprefix("sm_").removesuffix("a"))
        return self.is_ours or self.capability == needed or (self.capability > needed and target[-1] != "a")

    @contextmanager
    def load(self, ptx: str) -> Iterator[Kernel]:
        module = self._make("cuModuleLoadData", ptx.encode())
        try:
            function = self._make("cuModuleGetFunction", module, b"sweep")
            yield lambda tiles, rows: self._launch(function, tiles, rows)
        finally:
            self._library.cuModuleUnload(module)

    def most_tiles(self, rows: int) -> int:
        return len(self._out) // (rows * BLOCK)

    def _launch(self, function: ctypes.c_void_p, tiles: Column, rows: int) -> Column:
        self._in[: tiles.size] = tiles.ravel()
        results = self._out[: len(tiles) * rows * BLOCK].reshape(len(tiles), rows, BLOCK)
        results.fill(0xBAD0BAD)  # so that an earlier kernel's answers cannot pass for this one's
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, self._buffers))
        self._call("cuLaunchKernel", function, len(tiles), 1, 1, BLOCK, 1, 1, 0, None, arguments, None)
        self._call("cuCtxSynchronize")
        return results

    def _call(self, function: str, *arguments: object) -> None:
        if status := self._library[function](*arguments):
            name = ctypes.c_char_p()
            self._library.cuGetErrorName(status, ctypes.byref(name))
            raise DriverError(f"{function} gave {(name.value or b'an unknown error').decode()}")

    def _make(self, function: str, *arguments: object) -> ctypes.c_void_p:
        made = ctypes.c_void_p()
        self._call(function, ctypes.byref(made), *arguments)
        return made
