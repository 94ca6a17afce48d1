import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """Runs `python -m sweep_tests` through the copy of zluda_py that is in `folder`."""
    settings = {"ZLUDA_PY_CACHE_DIR": str(tmp_path_factory.mktemp("cache")), "PYTHONPATH": str(REPOSITORY)}

    def run(*arguments, device="cpu", folder=REPOSITORY):
        launcher = [sys.executable, "-m", "zluda_py", "run", "--device", device, "--"]
        command = [*launcher, sys.executable, "-m", "sweep_tests", *arguments]
        return subprocess.run(
            command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, timeout=600
        )

    return run
