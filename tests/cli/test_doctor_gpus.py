"""`zluda-py doctor` on folders that stand for /dev and /sys."""

import contextlib
import ctypes
import grp
import os
import pwd
from pathlib import Path
from types import SimpleNamespace

import pytest

from zluda_py.amdgpu_backend import device
from zluda_py.cli import diagnosis
from zluda_py.cli.diagnosis import kernel_driver, rocm_checks


class Machine:
    def __init__(self, root):
        self.root = root
        self.kfd = root / "kfd"
        for folder in ("pci", "nodes/0", "dri"):
            (root / folder).mkdir(parents=True)
        (root / "nodes/0/properties").write_text("cpu_cores_count 8\nsimd_count 0\n")

    def add_card(self, driver, vendor="0x1002", kind="0x030000"):
        card = self.root / f"pci/0000:0{len(os.listdir(self.root / 'pci'))}:00.0"
        card.mkdir()
        (card / "vendor").write_text(vendor + "\n")
        (card / "class").write_text(kind + "\n")
        if driver:
            (card / "driver").symlink_to(f"../../bus/pci/drivers/{driver}")

    def add_gpu(self, version):
        """Gives its render node."""
        number = len(os.listdir(self.root / "nodes"))
        (self.root / f"nodes/{number}").mkdir()
        (self.root / f"nodes/{number}/properties").write_text(
            f"simd_count 96\ngfx_target_version {version}\ndrm_render_minor {127 + number}\n"
        )
        self.kfd.touch()
        (node := self.root / f"dri/renderD{127 + number}").touch()
        return node


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "KERNEL_DRIVER", tmp_path / "kfd")
    monkeypatch.setattr(device, "TOPOLOGY", tmp_path / "nodes")
    monkeypatch.setattr(kernel_driver, "PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(kernel_driver, "RENDER_NODES", tmp_path / "dri")
    monkeypatch.delenv(kernel_driver.OVERRIDE, raising=False)
    return Machine(tmp_path)


@contextlib.contextmanager
def without_privileges():
    """Root opens any file, unless its thread lays its effective capabilities aside."""
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    assert libc.capset(header, (ctypes.c_uint32 * 6)(0, *sets[1:])) == 0
    try:
        yield
    finally:
        libc.capset(header, sets)


def complaints():
    with without_privileges():
        return [f"{f.level}: {f.text}. {f.fix}" for f in kernel_driver.examine() if f.level != "ok"]


def test_other_cards_are_no_problem(machine):
    machine.add_card("i915", vendor="0x8086")
    machine.add_card("snd_hda_intel", kind="0x040300")
    (complaint,) = complaints()
    assert complaint.startswith("note: this machine has no AMD GPU")


@pytest.mark.parametrize(
    ("driver", "kind", "has_kfd", "words"),
    [
        (None, "0x030000", False, "bound to no driver"),
        ("vfio-pci", "0x038000", False, "bound to vfio-pci"),
        ("amdgpu", "0x120000", False, "/kfd. In a container"),
        ("amdgpu", "0x030000", True, "lists none for this process"),
    ],
)
def test_a_card_that_rocm_cannot_reach(machine, driver, kind, has_kfd, words):
    machine.add_card(driver, kind=kind)
    if has_kfd:
        machine.kfd.touch()
    (complaint,) = complaints()
    assert complaint.startswith("problem") and "0000:00:00.0" in complaint and words in complaint


def test_a_sound_gpu(machine):
    node = machine.add_gpu(90010)
    texts = [f"{machine.kfd} opens", f"gfx90a: {node} opens"]
    assert [(f.level, f.text) for f in kernel_driver.examine()] == [("ok", text) for text in texts]


def test_files_that_may_not_be_opened(machine):
    node = machine.add_gpu(110000)
    node.chmod(0o400)
    machine.kfd.chmod(0o400)
    of_kfd, of_node = complaints()
    assert of_kfd.startswith(f"problem: {machine.kfd} does not open: Permission denied")
    assert of_node.startswith(f"problem: gfx1100: {node} does not open: Permission denied")
    assert 'KERNEL=="renderD128", GROUP="render"' in of_node


@pytest.mark.parametrize(
    ("members", "session_groups", "fix"),
    [
        ([], [], "`sudo usermod -aG render ada`"),
        (["ada"], [], "Log in again"),
        (["ada"], [4242], "getfacl"),
        (None, [], "`--group-add 4242`"),
    ],
)
def test_the_fix_depends_on_the_group(machine, monkeypatch, members, session_groups, fix):
    machine.add_gpu(110000)
    machine.kfd.chmod(0o060)
    groups = {} if members is None else {4242: SimpleNamespace(gr_name="render", gr_mem=members)}
    real_stat = Path.stat

    def stat(path, **options):
        fields = list(real_stat(path, **options))
        fields[5] = 4242
        return os.stat_result(fields)

    monkeypatch.setattr(Path, "stat", stat)
    monkeypatch.setattr(grp, "getgrgid", groups.__getitem__)
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: SimpleNamespace(pw_name="ada"))
    monkeypatch.setattr(os, "getgroups", lambda: session_groups)
    (complaint,) = complaints()
    assert fix in complaint


def test_a_missing_render_node_is_a_problem_only_if_no_card_is_left(machine):
    first, second = machine.add_gpu(110000), machine.add_gpu(120001)
    second.unlink()
    (complaint,) = complaints()
    assert complaint.startswith("warning: gfx1201") and "--device /dev/dri" in complaint
    first.unlink()
    assert [complaint[:7] for complaint in complaints()] == 2 * ["problem"]


def test_an_unknown_gpu_is_a_problem_only_if_it_is_alone(machine, monkeypatch):
    machine.add_gpu(90012)
    assert complaints()[0].startswith("problem: gfx90c is left out")
    machine.add_gpu(100300)
    (complaint,) = complaints()
    assert complaint.startswith("note: gfx90c is left out")
    monkeypatch.setenv(kernel_driver.OVERRIDE, "10.3.0")
    (complaint,) = complaints()
    assert complaint.startswith("warning: HSA_OVERRIDE_GFX_VERSION=10.3.0")


def test_a_gpu_that_comgr_does_not_know(machine, monkeypatch):
    future = kernel_driver.PROCESSORS["gfx1201"]._replace(first_rocm="99.0")
    monkeypatch.setitem(kernel_driver.PROCESSORS, "gfx9900", future)
    machine.add_gpu(990000)
    *_, finding = rocm_checks.examine("hip", 120)
    assert finding.level == "problem" and "cannot compile for gfx9900" in finding.text
    assert "ROCm 99.0 or later" in finding.fix


def test_a_gpu_that_is_hidden_from_hip(machine, monkeypatch):
    machine.add_gpu(110000)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    (problem,) = [finding for finding in diagnosis.examine("hip", 120) if finding.level == "problem"]
    assert "no device was found" in problem.output[-2]
    assert problem.fix.startswith("Correct HIP_VISIBLE_DEVICES")
