"""Checks the AMD cards, the kernel's driver for them, and the device files that ROCm opens."""

import errno
import grp
import os
import pwd
import stat
from collections.abc import Iterator
from pathlib import Path

from zluda_py.amdgpu_backend import device
from zluda_py.amdgpu_backend.targets import PROCESSORS
from zluda_py.cli.diagnosis.findings import Finding, Level

PCI_DEVICES = Path("/sys/bus/pci/devices")
RENDER_NODES = Path("/dev/dri")
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"

_AMD = "0x1002"
_GPU_CLASSES = ("0x03", "0x12")  # display controllers, and processing accelerators such as the MI300
_PASS_DEVICES = "In a container, start it with `--device /dev/kfd --device /dev/dri`."
_READ_LOG = "`sudo dmesg | grep -i -e amdgpu -e kfd` says why"


def examine() -> Iterator[Finding]:
    gpus = device.listed_gpus()
    if not gpus:
        yield _why_none()
        return
    yield _access(device.KERNEL_DRIVER, "problem")
    if override := os.environ.get(OVERRIDE):
        text = f"{OVERRIDE}={override} makes kernels compile for that processor, whatever the GPU is"
        yield Finding("warning", "GPU", text, "Unset it, unless ROCm or zluda-py does not know your GPU.")
    known = [gpu for gpu in gpus if override or _name(gpu) in PROCESSORS]
    nodes = [_access(RENDER_NODES / f"renderD{gpu.get('drm_render_minor')}", "warning") for gpu in known]
    # One card that cannot be used does not keep programs from the others.
    level: Level = "warning" if any(node.level == "ok" for node in nodes) else "problem"
    for gpu, node in zip(known, nodes, strict=True):
        yield node._replace(level="ok" if node.level == "ok" else level, text=f"{_name(gpu)}: {node.text}")
    for gpu in gpus:
        if gpu not in known:
            text = f"{_name(gpu)} is left out: zluda-py supports RDNA 1 to 4 and CDNA 1 to 4"
            yield Finding("note" if known else "problem", "GPU", text, "" if known else "Use `--device cpu`.")


def processors() -> list[str]:
    """Those of the machine's GPUs that kernels would be compiled for."""
    names = [] if os.environ.get(OVERRIDE) else map(_name, device.listed_gpus())
    return [name for name in dict.fromkeys(names) if name in PROCESSORS]


def _name(gpu: dict[str, int]) -> str:
    version = gpu.get("gfx_target_version")  # old kernels do not give it
    return device.processor_name(version) if version else "a GPU that the kernel does not name"


def _why_none() -> Finding:
    drivers = _drivers_of_cards()
    if not drivers:
        return Finding("note", "GPU", "this machine has no AMD GPU; programs run on the CPU by default")
    cards = ", ".join(drivers)
    if "amdgpu" not in drivers.values():
        holders = ", ".join(sorted({name or "no driver" for name in drivers.values()}))
        text = f"the AMD GPU at {cards} is bound to {holders}, and ROCm needs amdgpu"
        fix = f"Free it of any other driver, and run `sudo modprobe amdgpu`. If that fails, {_READ_LOG}."
    elif not device.KERNEL_DRIVER.exists():
        text = f"there is an AMD GPU at {cards}, but no {device.KERNEL_DRIVER}"
        fix = f"{_PASS_DEVICES} Otherwise {_READ_LOG}."
    else:
        text = f"there is an AMD GPU at {cards}, but {device.TOPOLOGY} lists none for this process"
        fix = f"{_PASS_DEVICES} Under a job scheduler, ask for a GPU. Otherwise {_READ_LOG}."
    return Finding("problem", "GPU", text, f"{fix} To do without the GPU, use `--device cpu`.")


def _drivers_of_cards() -> dict[str, str | None]:
    """By PCI address."""
    drivers = {}
    for card in sorted(PCI_DEVICES.glob("*")):
        try:
            vendor, kind = ((card / name).read_text().strip() for name in ("vendor", "class"))
        except OSError:
            continue
        if vendor == _AMD and kind.startswith(_GPU_CLASSES):
            link = card / "driver"
            drivers[card.name] = link.readlink().name if link.is_symlink() else None
    return drivers


def _access(path: Path, level: Level) -> Finding:
    """Opens the file, because its mode says nothing of access lists and control groups."""
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        if error.errno == errno.EACCES:
            fix = _how_to_get_permission(path)
        elif error.errno in (errno.ENOENT, errno.EPERM):
            fix = f"{_PASS_DEVICES} Under a job scheduler, ask for the GPU."
        else:
            fix = f"The kernel's driver refuses; {_READ_LOG}."
        return Finding(level, "GPU", f"{path} does not open: {error.strerror}", fix)
    return Finding("ok", "GPU", f"{path} opens")


def _how_to_get_permission(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return f"Run `sudo chmod a+rx {path.parent}`."
    if not status.st_gid or ~status.st_mode & (stat.S_IRGRP | stat.S_IWGRP):
        rule = f'KERNEL=="{path.name}", GROUP="render", MODE="0660"'
        return f"Put the rule `{rule}` in /etc/udev/rules.d/70-amdgpu.rules, join `render`, and restart."
    if status.st_gid in (os.getegid(), *os.getgroups()):
        return f"You are in its group, so look at `getfacl {path}`, and at SELinux's or AppArmor's log."
    try:
        group, user = grp.getgrgid(status.st_gid), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return f"Join group {status.st_gid}. In a container, start it with `--group-add {status.st_gid}`."
    if user in group.gr_mem:
        return f"Log in again: you joined `{group.gr_name}` after this session began."
    return f"Run `sudo usermod -aG {group.gr_name} {user}`, and log in again."
