"""Builds the package's C libraries into zluda_py/lib: as a wheel hook, or by `python hatch_build.py [NAME]`.

Each `zluda_py/*/native/libraries.toml` lists the libraries made from the C files beside it.
"""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = Path(__file__).parent / "zluda_py"
COMMON_FLAGS = ["-std=gnu11", "-O2", "-fPIC", "-shared", "-pthread", "-Wall", "-Wextra"]


def build_library(folder: Path, output: str, sources: list[str], flags: list[str]) -> None:
    library = PACKAGE / "lib" / output
    if library.exists() and all(f.stat().st_mtime < library.stat().st_mtime for f in folder.rglob("*")):
        return
    library.parent.mkdir(parents=True, exist_ok=True)
    # A process that has the old file mapped must not see it change.
    fresh = library.with_name(f".{library.name}.{os.getpid()}")
    compiler = shlex.split(os.environ.get("CC", "cc"))
    command = [*compiler, *COMMON_FLAGS, f"-Wl,-soname,{library.name}", "-o", str(fresh), *sources, *flags]
    subprocess.run(command, cwd=folder, check=True)
    fresh.replace(library)


def build_all(only: str = "") -> None:
    for manifest in sorted(PACKAGE.glob("*/native/libraries.toml")):
        for library in tomllib.loads(manifest.read_text())["library"]:
            if only in library["output"]:
                build_library(
                    manifest.parent, library["output"], library["sources"], library.get("flags", [])
                )


class NativeLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_all()
        build_data["pure_python"] = False
        build_data["infer_tag"] = True


if __name__ == "__main__":
    build_all(*sys.argv[1:])
