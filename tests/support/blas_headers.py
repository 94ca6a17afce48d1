"""cuBLAS's headers, which toolkits may lack. `python -m tests.support.blas_headers` installs them.

They come from conda-forge's package of 100 kB, without its dependencies: NVIDIA's wheel has 400 MB.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

PACKAGE = "libcublas-dev ==13.1.0.3"
FOLDER = Path(sys.prefix) / "cublas"


def blas_include() -> Path:
    """Has cublas_v2.h and cublasLt.h, which need the toolkit's headers too."""
    if not (FOLDER / "cublas_v2.h").exists():
        raise FileNotFoundError(f"cuBLAS's headers are not in {FOLDER}; `make test` installs them")
    return FOLDER


async def _install(scratch):
    import rattler

    gateway = rattler.Gateway(cache_dir=scratch / "index")
    (records,) = await gateway.query(["conda-forge"], ["linux-64"], [PACKAGE], recursive=False)
    await rattler.install(
        records[:1], scratch / "prefix", cache_dir=scratch / "packages", show_progress=False
    )
    (scratch / "prefix" / "targets" / "x86_64-linux" / "include").rename(FOLDER)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.prefix) as scratch:
        asyncio.run(_install(Path(scratch)))
