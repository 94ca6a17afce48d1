"""These recordings are made in temporary files, from our own driver or from the oracle."""

from types import SimpleNamespace

import pytest

from sweep_tests import oracle, recording, sampled
from sweep_tests.formats import FORMATS
from sweep_tests.forms import Form
from sweep_tests.recording import Recording, RecordingError

ONLY = ("--only", r"^(div\.u32|rcp\.approx\.f32|addc\.cc\.u64) ")
OTHER_DRIVER = SimpleNamespace(device_name="a stand-in", version=13000, is_ours=False)
DIVIDE = Form("div.u32", "d, a, b")
SOURCES = sampled.sources_for(DIVIDE, sampled.QUICK)


def test_our_own_answers_are_refused_unless_asked_for(sweep, tmp_path):
    path = tmp_path / "ours.zip"
    refused = sweep("record", path, *ONLY)
    assert refused.returncode == 1 and "this driver is zluda-py" in refused.stderr and not path.exists()
    assert "recorded 3 forms" in sweep("record", path, "--allow-ours", *ONLY).stdout
    refused = sweep("compare", path, *ONLY)
    assert refused.returncode == 1 and "made by zluda-py" in refused.stderr
    compared = sweep("compare", path, "--allow-ours", *ONLY)
    assert compared.returncode == 0 and "; 0 forms that it lacks" in compared.stdout


def test_a_recording_overrules_the_manual(sweep, tmp_path):
    (answers,) = oracle.expect(DIVIDE, SOURCES)
    answers[(SOURCES[0] == 32) & (SOURCES[1] == 2)] = 17
    recording.write(tmp_path / "r.zip", OTHER_DRIVER, [(DIVIDE, SOURCES, [answers])])
    run = sweep("compare", tmp_path / "r.zip", *ONLY)
    assert run.returncode == 1 and "(0x20, 0x2) gave 0x10, not 0x11" in run.stdout
    assert "; 2 forms that it lacks" in run.stdout and run.stdout.endswith("\n1 failed\n")
    assert not sampled.judge(DIVIDE, SOURCES, [answers], [answers]).failure


def test_an_approximation_must_match_only_where_the_recording_breaks_the_bound():
    form = Form("sqrt.approx.f32", "d, a")
    sources = sampled.sources_for(form, sampled.QUICK)
    down, up = (oracle.expect(Form(f"sqrt.{mode}.f32", "d, a"), sources) for mode in ("rm", "rp"))
    assert not sampled.judge(form, sources, down, recorded=up).failure
    up[0][FORMATS["f32"].decode(sources[0]) == 1] = 0
    assert sampled.judge(form, sources, down, recorded=up).failure
    assert not sampled.judge(form, sources, up, recorded=up).failure


def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "r.zip"
    path.write_text("words")
    with pytest.raises(RecordingError, match="not a recording"):
        Recording(path)
    recording.write(path, OTHER_DRIVER, [(DIVIDE, SOURCES, SOURCES[:1])])
    with pytest.raises(RecordingError, match="other operands"):
        Recording(path).answers(DIVIDE, SOURCES[::-1])
    monkeypatch.setattr(recording, "VERSION", 2)
    with pytest.raises(RecordingError, match="version 1 of the format, not 2"):
        Recording(path)
