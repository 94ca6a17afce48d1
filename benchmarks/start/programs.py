"""Builds the programs and the modules that they load."""

import itertools
import re
from pathlib import Path

from benchmarks.amd import build
from tests.support.toolchain import cc, cuda_include, cuda_tool, nvcc, run_tool
from zluda_py import config
from zluda_py.amdgpu_backend import rocm

SOURCES = Path(__file__).parent
LARGE_MODULE_SIZE = 30_000_000
PROCESSOR = "gfx1100"


def build_cuda(folder):
    driver = config.NATIVE_LIBRARIES / "libcuda.so.1"
    cc("-O2", f"-I{cuda_include()}", SOURCES / "driver.c", driver, "-o", folder / "driver")
    nvcc("-arch=sm_86", "-cudart=shared", SOURCES / "runtime.cu", "-o", folder / "runtime")
    nvcc("-arch=sm_86", "-ptx", SOURCES / "kernel.cu", "-o", folder / "small.ptx")
    nvcc("-arch=sm_86", "-ptx", SOURCES.parent / "kernels.cu", "-o", folder / "others.ptx")
    large = folder / "large.ptx"
    large.write_text(_padded((folder / "small.ptx").read_text(), (folder / "others.ptx").read_text()))
    fatbin, image = folder / "large.fatbin", f"--image3=kind=ptx,sm=86,file={large}"
    run_tool(cuda_tool("fatbinary"), f"--create={fatbin}", "--compress-all", image)
    if fatbin.stat().st_size > LARGE_MODULE_SIZE / 2:
        raise SystemExit("fatbinary has not compressed the module")


def build_hip(folder):
    hip = rocm.require().hip
    linking = (hip, f"-Wl,-rpath,{hip.parent}", "-Wl,--allow-shlib-undefined")
    cc("-O2", "-DHIP", f"-I{cuda_include()}", SOURCES / "driver.c", *linking, "-o", folder / "hip")
    options = [f"--offload-arch={PROCESSOR}", "-O3"]
    (folder / "small.hsaco").write_bytes(build._run_hiprtc((SOURCES / "kernel.cu").read_text(), options))


def _padded(module, others):
    """The module, with renamed copies of the other's contents before its own."""
    header, mark, own = module.partition(".address_size 64")
    contents = others.partition(mark)[2]
    names = re.findall(
        r"^(?:\.\w+ )*\.(?:entry|func|global|const|shared)\b.*?([\w$]+)(?:\(|\[|;|$)", contents, re.M
    )
    pieces = re.split(rf"\b({'|'.join(map(re.escape, names))})\b", contents)
    template = "".join(itertools.chain(*zip(pieces, itertools.cycle(["", "_copy\0"]))))
    count = -(-LARGE_MODULE_SIZE // len(template))
    return header + mark + "".join(template.replace("\0", str(copy)) for copy in range(count)) + own
