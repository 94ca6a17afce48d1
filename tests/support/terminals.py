"""Runs a command with a pseudo-terminal for its stderr."""

import contextlib
import os
import pty
import signal
import subprocess


def start_on_terminal(command, **environment):
    """The process, whose stdout is a pipe, and the descriptor from which to read its terminal."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        command,
        env=os.environ | {"TERM": "xterm"} | environment,
        stdout=subprocess.PIPE,
        stderr=theirs,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    os.close(theirs)
    return process, ours


def read_terminal(terminal, until=None):
    """Up to some text, or else to the end, when it closes the terminal."""
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal ends
        while not (until and until.encode() in shown) and (piece := os.read(terminal, 4096)):
            shown += piece
    if not until:
        os.close(terminal)
    return shown.decode(errors="replace")
