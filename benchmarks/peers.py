"""OpenCL runtimes for the CPU. Each is installed from conda-forge, with a Python of its own, on first use."""

import asyncio
from pathlib import Path
from typing import NamedTuple

import rattler

TOOLS = Path(__file__).parent.parent / ".tools"


class Peer(NamedTuple):
    title: str
    package: str


PEERS = {"intel": Peer("Intel's runtime", "intel-opencl-rt"), "pocl": Peer("PoCL", "pocl-cpu")}


def python_of(peer):
    prefix = TOOLS / peer
    complete = prefix / "complete"
    if not complete.exists():
        print(f"Installing {PEERS[peer].package} into {prefix}")
        asyncio.run(_install([PEERS[peer].package, "pyopencl", "numpy", "python 3.12.*"], prefix))
        complete.touch()
    return prefix / "bin" / "python"


def version_of(peer):
    (record,) = (TOOLS / peer / "conda-meta").glob(f"{PEERS[peer].package}-[0-9]*.json")
    return record.name.rsplit("-", 2)[1]


async def _install(packages, prefix):
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=TOOLS / "cache" / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=TOOLS / "cache" / "packages", show_progress=False)
