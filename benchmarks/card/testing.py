"""Runs pytest's tests one at a time, as asked: `python -m benchmarks.card.testing DEVICE [PATH]...`."""

import itertools
import sys

import pytest

from benchmarks.amd.worker import Failure, Server

LIST = None  # a request for the names of the tests to run, and the number of the others


class OneAtATime:
    """A plugin that takes the place of pytest's loop."""

    def __init__(self, device):
        self._device, self._server = device, Server()
        self._reports, self._collection_errors, self._deselected = [], [], []

    def pytest_deselected(self, items):
        self._deselected += items

    def pytest_collectreport(self, report):
        if report.failed:
            self._collection_errors.append(f"{report.nodeid}\n{report.longreprtext}")

    def pytest_runtest_logreport(self, report):
        self._reports.append(report)

    def pytest_runtestloop(self, session):
        items = [item for item in session.items if self._is_for_the_card(item)]
        # Fixtures that the next test shares are kept for it.
        pairs = {item.nodeid: (item, after) for item, after in itertools.zip_longest(items, items[1:])}

        def answer(name):
            if name is not LIST:
                return self._run(*pairs[name])
            if self._collection_errors:
                return Failure("the tests do not load", "\n".join(self._collection_errors))
            return list(pairs), len(session.items) + len(self._deselected) - len(items)

        self._server.serve(answer)
        return True

    def _is_for_the_card(self, item):
        chosen = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        return chosen == self._device and not item.get_closest_marker("needs_simulator")

    def _run(self, item, after):
        self._reports.clear()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
        if failed := [report.longreprtext for report in self._reports if report.failed]:
            return Failure("failed", "\n".join(failed), spoils_worker=False)
        return "skipped or expected to fail" if any(report.skipped for report in self._reports) else "passed"


def main(device, *paths):
    # What a test prints goes straight to the worker's file, where it outlasts a crash.
    options = ["--device", device, "--capture=no", "--tb=short", "-qq", "-p", "no:cacheprovider"]
    sys.exit(pytest.main([*options, *paths], plugins=[OneAtATime(device)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
