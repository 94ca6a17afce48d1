import contextlib
import functools
import pickle
import sqlite3
import sys
from pathlib import Path

import pytest

from tests.support.programs import succeed
from tests.support.toolchain import WHEEL_TOOLKIT, cuda_root


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Returns what the training printed, and the PTX that tinygrad made for it."""

    @functools.cache
    def run_training(device, renderer):
        database = tmp_path_factory.mktemp("tinygrad") / "cache.db"
        output = succeed(
            device,
            sys.executable,
            Path(__file__).with_name("train_tinygrad.py"),
            DEV=f"CUDA:{renderer}",
            CACHEDB=str(database),
            CUDA_PATH=str(cuda_root()),
            NVRTC_PATH=str(WHEEL_TOOLKIT / "lib" / "libnvrtc.so.13"),
            LD_LIBRARY_PATH=str(WHEEL_TOOLKIT / "lib"),  # for NVRTC's built-ins
            PARALLEL="0",
        )
        return output, list(compiled_modules(database))

    return run_training


def compiled_modules(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE name LIKE 'compile%'"):
            for (value,) in connection.execute(f"SELECT val FROM '{table}'"):
                yield pickle.loads(value).rstrip(b"\0")


# tinygrad writes PTX itself, or CUDA C for NVRTC, which asks us for a private table and must raise no alarm.
@pytest.mark.parametrize("renderer", ["PTX", "CUDA"])
def test_training_follows_numpy(train, device, renderer):
    assert train(device, renderer)[0] == "trained on CUDA\n"


def test_every_kernel_compiles_for_other_gpus(train, compile_for_other_gpu):
    assert compile_for_other_gpu(train("cpu", "PTX")[1] + train("cpu", "CUDA")[1]) >= 10
