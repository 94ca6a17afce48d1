"""Messages for the user. They go straight to descriptor 2, because `sys.stderr` may be the host's or gone."""

import contextlib
import os

_already_said: set[str] = set()


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, f"zluda-py: {message}\n".encode(errors="replace"))


def say_once(message: str) -> None:
    if message not in _already_said:
        _already_said.add(message)
        say(message)
