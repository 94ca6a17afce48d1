"""Runs tests in a process under `zluda-py run`, since a process has one device.

@remote
def test_something(cuda, ...): ...
"""

import ctypes
import functools
import importlib
import inspect
import os
import pickle
import subprocess
import sys
import traceback
from pathlib import Path

from tests.blas.api.prototypes import prototypes
from zluda_py import log

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2


def remote(test):
    @functools.wraps(test)
    def send(client, **arguments):
        client.run(test.__module__, test.__name__, arguments)

    first, *others = inspect.signature(test).parameters.values()
    send.__signature__ = inspect.Signature([first.replace(name="client"), *others])
    return send


class Client:
    def __init__(self, device):
        run = [sys.executable, "-m", "zluda_py", "run", "--device", device, "--"]
        self._command = [*run, sys.executable, "-m", __name__]
        self._process = None

    def run(self, *request):
        if self._process is None or self._process.poll() is not None:
            self.close()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen(self._command, cwd=Path(__file__).parents[3], **pipes)
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        try:
            failure = pickle.load(self._process.stdout)
        except EOFError:
            raise AssertionError(f"the client ended with {self._process.wait()}") from None
        if failure:
            self.close()  # it may have left a capture under way, or a fault
            raise AssertionError(failure)

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


class Cuda:
    """The runtime and cuBLAS, with a new handle and some device memory."""

    MEMORY_SIZE = 4 << 20

    def __init__(self):
        self._runtime, self.library = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcublas.so.13")
        self.handle = self.get("cublasCreate_v2", ctypes.c_void_p)
        self.memory = self.make("cudaMalloc", self.MEMORY_SIZE)

    def close(self):
        self.blas("cublasDestroy_v2", self.handle)
        self.runtime("cudaFree", self.memory)

    def runtime(self, name, *arguments, expected=0):
        words = [ctypes.c_void_p(each) if isinstance(each, int) else each for each in arguments]
        status = getattr(self._runtime, name)(*words)
        assert status == expected, f"{name} returned {status}"

    def make(self, name, *arguments):
        made = ctypes.c_void_p()
        self.runtime(name, ctypes.byref(made), *arguments)
        return made.value

    def make_stream(self, flags):
        return self.make("cudaStreamCreateWithFlags", flags)

    def end_capture(self, stream, expected=0):
        graph = ctypes.c_void_p()
        self.runtime("cudaStreamEndCapture", stream, ctypes.byref(graph), expected=expected)
        return graph.value

    def status(self, name, *arguments):
        function = getattr(self.library, name)
        if function.argtypes is None:
            function.argtypes = [_c_type(kind) for kind in prototypes()[name].values()]
        return function(*arguments)

    def blas(self, name, *arguments):
        status = self.status(name, *arguments)
        assert status == 0, f"{name} returned {status}: {self.last_message}"

    def get(self, name, kind, *arguments):
        """What a function writes through its last parameter."""
        value = kind()
        self.blas(name, *arguments, ctypes.byref(value))
        return value.value

    def upload(self, array, offset=0):
        self.runtime("cudaMemcpy", self.memory + offset, array.ctypes.data, array.nbytes, HOST_TO_DEVICE)
        return self.memory + offset

    def download(self, array, offset=0):
        self.runtime("cudaMemcpy", array.ctypes.data, self.memory + offset, array.nbytes, DEVICE_TO_HOST)
        return array

    @property
    def last_message(self):
        """The libraries have joined this interpreter, so their log is ours."""
        return log.history[-1].text if log.history else ""


def _c_type(kind):
    if kind.endswith("*") or kind in ("cublasHandle_t", "cudaStream_t", "cublasLogCallback"):
        return ctypes.c_void_p
    return ctypes.c_int64 if kind in ("int64_t", "longlongint", "size_t") else ctypes.c_int


def _serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        module, name, arguments = pickle.load(sys.stdin.buffer)
        try:
            cuda = Cuda()
            getattr(importlib.import_module(module), name).__wrapped__(cuda, **arguments)
            cuda.close()
            failure = None
        except Exception:
            failure = traceback.format_exc()
        pickle.dump(failure, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
