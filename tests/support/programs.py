"""Runs programs as a user would."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from zluda_py import config

# Linked by soname and with no RPATH, so the program takes whichever driver it finds when it runs.
DRIVER = config.NATIVE_LIBRARIES / "libcuda.so.1"
CUDA_11_ROOT = Path(sys.prefix) / "cuda11" / "nvidia" / "cuda_runtime"
CUDA_12_ROOT = Path(sysconfig.get_path("platlib")) / "nvidia" / "cuda_runtime"


def run(device, *command, **environment):
    """`zluda-py run`, with its output captured."""
    return subprocess.run(
        [sys.executable, "-m", "zluda_py", "run", "--device", device, "--", *command],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )


def succeed(device, *command, **environment):
    """Returns what the program printed. We must have had nothing to say."""
    process = run(device, *command, **environment)
    assert (process.returncode, process.stderr) == (0, ""), process.stdout + process.stderr
    return process.stdout
