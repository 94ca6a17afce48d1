"""The process that has the device. It calls the functions here as `bench.Device` asks."""

import ctypes
import pickle
import sys
from unittest import mock

from zluda_py.core import context, gpus
from zluda_py.core.capture_rules import CaptureMode
from zluda_py.core.graphs.capture import Capture
from zluda_py.core.graphs.executable import Executable, InstantiateFlags
from zluda_py.core.streams import Stream, StreamFlags
from zluda_py.device import MemoryKind
from zluda_py.libraries.blas import kernels
from zluda_py.libraries.blas.kernels import launching, products

gpus.initialize()
primary = context.primary_context(0)
primary.retain()
libraries = mock.patch.object(launching, "CodeLibrary", wraps=launching.CodeLibrary).start()


def take_new_ptx():
    texts = [call.args[0]() for call in libraries.call_args_list]
    libraries.reset_mock()
    return texts


def allocate(size):
    """Apart from the context, so that it outlives a reset."""
    return primary.device.allocate(size, MemoryKind.PINNED)


def run(address, memory, problems):
    ctypes.memmove(address, memory, len(memory))
    for problem in problems:
        kernels.submit(primary.legacy_stream, problem)
    primary.synchronize()
    return ctypes.string_at(address, len(memory))


def run_with_large_tiles(*arguments):
    with mock.patch.object(products, "_choose_tile", return_value=products._LARGE):
        return run(*arguments)


def run_in_pieces(*arguments):
    with mock.patch.object(launching, "LARGEST_GRID", (2, 2, 2)):
        return run(*arguments)


def run_after_a_reset(address, memory, problems):
    run(address, memory, problems)
    primary.reset()
    primary.activate()
    return run(address, memory, problems)


def run_side_by_side(address, memory, problems):
    """Each problem in a stream of its own, all at once."""
    ctypes.memmove(address, memory, len(memory))
    streams = [Stream(primary, StreamFlags.NON_BLOCKING) for _ in problems]
    for stream, problem in zip(streams, problems, strict=True):
        kernels.submit(stream, problem)
    primary.synchronize()
    for stream in streams:
        stream.destroy()
    return ctypes.string_at(address, len(memory))


def run_as_a_graph(address, memory, problems):
    """Captures while the memory is blank, and replays twice in another stream."""
    ctypes.memset(address, 0xFF, len(memory))
    stream = Stream(primary, StreamFlags.NON_BLOCKING)
    capture = Capture(stream, CaptureMode.GLOBAL, None, {})
    for problem in problems:
        kernels.submit(stream, problem)
    executable = Executable(capture.end(stream), InstantiateFlags(0))
    stream.synchronize()
    stream.destroy()
    assert set(ctypes.string_at(address, len(memory))) == {0xFF}
    for _ in range(2):
        ctypes.memmove(address, memory, len(memory))
        executable.launch(primary.legacy_stream)
        primary.synchronize()
    return ctypes.string_at(address, len(memory))


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = globals()[name](*arguments)
        except Exception as error:
            answer = RuntimeError(repr(error))
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
