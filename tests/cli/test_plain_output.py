"""Every command writes plain text where there is no terminal, and no colour under NO_COLOR."""

import contextlib
import os
import pty
import re
import subprocess
import sys

import pytest

from zluda_py.cli.commands import COMMAND_MODULES
from zluda_py.cli.launch import DEMO_PROGRAM, DEMO_PTX

USES = [
    "--help",
    "run --device cpu --verify cpu --trace {new_trace} -- {demo} {ptx}",
    "trace show {trace}",
    "trace summary {trace}",
    "trace export {trace}",
    "check {ptx}",
    "precompile --device cpu {ptx}",
    "cache info",
    "cache clear",
    "demo --device cpu",
    "env",
    "compile {ptx} --arch gfx1100 --emit asm",
    "setup",
    "doctor --device cpu",
]
COLOUR_PARAMETERS = {*range(30, 39), *range(40, 49), *range(90, 98), *range(100, 108)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    trace = folder / "trace.jsonl"
    # The trace is of a run that fails, because failures have a colour.
    command = ["run", "--device", "cpu", "--trace", trace, "--", DEMO_PROGRAM, folder / "absent.ptx"]
    assert subprocess.run([sys.executable, "-m", "zluda_py", *command], capture_output=True).returncode == 1
    return {"demo": DEMO_PROGRAM, "ptx": DEMO_PTX, "trace": trace, "new_trace": folder / "new.jsonl"}


def start(use, files, cache, stream, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment |= {"TERM": "xterm-256color", "ZLUDA_PY_CACHE_DIR": str(cache), **settings}
    command = [sys.executable, "-m", "zluda_py", *(word.format(**files) for word in use.split())]
    return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream)


def on_terminal(use, files, cache, **settings):
    ours, theirs = pty.openpty()
    output = b""
    with start(use, files, cache, theirs, **settings) as process, open(ours, "rb", 0) as terminal:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux's way to say that the other side has closed
            while chunk := terminal.read(1 << 16):
                output += chunk
    assert process.returncode == 0 and output.strip(), output
    return output


def has_colour(output):
    styles = b";".join(re.findall(rb"\x1b\[([0-9;:]*)m", output))
    return any(int(parameter) in COLOUR_PARAMETERS for parameter in re.findall(rb"\d+", styles))


def test_no_command_is_left_out():
    assert {use.split()[0] for use in USES} >= set(COMMAND_MODULES)


@pytest.mark.parametrize("use", USES)
def test_output_is_plain_off_a_terminal_and_has_no_colour_under_no_color(use, files, tmp_path):
    process = start(use, files, tmp_path, subprocess.PIPE, FORCE_COLOR="1")
    output = b"".join(process.communicate(timeout=240))
    assert process.returncode == 0 and output.strip(), output
    assert not re.search(rb"[\x00-\x08\x0b-\x1f\x7f]", output)
    assert not has_colour(on_terminal(use, files, tmp_path, NO_COLOR="1"))


@pytest.mark.parametrize("use", ["doctor --device cpu", "trace show {trace}"])
def test_a_terminal_otherwise_gets_colour(use, files, tmp_path):
    assert has_colour(on_terminal(use, files, tmp_path))


def test_a_closed_pipe_ends_a_command_quietly(files, tmp_path):
    with start("doctor --device cpu", files, tmp_path, subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
