"""The report's file. It is written again at each step, so that it is of use even if the machine freezes."""

import os
from collections import Counter

from benchmarks.amd import results, tables
from benchmarks.amd.worker import Failure

KEPT_LINES, KEPT_COLUMNS = 40, 400  # from each end of a failure's output, and of each line

SIMULATED = "**No card was used. The device is simulated, and so are the times, which mean nothing.**"
TIMES_LEGEND = (
    "Microseconds a launch. A ratio above 1 means that native is faster, and a pair is ours / native. Where "
    "queueing a launch takes the host as long as the kernel, the time is the host's."
)


class Report:
    def __init__(self, path, scrub, simulated):
        self._path, self._scrub, self._simulated = path, scrub, simulated
        self.facts = {}
        self.troubles = {}  # failures that are no test's or kernel's
        self.tests = {}  # each one's outcome, a word or a `Failure`
        self.tests_left_out = 0
        self.kernels = {}

    @property
    def failures(self):
        failed = {name: outcome for name, outcome in self.tests.items() if isinstance(outcome, Failure)}
        return self.troubles | failed | results.failures_in(self.kernels)

    @property
    def tally(self):
        words = Counter("failed" if isinstance(each, Failure) else each for each in self.tests.values())
        tests = ", ".join(f"{count} {word}" for word, count in sorted(words.items())) or "none was run"
        right = f"{len(results.complete(self.kernels))} of {len(self.kernels)} right both ways"
        return f"Tests: {tests}. Kernels: {right if self.kernels else 'none was run'}."

    def save(self, unfinished_at=None):
        draft = self._path.with_name(f"{self._path.name}.draft")
        with draft.open("w", encoding="utf-8") as file:
            file.write(self._scrub("\n\n".join(self._paragraphs(unfinished_at))) + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)

    def _paragraphs(self, unfinished_at):
        yield "# zluda-py on an AMD GPU"
        if self._simulated:
            yield SIMULATED
        if unfinished_at:
            yield f"**The run did not finish. It had reached {unfinished_at}.**"
        yield self.tally
        if self.tests_left_out:
            yield f"{self.tests_left_out} other tests need the simulator or use no GPU, and were not run."
        yield "## Machine"
        yield tables.table(("Part", "Version"), self.facts.items()).rstrip()
        if results.complete(self.kernels):
            yield "## Times (simulated, and meaningless)" if self._simulated else "## Times"
            yield TIMES_LEGEND
            yield tables.times(self.kernels).rstrip()
        if self.failures:
            yield "## Failures"
        for name, failure in self.failures.items():
            yield f"### `{name}`: {failure.reason}"
            # Scrubbed first, or a cut might leave half of a name.
            if output := _shortened(self._scrub(failure.output)):
                yield output


def _shortened(output):
    lines = [line[:KEPT_COLUMNS] for line in output.strip("\n").splitlines()]
    if (excess := len(lines) - 2 * KEPT_LINES) > 0:
        lines[KEPT_LINES:-KEPT_LINES] = [f"[{excess} lines left out]"]
    return "\n".join(f"    {line}" for line in lines)
