"""Sweeps the arithmetic of whichever libcuda.so.1 the system finds."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from sweep_tests import exhaustive, recording, sampled
from sweep_tests.driver import Driver, DriverError
from sweep_tests.forms import Form, legal_forms
from sweep_tests.recording import Recording, RecordingError
from sweep_tests.report import Report
from sweep_tests.sampled import FULL, QUICK, Effort, Outcome


def _part(text: str) -> slice:
    which, count = map(int, text.split("/"))
    if not 1 <= which <= count:
        raise ValueError(text)
    return slice(which - 1, None, count)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m sweep_tests", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    quick = commands.add_parser("quick", help="check every form on a few thousand inputs")
    full = commands.add_parser(
        "full", help="check on more inputs, and on all 2^32 where that is all there are"
    )
    record = commands.add_parser("record", help="save the answers to the quick sweep")
    compare = commands.add_parser("compare", help="the quick sweep, with a recording overruling the manual")
    parser.set_defaults(part=slice(None))
    quick.add_argument(
        "--part",
        type=_part,
        default="1/1",
        metavar="I/N",
        help="only every Nth kernel of forms, from the Ith",
    )
    full.add_argument("--progress", type=Path, help="keep what has passed in this file, and go on from it")
    for command in (record, compare):
        command.add_argument("recording", type=Path)
        command.add_argument(
            "--allow-ours", action="store_true", help="take zluda-py's answers, marked as such"
        )
    for command in (quick, full, record, compare):
        command.add_argument(
            "--only", type=re.compile, default="", help="the forms whose text has this pattern"
        )
    return parser.parse_args()


def _available_forms(driver: Driver, only: re.Pattern[str]) -> list[Form]:
    forms = [form for form in legal_forms() if only.search(str(form))]
    for target, count in Counter(form.target for form in forms if not driver.has(form.target)).items():
        print(f"not swept: {count:,} forms that need {target}")
    return [form for form in forms if driver.has(form.target)] or sys.exit("there is no form to sweep")


def _record(driver: Driver, forms: list[Form], path: Path) -> None:
    entries = (
        (form, sources, answers)
        for batch in sampled.batches(forms, QUICK)
        for sources in [sampled.sources_for(batch[0], QUICK)]
        for form, answers in zip(batch, sampled.ask(driver, batch, sources), strict=True)
    )
    print(f"recorded {recording.write(path, driver, entries):,} forms and variants")


def _open_recording(path: Path, allow_ours: bool, forms: list[Form]) -> Recording:
    recorded = Recording(path)
    if not recorded.is_from_hardware and not allow_ours:
        raise RecordingError(f"{path} was made by zluda-py, not by NVIDIA's hardware")
    missing = sum(form not in recorded for batch in sampled.batches(forms, QUICK) for form in batch)
    print(
        f"the recording is of {recorded.device_name}; {missing:,} forms that it lacks are held to the manual"
    )
    return recorded


def _sweep_samples(
    driver: Driver, batches: list[list[Form]], effort: Effort, report: Report, recorded: Recording | None
) -> None:
    def sweep(batch: list[Form]) -> list[Outcome]:
        sources = sampled.sources_for(batch[0], effort)
        return [
            sampled.judge(form, sources, answers, recorded.answers(form, sources) if recorded else None)
            for form, answers in zip(batch, sampled.ask(driver, batch, sources), strict=True)
        ]

    report.run("sampled", batches, sweep)


def main(options: argparse.Namespace) -> int:
    driver = Driver()
    print(f"sweeping {driver.device_name}{' through zluda-py' if driver.is_ours else ''}", flush=True)
    forms = _available_forms(driver, options.only)
    if options.command == "record":
        if driver.is_ours and not options.allow_ours:
            raise RecordingError("this driver is zluda-py; a recording must come from NVIDIA's hardware")
        _record(driver, forms, options.recording)
        return 0
    is_full, compares = options.command == "full", options.command == "compare"
    recorded = _open_recording(options.recording, options.allow_ours, forms) if compares else None
    report = Report(options.progress if is_full else None)
    effort = FULL if is_full else QUICK
    _sweep_samples(driver, list(sampled.batches(forms, effort))[options.part], effort, report, recorded)
    if is_full:
        report.run("exhaustive", exhaustive.batches(forms), lambda batch: exhaustive.sweep(driver, batch))
    report.summarize()
    return 1 if report.failure_count else 0


if __name__ == "__main__":
    try:
        sys.exit(main(_arguments()))
    except (DriverError, RecordingError, OSError) as error:
        sys.exit(f"sweep_tests: {error}")
