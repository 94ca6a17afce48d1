"""Runs the tests on an AMD card, times kernels beside native HIP, and writes a report to attach to a bug."""

import argparse
import contextlib
import re
import signal
import sys
from pathlib import Path

from rich.progress import track

from benchmarks.amd import results
from benchmarks.amd.cases import CASES
from benchmarks.amd.worker import Failure, Worker
from benchmarks.card import facts, privacy, testing
from benchmarks.card.report import Report
from zluda_py.amdgpu_backend.device import KERNEL_DRIVER, gpu_present

# After this many crashes and hangs in a row, the card is taken to be lost.
MOST_LOSSES = 5
NO_CARD = (
    f"There is no AMD card here: the kernel's driver ({KERNEL_DRIVER}) lists no GPU. Nothing was run, and no "
    "report was written. `--device sim` tries this command on the simulator."
)


def parse_options():
    parser = argparse.ArgumentParser("python -m benchmarks.card", description=__doc__)
    parser.add_argument("--device", default="hip", metavar="hip|sim[:gfxN]", help="default: hip, the card")
    parser.add_argument("--output", type=Path, default=Path("zluda-py-report.md"), metavar="FILE")
    parser.add_argument("--only", choices=("tests", "kernels"))
    parser.add_argument(
        "--tests", action="append", default=[], type=Path, metavar="PATH", help="default: all"
    )
    parser.add_argument("--kernel", action="append", choices=CASES, metavar="NAME", help="default: all")
    parser.add_argument("--patience", type=float, default=600, metavar="SECONDS", help="for a test or kernel")
    options = parser.parse_args()
    if not re.fullmatch(r"hip|sim(:gfx[0-9a-f]+)?", options.device):
        parser.error(f"{options.device!r} is not hip, sim or sim:gfxN")
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    return options


def describe_machine(report, options):
    """Says whether HIP starts."""
    report.facts = facts.of_host() | privacy.reported_settings()
    report.save("the start of HIP")
    run = [sys.executable, "-m", "zluda_py", "run", "--device", options.device, "--"]
    with contextlib.closing(Worker([*run, sys.executable, "-m", facts.__name__], options.patience)) as worker:
        answer = worker.ask(None)
    if isinstance(answer, Failure):
        report.troubles["Starting HIP"] = answer
        return False
    report.facts |= answer
    return True


def time_kernels(report, options):
    names = options.kernel or list(CASES)
    pairs = results.compare(options.device, names, results.Options(timed=True), patience=options.patience)
    with contextlib.closing(pairs):
        for name in track(names, "Kernels"):
            report.save(f"the kernel `{name}`")
            _, report.kernels[name] = next(pairs)


def run_tests(report, options):
    command = [sys.executable, "-m", testing.__name__, options.device, *map(Path.absolute, options.tests)]
    with contextlib.closing(Worker(command, options.patience)) as worker:
        report.save("the listing of the tests")
        listing = worker.ask(testing.LIST)
        if isinstance(listing, Failure) or not listing[0]:
            failure = listing if isinstance(listing, Failure) else Failure("none of them uses the device")
            report.troubles["Listing the tests"] = failure
            return
        names, report.tests_left_out = listing
        report.tests, losses = dict.fromkeys(names, "not reached"), 0
        for name in track(names, "Tests"):
            report.save(f"the test `{name}`")
            outcome = report.tests[name] = worker.ask(name)
            losses = losses + 1 if isinstance(outcome, Failure) and outcome.spoils_worker else 0
            if losses == MOST_LOSSES:
                report.troubles["Giving up"] = Failure(f"{losses} tests in a row crashed or hung")
                return


def main():
    options = parse_options()
    if options.device == "hip" and not gpu_present():
        sys.exit(NO_CARD)
    report = Report(options.output, privacy.scrubber(), simulated=options.device != "hip")
    privacy.forget_environment()
    for ending in (signal.SIGTERM, signal.SIGHUP):  # or a hung worker would outlive us, and keep the card
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    try:
        if describe_machine(report, options):
            # The kernels come first, since a test is likelier to take the card down.
            if options.only != "tests":
                time_kernels(report, options)
            if options.only != "kernels":
                run_tests(report, options)
    except KeyboardInterrupt:
        sys.exit(f"Interrupted. What was done is in {options.output}.")
    report.save()
    for name, failure in report.troubles.items():
        print(f"{name}: {failure.reason}")
    print(f"{report.tally}\nThe report is {options.output}. Read it before you attach it to a bug.")
    sys.exit(bool(report.failures))


if __name__ == "__main__":
    main()
