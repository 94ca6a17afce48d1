import hashlib
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import DRIVER
from tests.support.toolchain import cc, cuda_root, nvcc
from tests.support.traces import ZLUDA_PY, Trace, command_line, traced
from zluda_py import config
from zluda_py.cli.launch import DEMO_PROGRAM, DEMO_PTX
from zluda_py.tracing import reading

HERE = Path(__file__).parent
LAUNCHES = ("cudaLaunchKernel", "__cudaLaunchKernel")
PRELUDE = """
import os, sys, threading
from ctypes import *
cuda, number = CDLL("libcuda.so.1"), c_int()
def ask(): assert cuda.cuDriverGetVersion(byref(number)) == 0
"""
either_driver = pytest.mark.parametrize("driver", [None, DRIVER], ids=["ours", "other"])


def python(folder, script, **options):
    return traced(folder, sys.executable, "-c", PRELUDE + script, **options)


def ran_well(trace):
    assert (trace.process.returncode, trace.process.stderr) == (0, "")
    return trace


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    program = tmp_path_factory.mktemp("nvcc") / "client"
    nvcc(
        "-cudart",
        "shared",
        HERE / "client.cu",
        "-Xlinker",
        config.NATIVE_LIBRARIES / "libcublas.so",
        "-o",
        program,
    )
    return program


def check_calls_of_client(trace):
    assert ran_well(trace).process.stdout == "16 256\n"
    a, c = (call["outputs"]["pointer"] for call in trace.named("cudaMalloc"))
    *good, bad = trace.named(*LAUNCHES)
    assert [(call["status"], call["kernel"], call["arguments"]["block"]) for call in good] == [
        (0, "fill", [8, 1, 1])
    ] * 3
    assert (bad["status_name"], bad["kernel"], bad["beneath"]) == (
        "cudaErrorInvalidConfiguration",
        "fill",
        [],
    )
    (launch,) = good[2]["beneath"]
    assert (launch["kernel"], launch["grid"], launch["block"]) == ("fill", [2, 1, 1], [8, 1, 1])
    (module,) = (each for each in trace.of_kind("module") if each["digest"] == launch["digest"])
    ptx = (trace.path.parent / module["file"]).read_bytes()
    assert b".entry fill" in ptx and hashlib.sha256(ptx).hexdigest() == launch["digest"]

    configured = trace.only("cudaLaunchKernelExC")
    assert (
        configured["arguments"]["configuration"]["gridDim"] == configured["beneath"][0]["grid"] == [2, 1, 1]
    )
    assert list(trace.only("cudaCreateChannelDesc")["result"].values()) == [8, 16, 0, 0, 2]
    assert trace.only("cudaMemcpy")["arguments"]["kind"] == "DEVICE_TO_HOST"
    assert "status" not in trace.only("__cudaRegisterFunction")
    product = trace.only("cublasSgemm_v2")
    assert (product["library"], product["status_name"]) == ("libcublas.so.13", "CUBLAS_STATUS_SUCCESS")
    assert (
        product["arguments"].items()
        >= {"transa": "N", "transb": "T", "k": 4, "a": a, "c": c, "ldc": 4}.items()
    )
    assert all(start <= end for start, end in (call["time"] for call in trace.calls))
    assert not trace.named("cuLaunchKernel", "cuMemAlloc_v2")  # our runtime makes no such calls


def test_a_program_of_nvcc_with_the_work_beneath_its_calls(client, device, tmp_path):
    trace = traced(tmp_path, client, device=device)
    check_calls_of_client(trace)
    assert trace.records[0].items() >= {"kind": "start", "command": [str(client)], "device": device}.items()
    a = trace.named("cudaMalloc")[0]["outputs"]["pointer"]
    (captured,), (replayed,) = (
        trace.only(name)["beneath"] for name in ("cudaLaunchKernelExC", "cudaGraphLaunch")
    )
    assert captured["captured"] and "captured" not in replayed and replayed["graph"]
    assert replayed["parameters"] == [a, "0x40000000"]
    assert any(each.get("operation") in (None, "routine") for each in trace.only("cublasSgemm_v2")["beneath"])
    assert trace.only("cublasSasum_v2")["beneath"][-1]["operation"] == "synchronize"
    assert trace.only("cudaMemcpy")["beneath"][0].items() >= {"operation": "copy", "size": 4}.items()


