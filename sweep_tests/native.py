"""Compiles the oracle's C for this machine."""

import ctypes
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from sweep_tests.formats import Column

SOURCES = Path(__file__).with_name("oracle")

_FLAGS = ["-O3", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
if platform.machine() == "x86_64":
    _FLAGS.append("-mprefer-vector-width=512")


def build(source: str, *flags: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/oracle.so"
        command = [os.environ.get("CC", "cc"), *_FLAGS, *flags, f"-I{SOURCES}", "-shared", "-fPIC"]
        # The compiler has no use for a preloaded driver.
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        subprocess.run(
            [*command, "-xc", "-", "-lm", "-o", library], input=source.encode(), env=environment, check=True
        )
        return ctypes.CDLL(library)


def address(array: Column) -> ctypes.c_void_p:
    assert array.flags.c_contiguous
    return array.ctypes.data_as(ctypes.c_void_p)
