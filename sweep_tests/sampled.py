"""The sweep of every form over the operands of `inputs`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sweep_tests import inputs, kernels, oracle
from sweep_tests.driver import Driver
from sweep_tests.formats import FORMATS, Column, element, join, lanes, width
from sweep_tests.forms import Form
from sweep_tests.oracle.approximate import Judge
from sweep_tests.variants import variants

_FORMS_IN_A_KERNEL = 96


class Effort(NamedTuple):
    variants: int
    rounding: inputs.Size  # for float arithmetic and conversions
    other: inputs.Size


QUICK = Effort(1, inputs.Size(8192, 16384), inputs.Size(1024, 1024))
FULL = Effort(4, inputs.Size(1 << 17, 1 << 17), inputs.Size(1 << 13, 1 << 13))


@dataclass
class Outcome:
    inputs: int = 0
    failure: str = ""
    worst: list[float] = field(default_factory=list)  # under each bound of an approximate form


def _size(form: Form, effort: Effort) -> inputs.Size:
    has_floats = any(element(type) in FORMATS for type in form.types)
    chooses = form.opcode in ("set", "setp", "selp", "slct", "mov", "min", "max")
    return effort.rounding if has_floats and not chooses else effort.other


_operands = lru_cache(maxsize=4)(inputs.operands)


def sources_for(form: Form, effort: Effort) -> list[Column]:
    return _operands(tuple(form.sources.values()), _size(form, effort))


def batches(forms: Iterable[Form], effort: Effort) -> Iterator[list[Form]]:
    """The variants of the forms, in lists that can share a kernel. Compiling costs more than running."""
    alike = defaultdict(list)
    for form in forms:
        key = tuple(form.sources.values()), _size(form, effort), tuple(form.sources), form.target
        alike[key].append(form)
    for key in sorted(alike):
        group = [variant for form in alike[key] for variant in variants(form, effort.variants)]
        for start in range(0, len(group), _FORMS_IN_A_KERNEL):
            yield group[start : start + _FORMS_IN_A_KERNEL]


def ask(driver: Driver, batch: list[Form], sources: list[Column]) -> list[list[Column]]:
    """The driver's answers: for each form, a column for each destination."""
    tiles = kernels.to_tiles(sources, batch[0].sources.values())
    rows = sum(kernels.word_count(form.destinations.values()) for form in batch)
    step = driver.most_tiles(max(rows, tiles.shape[1]))
    with driver.load(kernels.answering_kernel(batch)) as launch:
        results = [launch(tiles[start : start + step], rows).copy() for start in range(0, len(tiles), step)]
    return kernels.from_tiles(np.concatenate(results), batch)


def with_canonical_nans(form: Form, columns: list[Column]) -> list[Column]:
    """Leaves them alone unless any NaN will do."""
    if not form.allows_any_nan:
        return columns
    type = form.destinations["d"]
    format = FORMATS[element(type)]
    parts = [np.where(format.is_nan(lane), format.canonical_nan, lane) for lane in lanes(columns[0], type)]
    return [join(parts, width(element(type)))]


def _differ(form: Form, answers: list[Column], expected: list[Column]) -> Column:
    pairs = map(np.not_equal, with_canonical_nans(form, answers), with_canonical_nans(form, expected))
    return np.any(list(pairs), axis=0)


def judge(
    form: Form, sources: list[Column], answers: list[Column], recorded: list[Column] | None = None
) -> Outcome:
    """A recording overrules the manual. An approximation need match it only where it breaks the bound."""
    outcome, expected = Outcome(len(sources[0])), recorded
    if form.is_approximate:
        bounds = Judge(form)
        wrong = bounds.faults(sources, answers[0])
        outcome.worst = bounds.worst.tolist()
        if recorded:
            wrong = np.where(bounds.faults(sources, recorded[0]), _differ(form, answers, recorded), wrong)
    elif recorded:
        wrong = _differ(form, answers, recorded)
    else:
        expected = oracle.expect(form, sources)
        wrong = _differ(form, answers, expected) & oracle.is_specified(form, sources)
    if wrong.any():
        given, got, wanted = (
            ", ".join(f"{column[wrong.argmax()]:#x}" for column in columns)
            for columns in (sources, answers, expected or [])
        )
        verdict = f"not {wanted}" if wanted else "which is out of bounds"
        outcome.failure = f"{wrong.sum()} wrong; ({given}) gave {got}, {verdict}"
    return outcome