def test_the_same_program_with_our_libraries_as_another_drivers(client, tmp_path):
    trace = traced(tmp_path, client, driver=DRIVER.parent)
    check_calls_of_client(trace)
    assert [start["driver"] for start in trace.of_kind("start")] == [str(DRIVER)]
    assert not trace.of_kind("work")


def test_both_ways_of_tracing_agree(tmp_path):
    def outline(driver):
        trace = ran_well(traced(tmp_path, DEMO_PROGRAM, DEMO_PTX, driver=driver))
        (module,), (launch,) = trace.of_kind("module"), trace.of_kind("launch")
        assert (tmp_path / module["file"]).read_bytes() == DEMO_PTX.read_bytes()
        assert trace.only("cuDeviceGetName")["outputs"]["name"] in trace.process.stdout
        return [launch[key] for key in ("digest", "kernel", "grid", "block")] + [
            (
                call["name"],
                {key: value for key, value in call[part].items() if not str(value).startswith("0x")},
            )
            for call in trace.calls
            for part in ("arguments", "outputs")
        ]

    assert outline(None) == outline(DRIVER)


@either_driver
def test_functions_that_are_looked_up_or_missing_in_every_library(driver, tmp_path):
    script = """
found = c_void_p()
cuda.cuGetProcAddress_v2(b"cuMemcpyHtoD", byref(found), 12000, c_uint64(2), None)
assert CFUNCTYPE(c_int, c_size_t, c_size_t, c_size_t)(found.value)(16, 0, 5) == 3
for _ in range(2): assert cuda.cuGLInit() == 801
assert cuda.cuGetExportTable(byref(found), bytes(range(16))) == 801
assert CDLL("libnvidia-ml.so.1").nvmlDeviceGetCount_v2(byref(number)) == 1
assert CDLL("libcublasLt.so.12").cublasLtGetVersion() > 0
assert CDLL("libcudart.so.11.0").cudaRuntimeGetVersion(byref(number)) == 0
"""
    trace = python(tmp_path, script, driver=driver)
    assert trace.process.returncode == 0, trace.process.stderr
    copy = trace.only("cuMemcpyHtoD_v2_ptds")
    assert copy["arguments"] == {"destination": "0x10", "source": None, "size": 5}
    assert copy["status_name"] == "CUDA_ERROR_NOT_INITIALIZED"
    missing = [(call["declared"], call["status"], call.get("message")) for call in trace.named("cuGLInit")]
    assert missing == [(False, 801, None if driver else "cuGLInit is not implemented")] * 2
    assert trace.only("cuGetExportTable")["arguments"] == {
        "identifier": "00010203-0405-0607-0809-0a0b0c0d0e0f"
    }
    assert trace.only("nvmlDeviceGetCount_v2")["status_name"] == "NVML_ERROR_UNINITIALIZED"
    assert trace.only("cublasLtGetVersion")["result"] // 10000 == 12
    version = trace.only("cudaRuntimeGetVersion")
    assert (version["library"], version["outputs"]) == ("libcudart.so.11.0", {"version": 11080})


@either_driver
def test_invalid_ptx_is_saved_and_wild_pointers_are_harmless(driver, tmp_path):
    script = """
handle = c_void_p()
assert cuda.cuModuleGetFunction(c_size_t(8), c_size_t(8), c_size_t(8)) == 3
assert cuda.cuMemcpy2D_v2(c_size_t(-8)) == 3
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(byref(handle), 0, 0) == 0
assert cuda.cuEventCreate(byref(handle), 0x102) == 1
ptx = b".version 8.0\\n.target sm_80\\n.address_size 64\\nnonsense"
assert cuda.cuModuleLoadData(byref(handle), ptx) == 218
"""
    trace = python(tmp_path, script, driver=driver)
    assert trace.process.returncode == 0 and trace.process.stderr.count("zluda-py:") == 1, (
        trace.process.stderr
    )
    assert trace.only("cuModuleGetFunction")["arguments"] == {"module": "0x8", "name": "0x8 (unreadable)"}
    assert list(trace.only("cuMemcpy2D_v2")["arguments"].values()) == ["0xfffffffffffffff8 (unreadable)"]
    assert trace.only("cuEventCreate")["arguments"] == {"flags": "DISABLE_TIMING|0x100"}
    assert driver or "line 4" in trace.only("cuModuleLoadData")["message"]
    assert (tmp_path / trace.of_kind("module")[0]["file"]).read_text().endswith("nonsense")


