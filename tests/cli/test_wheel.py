import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.toolchain import run_tool

REPOSITORY = Path(__file__).parents[2]


def test_an_installed_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    run_tool(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, REPOSITORY)
    [wheel] = tmp_path.glob("zluda_py-*-py3-none-linux_*.whl")

    prefix = tmp_path / "environment"
    venv.create(prefix, symlinks=True)
    run_tool(*pip, "--python", prefix / "bin" / "python", "install", "--no-deps", "--no-index", wheel)
    # The dependencies are borrowed. That leaves out the checkout, which only a .pth file there names.
    [packages] = prefix.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("platlib"))

    def zluda_py(*arguments):
        environment = os.environ | {"ZLUDA_PY_CACHE_DIR": str(tmp_path / "cache")}
        command = [prefix / "bin" / "zluda-py", *arguments, "--device", "cpu"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=300)

    assert f"LD_LIBRARY_PATH={packages}/zluda_py/lib" in zluda_py("env")
    assert "Passed on " in zluda_py("demo")
