"""Checks that ROCm is found, that its libraries load, and that it knows the machine's GPUs."""

import contextlib
from collections.abc import Iterator

from zluda_py.amdgpu_backend import rocm
from zluda_py.amdgpu_backend.targets import PROCESSORS
from zluda_py.cli.diagnosis import children, kernel_driver
from zluda_py.cli.diagnosis.findings import Finding


def examine(default_device: str, patience: int) -> Iterator[Finding]:
    for folder, cause in rocm.passed_over():
        fix = f"Complete or upgrade it, or set ROCM_PATH to a ROCm {rocm.OLDEST_HIP} or later."
        yield Finding("warning", "ROCm", f"{folder} is passed over: {cause}", fix)
    found = rocm.find()
    if not found:
        fix = "Run `zluda-py setup`, or set ROCM_PATH to an installation."
        if default_device == "cpu":
            yield Finding("note", "ROCm", "not found; only AMD GPUs, the simulator and `compile` need it")
        else:
            yield Finding("problem", "ROCm", f"no ROCm {rocm.OLDEST_HIP} or later was found", fix)
        return

    environment = children.environment_for("hip")
    version, outcome = children.ask("hip", environment, patience)
    if version:
        yield Finding("ok", "HIP", f"{version}, {found.hip}")
    else:
        text = f"loading {found.hip} {outcome.ending}"
        yield Finding("problem", "HIP", text, _replace(found), outcome.last_words)

    del environment["LD_PRELOAD"]  # as for the compiler's process
    comgr, outcome = children.ask("comgr", environment, patience)
    if not comgr:
        text = f"loading {found.comgr} {outcome.ending}"
        yield Finding("problem", "comgr", text, _replace(found), outcome.last_words)
        return
    release = "{}.{}".format(*comgr["version"])
    yield Finding("ok", "comgr", f"{release}, with the ABI of version {comgr['abi']}, {found.comgr}")
    processors = kernel_driver.processors() if default_device == "hip" else []
    unknown = [name for name in processors if name not in comgr["knows"]]
    for name in unknown:
        fix = f"Install ROCm {PROCESSORS[name].first_rocm} or later, and name it in ROCM_PATH."
        text = f"{release} cannot compile for {name}"
        yield Finding("problem" if unknown == processors else "warning", "comgr", text, fix)


def _replace(found: rocm.Rocm) -> str:
    with contextlib.suppress(RuntimeError):  # this user has no home folder
        if found.folder.parent == rocm.private_prefix():
            return f"Delete {found.folder.parent}, and run `zluda-py setup` again."
    return "Install this ROCm again, with the libraries that it needs, or set ROCM_PATH to another."