@either_driver
def test_threads_forks_and_children_up_to_a_kill(driver, tmp_path):
    script = f"""
import subprocess
os.chdir("/")
ask()
threads = [threading.Thread(target=lambda: [ask() for _ in range(50)]) for _ in range(3)]
for thread in threads: thread.start()
for thread in threads: thread.join()
if not os.fork():
    ask()
    os._exit(0)
os.wait()
subprocess.run([sys.executable, "-c", {PRELUDE + "ask()"!r}])
os.closerange(3, 100)
own = open({str(tmp_path / "own")!r}, "w")
ask()
os.kill(os.getpid(), 9)
"""
    trace = python(tmp_path, script, driver=driver)
    assert (trace.process.returncode, trace.process.stderr) == (-signal.SIGKILL, "")
    pids = [start["pid"] for start in trace.of_kind("start")]
    assert [sum(call["pid"] == pid for call in trace.calls) for pid in pids] == [152, 1, 1]
    assert len({call["thread"] for call in trace.calls}) == 6
    assert all((call["status"], call["parent"]) == (0, None) for call in trace.calls)
    assert (tmp_path / "own").read_text() == ""


def test_the_call_that_crashes_is_the_last_record(tmp_path):
    trace = python(tmp_path, "cuda.cuDriverGetVersion(c_size_t(8))")
    assert trace.process.returncode == -signal.SIGSEGV
    assert trace.records[-1].items() >= {"kind": "call", "name": "cuDriverGetVersion"}.items()


def test_a_call_from_a_callback_is_nested(tmp_path):
    script = """
callback = CFUNCTYPE(None)(ask)
cuda.cuLogsRegisterCallback(callback, None, None)
cuda.cuInit(1)
"""
    trace = ran_well(python(tmp_path, script))
    assert trace.only("cuDriverGetVersion")["parent"] == trace.only("cuInit")["id"]


@either_driver
def test_calls_at_exit_and_without_a_trace_file_still_succeed(driver, tmp_path):
    script = """
class Late:
    def __del__(self, write=os.write, ask=cuda.cuDriverGetVersion, place=byref(number)):
        write(1, b"%d" % ask(place))
ask()
late = Late()
os.rename(trace := os.environ["ZLUDA_PY_TRACE"], trace + ".away")
os.mkdir(trace)
ask(), ask()
os.rmdir(trace)
os.rename(trace + ".away", trace)
"""
    process = python(tmp_path, script, driver=driver).process
    assert (process.returncode, process.stdout) == (0, "0")
    assert (
        process.stderr
        == f"zluda-py: the trace is incomplete: cannot write to {tmp_path}/trace.jsonl: Is a directory\n"
    )


def test_another_driver_gets_and_gives_everything_untouched(tmp_path):
    driver, program = tmp_path / "with space" / "libcuda.so.1", tmp_path / "client"
    driver.parent.mkdir()
    cc("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", HERE / "mock_driver.c", "-o", driver)
    cc(HERE / "mock_client.c", driver, "-ldl", "-o", program)
    alone = subprocess.run(program, env={"LD_LIBRARY_PATH": driver.parent}, capture_output=True, text=True)
    assert alone.stdout.endswith(f"the same table: 1, whose function is in {driver} and gives 77\n")

    trace = traced(tmp_path, program, driver=driver)
    assert (trace.process.returncode, trace.process.stdout, trace.process.stderr) == (
        -signal.SIGABRT,
        alone.stdout,
        "",
    )
    first, inner = trace.named("cuInit")
    linked, looked_up = trace.named("cuMemAlloc_v2")
    assert (first["status"], first["status_name"], inner["parent"]) == (12345, None, linked["id"])
    assert (looked_up["arguments"], looked_up["outputs"]) == ({"size": 2}, {"pointer": "0xd0000002"})
    assert "616263" in str(trace.only("cuIpcOpenMemHandle_v2")["arguments"]["handle"])
    assert list(trace.only("cuTexRefSetMipmapLevelClamp")["arguments"].values()) == ["0x8", 0.5, "inf"]
    assert trace.only("cuFromTheFuture")["declared"] is False
    assert trace.only("cuGetExportTable")["arguments"] == {
        "identifier": "01020304-0506-0708-090a-0b0c0d0e0f10"
    }
    assert trace.records[-1].items() >= {"kind": "call", "name": "cuCtxSynchronize"}.items()


