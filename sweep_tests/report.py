"""Collects outcomes, prints failures as they come, and sums up."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from sweep_tests.driver import DriverError
from sweep_tests.forms import Form
from sweep_tests.oracle.approximate import Judge
from sweep_tests.sampled import Outcome


class Report:
    """With a progress file, what passed in an earlier run is not swept again."""

    def __init__(self, progress: Path | None) -> None:
        self._progress = progress
        lines = progress.read_text().splitlines() if progress and progress.exists() else []
        self._passed = {key: Outcome(**fields) for key, fields in map(json.loads, lines)}
        self._stages: dict[str, dict[Form, Outcome]] = {}

    @property
    def failure_count(self) -> int:
        return sum(bool(outcome.failure) for stage in self._stages.values() for outcome in stage.values())

    def run(
        self, stage: str, batches: Iterable[list[Form]], sweep: Callable[[list[Form]], list[Outcome]]
    ) -> None:
        outcomes = self._stages[stage] = {}
        for batch in batches:
            outcomes |= {
                form: self._passed[key] for form in batch if (key := f"{stage}: {form}") in self._passed
            }
            if due := [form for form in batch if form not in outcomes]:
                for form, outcome in zip(due, _isolating_errors(sweep, due), strict=True):
                    outcomes[form] = outcome
                    self._note(f"{stage}: {form}", outcome)

    def _note(self, key: str, outcome: Outcome) -> None:
        if outcome.failure:
            print(f"FAILED {key}: {outcome.failure}", flush=True)
        elif self._progress:
            with self._progress.open("a") as file:
                file.write(json.dumps([key, asdict(outcome)]) + "\n")

    def summarize(self) -> None:
        worst: dict[Form, list[float]] = {}
        for stage, outcomes in self._stages.items():
            total = sum(outcome.inputs for outcome in outcomes.values())
            print(f"{stage}: {len(outcomes):,} forms and variants, {total:,} inputs")
            for form, outcome in outcomes.items():
                if outcome.worst:
                    worst[form] = list(map(max, outcome.worst, worst.get(form, outcome.worst)))
        for form in sorted(worst, key=str):
            for bound, error in zip(Judge(form).bounds, worst[form], strict=True):
                print(f"  {form.name}: worst {bound.show(error)}; allowed {bound}")
        print(f"{self.failure_count:,} failed")


def _isolating_errors(sweep: Callable[[list[Form]], list[Outcome]], batch: list[Form]) -> list[Outcome]:
    """Halves a batch that the driver refuses, to find the forms to blame."""
    try:
        return sweep(batch)
    except DriverError as error:
        if len(batch) == 1:
            return [Outcome(failure=str(error))]
    middle = len(batch) // 2
    return _isolating_errors(sweep, batch[:middle]) + _isolating_errors(sweep, batch[middle:])
