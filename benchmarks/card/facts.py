"""What a bug report must say of the machine. As a program, it is the worker that asks HIP."""

import platform
import re
import subprocess
from pathlib import Path

from benchmarks.amd.worker import ROOT, Server
from tests.support.toolchain import nvcc
from zluda_py import __version__, config
from zluda_py.amdgpu_backend import comgr, rocm
from zluda_py.amdgpu_backend.device import open_devices

DRIVER_VERSION = Path("/sys/module/amdgpu/version")  # only AMD's own build of the driver has one


def of_host():
    facts = {"zluda-py": f"{__version__}, commit {_commit()}", "Python": platform.python_version()}
    facts["System"] = f"{_distribution()}, Linux {platform.release()}"
    if DRIVER_VERSION.exists():
        facts["amdgpu"] = DRIVER_VERSION.read_text().strip()
    if installed := rocm.find():
        facts["ROCm"] = f"{_rocm_release(installed.folder.parent)}, in {installed.folder}"
    return facts


def of_gpus(_request):
    from rocm.bindings import hip

    from zluda_py.amdgpu_backend.hip_runtime import check

    devices = open_devices(simulated=config.device_choice().startswith("sim"))
    if not devices:
        raise RuntimeError("HIP finds no GPU")
    version = check(hip.hipRuntimeGetVersion())
    return {
        **{f"GPU {number}": _describe(device) for number, device in enumerate(devices)},
        "HIP": f"{version // 10**7}.{version // 10**5 % 100}.{version % 10**5}",
        "comgr": "{}.{}".format(*comgr.load().version),
        "nvcc": re.search(r"V([\d.]+)", nvcc("--version"))[1],
    }


def _describe(device):
    info = device.info
    size = f"{info.multiprocessors} multiprocessors, {info.total_memory / 2**30:.1f} GiB"
    return f"{info.name}, {device.general_target.processor}, {size}"


def _commit():
    command = ["git", "-C", ROOT, "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty=, edited"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _distribution():
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return "an unknown distribution"


def _rocm_release(prefix):
    """AMD's packages record it, and so does conda."""
    if (recorded := prefix / ".info" / "version").exists():
        return recorded.read_text().strip()
    packages = prefix.glob("conda-meta/hip-runtime-amd-*.json")
    return next((package.name.split("-")[3] for package in packages), "an unknown release")


if __name__ == "__main__":
    Server().serve(of_gpus)