def test_nvidias_runtime_shows_its_driver_calls_and_is_refused_its_table(tmp_path):
    (runtime,) = (cuda_root() / "lib").glob("libcudart.so.??")
    trace = python(
        tmp_path, f"assert CDLL({str(runtime)!r}).cudaGetDeviceCount(byref(number))", driver=DRIVER
    )
    assert trace.process.returncode == 0, trace.process.stderr
    outer, tables = trace.only("cudaGetDeviceCount"), trace.named("cuGetExportTable")
    assert {(each["parent"], each["status_name"]) for each in tables} == {
        (outer["id"], "CUDA_ERROR_NOT_SUPPORTED")
    }
    assert {"identifier": "6bd5fb6c-5bf4-e74a-8987-d93912fd9df9"} in [each["arguments"] for each in tables]


@either_driver
def test_env_traces_every_later_program(driver, tmp_path):
    options = ["--trace", "relative.jsonl", *(["--driver", str(driver)] if driver else [])]
    program = shlex.join([sys.executable, "-c", PRELUDE + "ask()"])
    env = shlex.join([*ZLUDA_PY, "env", "--device", "cpu"])
    script = f'eval "$({env})"; eval "$({env} {shlex.join(options)})"; cd /; {program} && {program}'
    subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True)
    trace = Trace(tmp_path / "relative.jsonl")
    assert len({call["pid"] for call in trace.calls}) == len(trace.calls) == 2


def test_without_a_trace_none_of_it_is_loaded():
    script = PRELUDE + "ask(); print([name for name in sys.modules if 'zluda_py.tracing' in name])"
    assert command_line("run", "--device", "cpu", "--", sys.executable, "-c", script).stdout == "[]\n"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--trace {precious}", "is not a trace"),
        ("--trace /dev/null", "not a regular file"),
        ("--trace {folder}/missing/trace", "No such file"),
        ("--driver {driver}", "needs --trace"),
        ("--trace {folder}/trace --driver {precious}", "not a 64-bit CUDA driver"),
        ("--trace {folder}/trace --driver {driver} --verify cpu", "cannot check another driver"),
    ],
)
def test_bad_options_run_nothing_and_lose_nothing(options, complaint, tmp_path):
    (precious := tmp_path / "precious").write_text("{}")
    words = [word.format(folder=tmp_path, precious=precious, driver=DRIVER) for word in options.split()]
    result = command_line("run", *words, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr
    assert list(tmp_path.iterdir()) == [precious] and precious.read_text() == "{}"


def test_every_declaration_can_be_decoded():
    script = """
import ctypes, json
from zluda_py import driver_api, runtime_api
from zluda_py.libraries import cublas, cublaslt, nvml
from zluda_py.shim.library import libraries
from zluda_py.shim.marshalling import Codec
from zluda_py.tracing import decoding, frames
tables = [library.exports[soname] for soname, library in libraries.items()]
functions = {export.function for table in tables for export in table.values()}
junk = ctypes.create_string_buffer(b"\\xff" * 8192)
for signature in map(decoding.Signature, functions):
    storages = signature.storages
    for number in (0, 8, ctypes.addressof(junk)):
        raws = [junk[: ctypes.sizeof(each)] if Codec(each).is_record else number for each in storages]
        json.dumps(signature.outputs(raws, signature.arguments(raws)), allow_nan=False)
    assert max(frames.offsets_of(storages, signature.result), default=0) < frames.Frame.result.offset
print(len(functions))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0 and int(result.stdout) > 1000, result.stderr


def test_a_trace_of_version_1_still_opens():
    """The file must never be made again: it stands for those that users have kept."""
    path = HERE / "version-1.jsonl"
    records = list(reading.read(path, warn=pytest.fail))
    (launch,) = (each for each in records if isinstance(each, reading.Launch))
    (module,) = (each for each in records if isinstance(each, reading.Module))
    assert (launch.kernel, launch.digest) == ("scale", module.digest)
    assert ".entry scale" in module.file.read_text()
    for view in ("show", "summary"):
        assert "CUDA_ERROR_NOT_FOUND" in command_line("trace", view, path).stdout
