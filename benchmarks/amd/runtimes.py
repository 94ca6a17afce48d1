"""The two ways to the GPU: PTX through our driver's C interface, and hiprtc's code through HIP's."""

import contextlib
import ctypes
import timeit
from unittest import mock

import numpy as np

from benchmarks.amd import build
from zluda_py.amdgpu_backend import rocm
from zluda_py.amdgpu_backend.hip_device import HipDevice


class Runtime:
    """HIP's functions take the same arguments as the driver's, so little but their names is left to say.

    `first_launch` gives the code object that ran.
    """

    def __init__(self, library, device):
        self._library = ctypes.CDLL(library)
        self.device = device
        self.call("Init", 0)

    def call(self, function, *arguments):
        name = self.NAMES.get(function, self.PREFIX + function)
        if status := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} failed with {status}")

    def make(self, function, *arguments):
        made = ctypes.c_void_p()
        self.call(function, ctypes.byref(made), *arguments)
        return made

    def function(self, image, name):
        self._image = image  # HIP reads it in place
        return self.make("ModuleGetFunction", self.make("ModuleLoadData", image), name.encode())

    def value_of(self, argument, scope):
        """What the kernel is passed. An array's copy on the device lasts until the end of the scope."""
        if not isinstance(argument, np.ndarray):
            return ctypes.c_float(argument) if isinstance(argument, float) else ctypes.c_int(argument)
        size = ctypes.c_size_t(argument.nbytes)
        buffer = self.make("Malloc", size)
        scope.callback(self.call, "Free", buffer)
        self.call("MemcpyHtoD", buffer, np.ascontiguousarray(argument).ctypes, size)
        return buffer

    def download(self, buffer, like):
        array = np.empty(like.shape, like.dtype)
        self.call("MemcpyDtoH", array.ctypes, buffer, ctypes.c_size_t(array.nbytes))
        return array

    def launcher(self, function, shape, values):
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        arguments = (function, *shape.dimensions, shape.shared, None, pointers, None)
        return lambda: self.call("ModuleLaunchKernel", *arguments)

    def time(self, launch, count):
        """Seconds a launch: on the GPU by its own clock, and for the host to queue it."""
        events = [self.make("EventCreateWithFlags", 0) for _ in range(2)]
        launch()  # keeps the GPU busy while the next is queued
        self.call("EventRecord", events[0], None)
        queueing = timeit.timeit(launch, number=count)
        self.call("EventRecord", events[1], None)
        self.call("DeviceSynchronize")
        milliseconds = ctypes.c_float()
        self.call("EventElapsedTime", ctypes.byref(milliseconds), *events)
        for event in events:
            self.call("EventDestroy", event)
        return milliseconds.value / 1e3 / count, queueing / count


class Ours(Runtime):
    PREFIX = "cu"
    NAMES = {  # noqa: RUF012
        "Malloc": "cuMemAlloc_v2",
        "Free": "cuMemFree_v2",
        "MemcpyHtoD": "cuMemcpyHtoD_v2",
        "MemcpyDtoH": "cuMemcpyDtoH_v2",
        "ModuleLaunchKernel": "cuLaunchKernel",
        "DeviceSynchronize": "cuCtxSynchronize",
        "EventCreateWithFlags": "cuEventCreate",
    }

    def __init__(self, device):
        super().__init__("libcuda.so.1", device)
        self.make("CtxCreate_v2", 0, 0)

    def shape_of(self, launch):
        return launch.shape

    def image_of(self, case):
        return build.ptx_of(case)

    def first_launch(self, start, any_block):
        """The driver runs in this interpreter, so its device can be watched for the code that it loads."""
        with contextlib.ExitStack() as scope:
            watch = mock.patch.object(HipDevice, "load", autospec=True, side_effect=HipDevice.load)
            load = scope.enter_context(watch)
            if any_block:
                general = self.device.general_target
                scope.enter_context(mock.patch.object(HipDevice, "target", return_value=general))
            start()
        ((_, code),) = (call.args for call in load.call_args_list)
        return code.binary


class Native(Runtime):
    PREFIX = "hip"
    NAMES = {}  # noqa: RUF012

    def __init__(self, device):
        super().__init__(str(rocm.require().hip), device)

    def shape_of(self, launch):
        return launch.twin_shape or launch.shape

    def image_of(self, case):
        return build.native_code_of(case, self.device.general_target.processor)

    def first_launch(self, start, any_block):
        start()
        return self._image
