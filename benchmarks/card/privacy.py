"""Keeps the owner's affairs out of a report that is meant to be published."""

import getpass
import os
import platform
import re
from pathlib import Path

from benchmarks.amd.worker import ROOT

# Settings of ROCm, ours, and what compilers need to run.
NEEDED = re.compile(
    r"(ROCM|ROCR|HIP|HSA|AMD|GPU|ZLUDA_PY)_\w+|XDG_(CACHE|DATA)_HOME|(LD_)?LIBRARY_PATH"
    r"|C(_INCLUDE_|PLUS_INCLUDE_)?PATH|NVCC_\w+|CC|CXX|PATH|HOME|TMPDIR|LANG|LC_ALL"
)
# Those that change what the card does.
REPORTED = ("HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK", "HSA_ENABLE_SDMA", "HIP_VISIBLE_DEVICES")


def forget_environment():
    """A failing test may print its environment, so it is given only what it needs."""
    for name in [name for name in os.environ if not NEEDED.fullmatch(name)]:
        del os.environ[name]


def reported_settings():
    return {name: os.environ[name] for name in REPORTED if name in os.environ}


def scrubber():
    """Gives a function that takes this checkout's place, the user and the machine out of a text."""
    private = {str(ROOT): ".", str(Path.home()): "~", platform.node(): "HOST", _user(): "USER"}
    words = sorted((word for word in private if word.strip("/")), key=len, reverse=True)
    pattern = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, words))})(?![^\W_])")
    return lambda text: pattern.sub(lambda found: private[found[0]], text)


def _user():
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user without a name
        return ""
