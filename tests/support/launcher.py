"""Launches PTX through the driver's C interface, in a process of its own, since a process has one device."""

import ctypes
import pickle
import select
import subprocess
import sys
from pathlib import Path

import numpy as np

_PATIENCE = 240
_DEFAULT_SHARED_LIMIT, _MAX_DYNAMIC_SHARED_SIZE_BYTES = 48 << 10, 8
_HEADER = ".version 8.7\n.target {}\n.address_size 64\n"
_REGISTERS = """
    .reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<64>; .reg .b64 %rd<32>;
    .reg .f32 %f<64>; .reg .f64 %fd<16>;
    .reg .b32 %t; .reg .b64 %in, %out;
"""


def kernel_text(body, *, record=(4, 4), before="", target="sm_86"):
    """A module with the kernel `k(in, out)`. %t is the thread's index; %in and %out point at its records."""
    return f"""{_HEADER.format(target)}{before}
.visible .entry k(.param .u64 in, .param .u64 out)
{{{_REGISTERS}
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
    mad.lo.u32 %t, %r0, %r1, %r2;
    ld.param.u64 %in, [in]; mad.wide.u32 %in, %t, {record[0]}, %in;
    ld.param.u64 %out, [out]; mad.wide.u32 %out, %t, {record[1]}, %out;
{body}
    ret;
}}
"""


class DriverError(Exception):
    """Its argument is the name of the result code."""


class Launcher:
    def __init__(self, device):
        run = [sys.executable, "-m", "zluda_py", "run", "--device", device, "--"]
        self._command = [*run, sys.executable, str(Path(__file__))]
        self._process = None

    def launch(self, ptx, *arguments, kernel="k", grid=1, block=32, shared=0):
        """Arrays are passed by address and scalars by value. Gives the arrays as the kernel left them."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        pickle.dump((ptx, kernel, grid, block, shared, arguments), self._process.stdin)
        self._process.stdin.flush()
        if not select.select([self._process.stdout], [], [], _PATIENCE)[0]:
            self.close()
            raise AssertionError(f"the kernel did not end within {_PATIENCE} seconds")
        try:
            answer = pickle.load(self._process.stdout)
        except EOFError:
            raise AssertionError(f"the launching process ended with {self._process.wait()}") from None
        if isinstance(answer, str):
            raise DriverError(answer)
        return answer

    def run(self, body, given=None, *, threads=32, words=1, dtype=np.uint32, grid=1, shared=0, **text):
        """Runs `body` as in `kernel_text`, on a row of `given` a thread. Gives a row of `words` each."""
        given = np.zeros(threads * grid, np.uint32) if given is None else np.ascontiguousarray(given)
        out = np.zeros((len(given), words), dtype)
        ptx = kernel_text(body, record=(given[:1].nbytes, out[0].nbytes), **text)
        _, out = self.launch(ptx, given, out, grid=grid, block=len(given) // grid, shared=shared)
        return out[:, 0] if words == 1 else out

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


class _Driver:
    def __init__(self):
        self._library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)

    def call(self, function, *arguments):
        if status := getattr(self._library, function)(*arguments):
            name = ctypes.c_char_p()
            self._library.cuGetErrorName(status, ctypes.byref(name))
            raise DriverError(name.value.decode())

    def make(self, function, *arguments):
        made = ctypes.c_void_p()
        self.call(function, ctypes.byref(made), *arguments)
        return made

    def launch(self, ptx, kernel, grid, block, shared, arguments):
        """Each launch has a context to itself, so that a fault ends with it."""
        context = self.make("cuCtxCreate_v2", 0, 0)
        try:
            function = self.make(
                "cuModuleGetFunction", self.make("cuModuleLoadData", ptx.encode()), kernel.encode()
            )
            buffers, values = [], []
            for argument in arguments:
                if isinstance(argument, np.ndarray):
                    size, host = ctypes.c_size_t(argument.nbytes), ctypes.c_void_p(argument.ctypes.data)
                    values.append(self.make("cuMemAlloc_v2", size))
                    self.call("cuMemcpyHtoD_v2", values[-1], host, size)
                    buffers.append((host, values[-1], size))
                else:
                    values.append(ctypes.create_string_buffer(argument.tobytes()))
            if shared > _DEFAULT_SHARED_LIMIT:
                self.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            shape = (*_three(grid), *_three(block))
            self.call("cuLaunchKernel", function, *shape, shared, None, pointers, None)
            self.call("cuCtxSynchronize")
            for buffer in buffers:
                self.call("cuMemcpyDtoH_v2", *buffer)
        finally:
            self._library.cuCtxDestroy_v2(context)
        return [argument for argument in arguments if isinstance(argument, np.ndarray)]


def _three(shape):
    return (*np.atleast_1d(shape).tolist(), 1, 1)[:3]


def _serve():
    driver = _Driver()
    while sys.stdin.buffer.peek(1):
        try:
            answer = driver.launch(*pickle.load(sys.stdin.buffer))
        except DriverError as error:
            answer = error.args[0]
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
