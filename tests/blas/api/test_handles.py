"""Settings, streams, copies and the log; and what the trials of single routines do not reach."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_float, c_int, c_void_p

import numpy as np
import pytest

from tests.blas.api.client import remote
from tests.blas.api.references import FAMILIES
from tests.blas.api.trial import Trial
from zluda_py import log

NOT_INITIALIZED, INVALID_VALUE, MAPPING_ERROR, EXECUTION_FAILED, NOT_SUPPORTED = 1, 7, 11, 13, 15
NON_BLOCKING, PER_THREAD_STREAM = 1, 2
one_device = pytest.mark.parametrize("device", ["cpu"])  # for calls that reach no device
ONE, ZERO = byref(c_float(1)), byref(c_float(0))


def floats(*values):
    return np.array(values, np.float32)


@one_device
@pytest.mark.parametrize(
    ("setter", "getter", "legal", "illegal"),
    [
        ("cublasSetPointerMode_v2", "cublasGetPointerMode_v2", 1, 2),
        ("cublasSetMathMode", "cublasGetMathMode", 16 + 3, 7),
        ("cublasSetAtomicsMode", "cublasGetAtomicsMode", 1, 2),
        ("cublasSetEmulationStrategy", "cublasGetEmulationStrategy", 2, 3),
        ("cublasSetSmCountTarget", "cublasGetSmCountTarget", 5, -1),
    ],
)
@remote
def test_a_setting_belongs_to_its_handle(cuda, setter, getter, legal, illegal):
    other = cuda.get("cublasCreate_v2", c_void_p)
    cuda.blas(setter, other, legal)
    assert cuda.status(setter, other, illegal) == INVALID_VALUE
    assert [cuda.get(getter, c_int, handle) for handle in (cuda.handle, other)] == [0, legal]
    assert cuda.status(getter, other, None) == INVALID_VALUE
    cuda.blas("cublasDestroy_v2", other)
    assert cuda.status(setter, other, legal) == cuda.status("cublasDestroy_v2", other) == NOT_INITIALIZED


@one_device
@remote
def test_a_workspace_must_be_aligned(cuda):
    cuda.blas("cublasSetWorkspace_v2", cuda.handle, cuda.memory, 4096)
    assert cuda.status("cublasSetWorkspace_v2", cuda.handle, cuda.memory + 16, 4096) == INVALID_VALUE


@one_device
@remote
def test_versions_and_texts(cuda):
    major, minor, patch = (cuda.get("cublasGetProperty", c_int, which) for which in range(3))
    assert cuda.get("cublasGetVersion_v2", c_int, None) == major * 10000 + minor * 100 + patch
    assert major == cuda.status("cublasGetCudartVersion") // 1000 == 13
    assert cuda.status("cublasGetProperty", 3, byref(c_int())) == INVALID_VALUE
    cuda.library.cublasGetStatusName.restype = cuda.library.cublasGetStatusString.restype = ctypes.c_char_p
    assert cuda.status("cublasGetStatusName", 7) == b"CUBLAS_STATUS_INVALID_VALUE"
    assert len({cuda.status("cublasGetStatusString", code) for code in (0, 1, 7, 99)}) == 4
    cuda.library.cublasXerbla(b"SGEMM ", 3)
    assert cuda.last_message == "SGEMM: parameter 3 is not valid"


@one_device
@remote
def test_a_name_without_a_function_says_so(cuda):
    assert cuda.library.cublasXtCreate(byref(c_void_p())) == NOT_SUPPORTED
    assert "cublasXtCreate is not implemented" in [entry.text for entry in log.history]


@one_device
@remote
def test_the_log_of_calls(cuda, tmp_path):
    lines = []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lines.append)
    cuda.blas("cublasSetLoggerCallback", callback)
    assert cuda.get("cublasGetLoggerCallback", c_void_p) == ctypes.cast(callback, c_void_p).value
    assert cuda.status("cublasLoggerConfigure", 1, 0, 0, bytes(tmp_path)) == INVALID_VALUE
    for is_on, step in (1, 3), (0, 4):
        cuda.blas("cublasLoggerConfigure", is_on, 0, 0, bytes(tmp_path / "log"))
        cuda.blas("cublasScopy_v2", cuda.handle, 0, 16, step, 32, 1)
    cuda.blas("cublasSetLoggerCallback", None)
    assert (
        lines == [(tmp_path / "log").read_bytes()] == [b"cublasScopy_v2(n=0, x=16, incx=3, y=32, incy=1)\n"]
    )


@remote
def test_work_waits_for_its_stream_and_for_no_other(cuda):
    held, free = (cuda.make_stream(NON_BLOCKING) for _ in range(2))
    x, y = cuda.upload(floats(1, 2)), cuda.upload(floats(3, 4), 64)
    cuda.blas("cublasSscal_v2", cuda.handle, 2, byref(c_float(2)), y, 1)
    cuda.blas("cublasSdot_v2", cuda.handle, 2, x, 1, y, 1, byref(result := c_float()))
    assert result.value == 22

    gate = threading.Event()
    wait = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: gate.wait())
    cuda.runtime("cudaLaunchHostFunc", held, wait, None)
    cuda.blas("cublasSetStream_v2", cuda.handle, held)
    assert cuda.get("cublasGetStream_v2", c_void_p, cuda.handle) == held
    cuda.blas("cublasSscal_v2", cuda.handle, 2, byref(alpha := c_float(10)), x, 1)
    alpha.value = -1  # it has been read already

    cuda.blas("cublasSetStream_v2", cuda.handle, free)
    cuda.blas("cublasSdot_v2", cuda.handle, 2, x, 1, y, 1, byref(result))
    assert result.value == 22
    gate.set()
    cuda.blas("cublasSetStream_v2", cuda.handle, held)
    cuda.blas("cublasSdot_v2", cuda.handle, 2, x, 1, y, 1, byref(result))
    assert result.value == 220

    for stream in (held, free):
        cuda.runtime("cudaStreamDestroy", stream)
    assert cuda.status("cublasSscal_v2", cuda.handle, 2, ONE, x, 1) == EXECUTION_FAILED
    assert "stream does not exist" in cuda.last_message


@remote
def test_a_graph_reads_device_scalars_at_each_launch(cuda):
    stream = cuda.make_stream(0)
    x, length = cuda.upload(floats(1, -2)), cuda.memory + 64
    cuda.blas("cublasSetStream_v2", cuda.handle, stream)
    cuda.blas("cublasSetPointerMode_v2", cuda.handle, 1)
    cuda.runtime("cudaStreamBeginCapture", stream, 0)
    cuda.blas("cublasSasum_v2", cuda.handle, 2, x, 1, length)
    cuda.blas("cublasSscal_v2", cuda.handle, 2, length, x, 1)
    executable = cuda.make("cudaGraphInstantiate", cuda.end_capture(stream), 0)
    for expected in ([3, -6], [27, -54]):
        cuda.runtime("cudaGraphLaunch", executable, stream)
        assert cuda.download(floats(0, 0)).tolist() == expected


@remote
def test_a_result_for_the_host_spoils_a_capture(cuda):
    stream = cuda.make_stream(0)
    cuda.blas("cublasSetStream_v2", cuda.handle, stream)
    cuda.runtime("cudaStreamBeginCapture", stream, 0)
    assert cuda.status("cublasSasum_v2", cuda.handle, 2, cuda.memory, 1, byref(c_float())) == EXECUTION_FAILED
    assert "cannot be captured" in cuda.last_message
    cuda.end_capture(stream, expected=901)  # cudaErrorStreamCaptureInvalidated


@pytest.mark.parametrize("stream", [0, PER_THREAD_STREAM])
@remote
def test_threads_without_a_context_share_a_handle(cuda, stream):
    x = cuda.upload(np.ones(40, np.float32))
    cuda.blas("cublasSetStream_v2", cuda.handle, stream)
    with ThreadPoolExecutor(4) as threads:
        sums = threads.map(lambda n: cuda.get("cublasSasum_v2", c_float, cuda.handle, n, x, 1), range(40))
        assert list(sums) == list(range(40))


@pytest.mark.parametrize("on_device", [False, True])
@remote
def test_null_is_allowed_for_what_is_not_read(cuda, on_device):
    c, scalars = cuda.upload(floats(1, 2, 3, 4)), floats(0, 1, 2)
    first = cuda.upload(scalars, 64) if on_device else scalars.ctypes.data
    zero, one, two = range(first, first + 12, 4)
    cuda.blas("cublasSetPointerMode_v2", cuda.handle, on_device)
    for alpha, k in (zero, 2), (one, 0):
        cuda.blas("cublasSgemm_v2", cuda.handle, 0, 0, 2, 2, k, alpha, None, 2, None, 2, two, c, 2)
    cuda.blas("cublasSgemv_v2", cuda.handle, 0, 4, 2, zero, None, 4, None, 1, two, c, 1)
    cuda.blas("cublasSgeam", cuda.handle, 0, 0, 2, 2, two, c, 2, zero, None, 2, c, 2)
    cuda.blas("cublasSgemm_v2", cuda.handle, 0, 0, 0, 2, 2, one, None, 1, None, 2, zero, None, 1)
    cuda.blas("cublasSaxpy_v2", cuda.handle, -1, one, None, 1, None, 1)
    cuda.blas("cublasSaxpy_v2", cuda.handle, 4, zero, None, 1, c, 1)
    cuda.blas("cublasStrsm_v2", cuda.handle, 0, 0, 0, 0, 1, 1, zero, None, 1, c, 1)
    assert cuda.download(floats(0, 0, 0, 0)).tolist() == [0, 32, 48, 64]


@remote
def test_a_handle_outlives_a_reset_of_its_device(cuda):
    for _ in range(2):
        assert cuda.get("cublasSasum_v2", c_float, cuda.handle, 2, cuda.upload(floats(1, -2)), 1) == 3
        cuda.runtime("cudaDeviceReset")
        cuda.memory = cuda.make("cudaMalloc", cuda.MEMORY_SIZE)


@remote
def test_a_step_of_zero_repeats_an_input(cuda):
    x, y = cuda.upload(floats(5)), cuda.upload(floats(1, 2, 3), 64)
    cuda.blas("cublasSaxpy_v2", cuda.handle, 3, ONE, x, 0, y, 1)
    assert cuda.get("cublasSdot_v2", c_float, cuda.handle, 3, x, 0, y, 1) == 5 * (6 + 7 + 8)
    assert cuda.status("cublasSaxpy_v2", cuda.handle, 3, ONE, y, 1, x, 0) == NOT_SUPPORTED
    for step, last in (1, 8), (-1, 6):
        cuda.blas("cublasScopy_v2", cuda.handle, 3, y, step, x, 0)
        assert cuda.download(floats(0)) == last


class _Changed(Trial):
    def run(self, **expected):
        self.status, before = self.call(**self.changes)
        assert self.is_unchanged(before)


@one_device
@pytest.mark.parametrize(
    ("family", "name", "changes"),
    [
        ("gemm", "cublasGemmEx", {"btype": 0}),
        ("gemm", "cublasGemmEx", {"computetype": 70}),
        ("gemm", "cublasGemmEx", {"atype": 28, "btype": 28}),  # eight-bit floats
        ("gemm", "cublasSgemmEx", {"atype": 4, "btype": 4, "ctype": 4}),
        ("syrk", "cublasCherkEx", {"atype": 0}),
        ("axpy", "cublasAxpyEx", {"alphatype": 2}),
        ("dot", "cublasDotEx", {"resulttype": 0}),
        ("swap", "cublasSwapEx", {"xtype": 3, "ytype": 3}),
        ("rotm", "cublasRotmEx", {"paramtype": 1}),
    ],
)
@remote
def test_types_that_do_not_go_together(cuda, family, name, changes):
    trial = _Changed(cuda, name, 0)
    trial.changes = changes
    FAMILIES[family][0](trial)
    assert trial.status == NOT_SUPPORTED and "type" in cuda.last_message


@one_device
@remote
def test_a_matrix_cannot_be_transposed_in_place(cuda):
    a = cuda.memory
    assert cuda.status("cublasSgeam", cuda.handle, 1, 0, 2, 2, ONE, a, 2, ZERO, 0, 2, a, 2) == INVALID_VALUE


@pytest.mark.parametrize("suffix", ["", "_64"])
@pytest.mark.parametrize(
    ("put", "get"),
    [
        ("cublasSetVector", "cublasGetVector"),
        ("cublasSetVectorAsync", "cublasGetVectorAsync"),
        ("cublasSetMatrix", "cublasGetMatrix"),
        ("cublasSetMatrixAsync", "cublasGetMatrixAsync"),
    ],
)
@remote
def test_strided_copies(cuda, put, get, suffix):
    rows, sizes = (2, [2, 3]) if "Matrix" in put else (1, [3])
    stream = [cuda.make_stream(0)] if "Async" in put else []
    given, fetched = np.arange(1, 10, dtype=np.int16).reshape(3, 3), np.zeros((3, 5), np.int16)
    cuda.upload(np.zeros((3, 4), np.int16))
    cuda.blas(put + suffix, *sizes, 2, given.ctypes.data, 3, cuda.memory, 4, *stream)
    cuda.blas(get + suffix, *sizes, 2, cuda.memory, 4, fetched.ctypes.data, 5, *stream)
    for found in (cuda.download(np.ones((3, 4), np.int16)), fetched):
        assert np.array_equal(found[:, :rows], given[:, :rows]) and not found[:, rows:].any()
    for size, address, step, status in (
        (0, cuda.memory, 4, INVALID_VALUE),
        (2, cuda.memory, 0, INVALID_VALUE),
        (2, cuda.memory + cuda.MEMORY_SIZE - 4, 4, MAPPING_ERROR),
    ):
        assert cuda.status(put + suffix, *sizes, size, given.ctypes.data, 3, address, step, *stream) == status
