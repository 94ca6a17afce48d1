"""`zluda-py trace`, on traces of real programs, and on written ones whose times and damage can be exact."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import tracemalloc

import pytest
from click.testing import CliRunner

from zluda_py.cli import main
from zluda_py.cli.launch import DEMO_PROGRAM, DEMO_PTX

COMMANDS = ["show", "summary", "export"]
ZLUDA_PY = [sys.executable, "-m", "zluda_py"]
SCALE = "_Z5scaleIfLi4EEvPT_PFviE"  # void scale<float, 4>(float*, void (*)(int))


def start(pid=1, **more):
    fields = {"format": "zluda-py-trace", "version": 1, "command": ["./app", "a b"], "device": "cpu"}
    return {"kind": "start", "pid": pid, "time": 10**9, "driver": None} | fields | more


def call(id, us, name, parent=None, pid=1, thread=None, **arguments):
    where = {"pid": pid, "id": id, "parent": parent, "thread": thread or pid, "time": 10**9 + us * 1000}
    return {"kind": "call", **where, "library": "libcuda.so.1", "name": name, "arguments": arguments}


def done(id, us, status=0, name="OK", pid=1, **more):
    where = {"pid": pid, "id": id, "time": 10**9 + us * 1000}
    return {"kind": "return", **where, "status": status, "status_name": name, "outputs": {}} | more


def launch(id, kernel=SCALE):
    shapes = {"grid": [2, 1, 3], "block": [32, 1, 1]}
    return {"kind": "launch", "pid": 1, "call": id, "digest": "d", "kernel": kernel, **shapes}


STORY = [
    start(),
    call(1, 10, "allocate", size=64),
    done(1, 12, outputs={"pointer": "0x10"}),
    call(2, 20, "query"),
    done(2, 21, 600, "NOT_READY"),
    call(3, 30, "multiply", alpha=0.5),
    call(4, 40, "enqueue", parent=3),
    launch(4),
    done(4, 70),
    call(5, 80, "allocate", parent=3, size=-1),
    done(5, 85, 2, "OUT_OF_MEMORY", message="too much\nask for less"),
    done(3, 130, 3, "ALLOC_FAILED"),
    call(6, 200, "wait", thread=2),
    call(7, 210, "synchronize", parent=6, thread=2, stream=None),
]


@pytest.fixture
def write(tmp_path):
    def write(records):
        lines = (each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n" for each in records)
        (tmp_path / "t.jsonl").write_bytes(b"".join(lines))
        return tmp_path / "t.jsonl"

    return write


@pytest.fixture
def trace(capfd):
    """Gives the exit status, the output and the messages."""

    def trace(*arguments):
        result = CliRunner().invoke(main, ["trace", *map(str, arguments)], catch_exceptions=False)
        return result.exit_code, result.output, capfd.readouterr().err

    return trace


def record(file, device, *command):
    words = [*ZLUDA_PY, "run", "--device", device, "--trace", file, "--", *command]
    return subprocess.run(words, capture_output=True, timeout=240).returncode


def test_the_demo_in_each_view(device, trace, tmp_path):
    file = tmp_path / "demo.jsonl"
    assert record(file, device, DEMO_PROGRAM, DEMO_PTX) == 0
    (_, shown, a), (_, summary, b), (_, exported, c) = (trace(command, file) for command in COMMANDS)
    assert a == b == c == ""
    assert re.search(
        r"cuLaunchKernel\(.* for mandelbrot \.\.\.\n.*  launch mandelbrot, grid 27, block 64", shown
    )
    assert "1 launch of 1 kernel; the PTX of 1 module saved\n\nNo call returned an error." in summary
    assert re.search(r"2 +6,916 +copy", summary)  # 1,728 pixels and their sum, of four bytes each
    calls = [
        each["name"] for each in map(json.loads, file.read_text().splitlines()) if each["kind"] == "call"
    ]
    assert [event["name"] for event in json.loads(exported)["traceEvents"] if event["ph"] == "X"] == calls


CRASHING_PROGRAM = """
import ctypes, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
cuda.cuDeviceGet(ctypes.byref(ctypes.c_int()), 99)
cuda.cuDeviceGetCount(ctypes.c_void_p(8))
"""


def test_a_real_failure_and_a_real_crash(trace, tmp_path):
    assert record(tmp_path / "t", "cpu", sys.executable, "-c", CRASHING_PROGRAM) == -signal.SIGSEGV
    summary = trace("summary", tmp_path / "t")[1]
    assert "or the trace ended\n  cuDeviceGetCount(" in summary
    assert "First failure\n  cuDeviceGet(ordinal=99) = CUDA_ERROR_INVALID_DEVICE" in summary


def test_show_nests_calls_and_keeps_the_order_of_the_trace(write, trace):
    assert trace("show", write(STORY))[1].splitlines() == [
        "Process 1, on device cpu: ./app 'a b'",
        "   0.000010  1  allocate(size=64) = OK -> pointer=0x10  [2.0 us]",
        "   0.000020  1  query() = NOT_READY  [1.0 us]",
        "   0.000030  1  multiply(alpha=0.5) ...",
        "   0.000040  1    enqueue() ...",
        "             1      launch scale<float, 4>, grid 2x1x3, block 32",
        "   0.000070  1    ... enqueue = OK  [30.0 us]",
        "   0.000080  1    allocate(size=-1) = OUT_OF_MEMORY  [5.0 us]",
        "             1      too much",
        "             1      ask for less",
        "   0.000130  1  ... multiply = ALLOC_FAILED  [100.0 us]",
        "   0.000200  1/2  wait() ...",
        "   0.000210  1/2    synchronize(stream=null) ...",
        "   0.000200  1/2  wait() never returned",
        "   0.000210  1/2    synchronize(stream=null) never returned",
    ]


def test_show_can_keep_to_failures(write, trace):
    output = trace("show", "--failures", write(STORY))[1]
    assert "multiply(alpha=0.5) = ALLOC_FAILED" in output and "wait() never returned" in output
    assert "query" not in output and "size=64" not in output


def test_summary_names_the_crash_and_the_innermost_failure(write, trace):
    assert trace("summary", write(STORY))[1].splitlines() == [
        "Process 1, on device cpu: ./app 'a b'",
        "7 calls (3 inside other calls) on 2 threads, in 210.0 us",
        "1 launch of 1 kernel; the PTX of 0 modules saved",
        "",
        "Under way when the process or the trace ended",
        "  synchronize(stream=null)",
        "    inside wait()",
        "    called at 0.000210 s, in process 1, thread 2",
        "    the last launch until then: scale<float, 4>, grid 2x1x3, block 32",
        "",
        "First failure",
        "  allocate(size=-1) = OUT_OF_MEMORY",
        "    too much",
        "    ask for less",
        "    inside multiply(alpha=0.5)",
        "    called at 0.000080 s, in process 1, thread 1",
        "    the last launch until then: scale<float, 4>, grid 2x1x3, block 32",
        "",
        "Failures  Function  Status         First cause",
        "       1  allocate  OUT_OF_MEMORY  too much",
        "       1  multiply  ALLOC_FAILED",
        "",
        "Calls  Failed     Total      Own   Longest  Library       Function",
        "    1       1  100.0 us  65.0 us  100.0 us  libcuda.so.1  multiply",
        "    1       0   30.0 us  30.0 us   30.0 us  libcuda.so.1  enqueue",
        "    2       1    7.0 us   7.0 us    5.0 us  libcuda.so.1  allocate",
        "    1       0    1.0 us   1.0 us    1.0 us  libcuda.so.1  query",
        "    1       0    0.0 us   0.0 us    0.0 us  libcuda.so.1  wait",
        "    1       0    0.0 us   0.0 us    0.0 us  libcuda.so.1  synchronize",
        "",
        "Launches  First grid  First block  Kernel",
        "       1       2x1x3           32  scale<float, 4>",
    ]


def test_not_ready_and_plain_results_are_no_failures(write, trace):
    version = {"kind": "return", "pid": 1, "id": 9, "time": 2 * 10**9, "result": 13000}
    file = write([*STORY[:5], call(9, 30, "version"), version])
    assert "No call returned an error." in trace("summary", file)[1]
    assert "version() = 13000" in trace("show", file)[1]
    file = write([start(), call(1, 1, "init"), done(1, 2, 802, "CUDA_ERROR_SYSTEM_NOT_READY")])
    assert "First failure" in trace("summary", file)[1]


def test_a_call_of_unknown_status_does_not_pass_for_a_success(write, trace):
    void, unknown = call(1, 1, "register"), call(2, 3, "novel") | {"declared": False}
    file = write([start(), void, done(1, 2, None, None), unknown, done(2, 4, None, None)])
    assert "Not known to have succeeded: 1 call of" in trace("summary", file)[1]


def test_work_is_counted_when_it_runs_and_not_when_it_is_captured(write, trace):
    copy = {"kind": "work", "pid": 1, "call": 1, "operation": "copy", "extent": [10, 3, 2]}
    capture = [launch(1) | {"captured": True}, copy | {"captured": True}]
    replay = [launch(1) | {"graph": 1}, launch(1) | {"conditional": True}, copy]
    file = write([start(), call(1, 1, "f") | {"declared": False}, *capture, *replay, done(1, 2)])
    summary, shown = trace("summary", file)[1], trace("show", file)[1]
    assert "2 launches of 1 kernel" in summary and "    1     60  copy" in summary
    assert "Not counted: 1 launch captured" in summary and "Counted once each: 1 launch" in summary
    assert "f(?)" in shown and "capture a launch of scale" in shown and "(under a condition)" in shown
    events = json.loads(trace("export", file)[1])["traceEvents"]
    assert [event["cat"] for event in events[1:-1]] == ["capture", "work", "launch", "launch", "work"]
    assert [event["ts"] - events[-1]["ts"] for event in events[1:-1]] == pytest.approx(
        [0.01, 0.02, 0.03, 0.04, 0.05]
    )


def test_each_process_has_its_own_ids_even_under_a_pid_seen_before(write, trace):
    two = [start(), start(2), call(1, 1, "a"), call(1, 2, "b", pid=2), done(1, 5, pid=2)]
    output = trace("show", write([*two, start(), call(1, 6, "c"), done(1, 7)]))[1]
    assert "a() never returned" in output and "b() = OK  [3.0 us]" in output and "c() = OK  [1.0" in output


def test_export_has_slices_in_microseconds_and_marks(write, trace, tmp_path):
    assert trace("export", write(STORY), "-o", tmp_path / "out.json") == (0, "", "")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert [(e["ph"], e["name"], e["tid"], round(e["ts"] - 10**6, 3), e.get("dur")) for e in events[1:]] == [
        ("X", "allocate", 1, 10, 2),
        ("X", "query", 1, 20, 1),
        ("i", "scale<float, 4>", 1, 40.01, None),
        ("X", "enqueue", 1, 40, 30),
        ("X", "allocate", 1, 80, 5),
        ("i", "allocate: OUT_OF_MEMORY", 1, 80, None),
        ("X", "multiply", 1, 30, 100),
        ("i", "multiply: ALLOC_FAILED", 1, 30, None),
        ("B", "wait", 2, 200, None),
        ("B", "synchronize", 2, 210, None),
    ]
    assert events[0]["args"] == {"name": "./app 'a b'"}
    assert events[1]["args"] == {"arguments": {"size": 64}, "status": "OK", "outputs": {"pointer": "0x10"}}


def test_export_is_strict_json(write, trace):
    file = write([start(), call(1, 1, "scale", alpha=float("nan"), beta=float("-inf"))])
    events = json.loads(trace("export", file)[1], parse_constant=pytest.fail)["traceEvents"]
    assert events[1]["args"]["arguments"] == {"alpha": "NaN", "beta": "-Infinity"}


def test_export_overwrites_nothing_by_mistake(write, trace, tmp_path):
    file, other = write(STORY), tmp_path / "other"
    before = file.read_bytes()
    other.write_text("precious")
    (tmp_path / "link").symlink_to(file)
    assert trace("export", file, "-o", tmp_path / "link")[0] == 2
    assert trace("export", other, "-o", file)[0] == 1  # the two names, swapped
    assert file.read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "the trace is empty"),
        ([b"\x7fELF\xff\0\n"], "not a trace"),
        ([b"[" * 100_000], "not a trace"),
        ([{"traceEvents": []}], "not a trace"),
        ([start(format="another")], "not a trace"),
        (STORY[1:], "not a trace"),
        ([json.dumps(start()).encode()[:-9]], "first line is damaged or cut short"),
        ([{"kind": "start", "format": "zluda-py-trace", "version": 2}], "version 2, and we read 1; upgrade"),
    ],
)
def test_what_is_no_trace_is_refused(write, trace, command, records, message):
    file = write(records)
    status, output, messages = trace(command, file)
    assert (status, output) == (1, "")
    assert messages.startswith(f"zluda-py: {file}: ") and message in messages


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_file_and_a_folder_are_refused(trace, tmp_path, command):
    assert trace(command, tmp_path / "no") == (1, "", f"zluda-py: {tmp_path}/no: No such file or directory\n")
    assert trace(command, tmp_path) == (1, "", f"zluda-py: {tmp_path}: Is a directory\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_damage_is_reported_and_novelty_ignored(write, trace, command):
    whole = trace(command, write(STORY))[1]
    novel = [each | {"colour": 1} for each in STORY] + [{"kind": "weather", "pid": 1}, b"\n"]
    assert trace(command, write(novel)) == (0, whole, "")
    status, output, messages = trace(command, write([*STORY, b'{"kind": "return", "pi']))
    assert (status, output) == (0, whole) and "the last line is cut short" in messages
    damage = [b"\0\0\xff\n", [1], call(9, 1, "f") | {"id": []}, done(1, 10**400), launch(1) | {"grid": [1]}]
    status, output, messages = trace(command, write([*STORY[:3], *damage, *STORY[3:]]))
    assert (status, output) == (0, whole) and "5 damaged lines are left out; the first is line 4" in messages


@pytest.mark.parametrize("command", COMMANDS)
def test_control_characters_never_reach_the_terminal(write, trace, command):
    odd = "\x1b]0;x\x07\x9b\udc80[red]"
    records = [start(command=[odd]), call(1, 1, odd, path=odd), launch(1, "_Z" + odd), done(1, 2, 1, odd)]
    output = trace(command, write(records))[1]
    assert "[red]" in output and output.replace("\n", "").isprintable()


@pytest.mark.parametrize(("environment", "is_red"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_refused(write, environment, is_red):
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"} | environment
    subprocess.run([*ZLUDA_PY, "trace", "show", write(STORY)], stdout=theirs, env=environment, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        output = b""
        while b"null) never returned" not in output:
            output += screen.read(4096)
    assert (b"\x1b[31m" in output, b"\x1b" in output) == (is_red, is_red)


def long_story(calls):
    yield start()
    for id in range(calls):
        yield from (call(id, id, "enqueue"), launch(id), done(id, id + 1, 1, "INVALID_VALUE"))


@pytest.mark.parametrize("command", ["show", "export"])
def test_a_closed_pipe_ends_it_quietly(write, command):
    words = [*ZLUDA_PY, "trace", command, write(long_story(3000))]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_output_is_an_error(write, monkeypatch, capfd, command):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="1"):
        patch.setattr(sys, "stdout", None)
        main(["trace", command, str(write(STORY))])
    assert capfd.readouterr().err == "zluda-py: standard output is closed\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_memory_does_not_grow_with_the_trace(write, monkeypatch, command):
    def peak(calls):
        arguments = ["trace", command, str(write(long_story(calls)))]
        tracemalloc.start()
        try:
            main(arguments, standalone_mode=False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with open(os.devnull, "w") as nowhere, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", nowhere)
        main(["trace", command, str(write(STORY))], standalone_mode=False)  # does the imports
        assert peak(2000) < peak(200) + 50_000
