"""Calls C functions in a process under `zluda-py run`, since a process has one device."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile

_LIBRARIES = {"cublasLt": "libcublasLt", "cublas": "libcublas", "cuda": "libcudart"}
_RESULTS = {"int": ctypes.c_int, "size": ctypes.c_size_t, "text": ctypes.c_char_p}


class Remote:
    def __init__(self, device):
        command = [
            sys.executable,
            "-m",
            "zluda_py",
            "run",
            "--device",
            device,
            "--",
            sys.executable,
            __file__,
        ]
        self._messages = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._messages
        )
        self.said = ""  # on stderr, during the last call

    def call(self, function, *arguments, release=13, result="int"):
        """An argument is an integer, or bytes to point at. A bytearray takes what the function wrote."""
        self._messages.seek(0)
        self._messages.truncate()
        pickle.dump((function, release, result, arguments), self._process.stdin)
        self._process.stdin.flush()
        answered = self._process.stdout.peek(1)
        self.said = os.pread(self._messages.fileno(), 10_000, 0).decode()
        assert answered, f"{function} ended the process with {self._process.wait()}\n{self.said}"
        value, left = pickle.load(self._process.stdout)
        for argument, contents in zip(arguments, left, strict=True):
            if isinstance(argument, bytearray):
                argument[:] = contents
        return value

    def succeed(self, function, *arguments, **options):
        status = self.call(function, *arguments, **options)
        assert (status, self.said) == (0, ""), f"{function} gives {status}\n{self.said}"

    def make(self, function, *arguments, **options):
        """For a function whose first parameter takes a new pointer."""
        made = bytearray(8)
        self.succeed(function, made, *arguments, **options)
        return int.from_bytes(made, "little")

    def close(self):
        self._process.communicate()
        self._messages.close()


def _serve():
    while sys.stdin.buffer.peek(1):
        name, release, result, arguments = pickle.load(sys.stdin.buffer)
        library = next(library for prefix, library in _LIBRARIES.items() if name.startswith(prefix))
        function = getattr(ctypes.CDLL(f"{library}.so.{release}"), name)
        function.restype = _RESULTS[result]
        passed = [
            ctypes.c_uint64(each) if isinstance(each, int) else (ctypes.c_char * len(each))(*each)
            for each in arguments
        ]
        value = function(*passed)
        pickle.dump((value, list(map(bytes, passed))), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
