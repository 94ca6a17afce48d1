"""The summaries in logs/ stay like those that today's commands print."""

import re
import subprocess
import sys
from pathlib import Path

from zluda_py.cli.launch import DEMO_PROGRAM, DEMO_PTX

LOGS = Path(__file__).parents[2] / "logs"


def without_times(summary):
    """Sorted, since the rows are in the order of their times. The first line has a pid and paths."""
    return sorted(re.sub(r"[\d.]+ [mu]?s\b", "", line).split() for line in summary.splitlines()[1:])


def test_the_demos_summary_is_current(device, tmp_path):
    zluda_py, file = [sys.executable, "-m", "zluda_py"], tmp_path / "demo.jsonl"
    run = [*zluda_py, "run", "--device", device, "--trace", file, "--", DEMO_PROGRAM, DEMO_PTX]
    subprocess.run(run, check=True, capture_output=True, timeout=240)
    fresh = subprocess.check_output([*zluda_py, "trace", "summary", file], text=True)
    assert without_times(fresh) == without_times((LOGS / "demo-sim.txt").read_text()), "see logs/README.md"


def test_each_summary_is_listed_and_has_no_absolute_path():
    summaries = {file.name: file.read_text() for file in LOGS.glob("*.txt")}
    assert set(summaries) == set(re.findall(r"\]\((\S+\.txt)\)", (LOGS / "README.md").read_text()))
    assert [name for name, text in summaries.items() if re.search(r"""[\s"'=]/\w""", text)] == []
