"""The sweep of all 2^32 operands, for the forms that have just one of 32 bits.

The operands come in spans. For an exact form, a checksum of each span is made on the device and again by the
oracle. The answers of an approximate form are judged one by one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from sweep_tests import kernels, sampled
from sweep_tests.driver import Driver
from sweep_tests.formats import Column, ones, width
from sweep_tests.forms import Form
from sweep_tests.kernels import BLOCK, RUN
from sweep_tests.oracle import checksums
from sweep_tests.oracle.approximate import Judge
from sweep_tests.sampled import Outcome

SPAN = BLOCK * RUN
EVERY_SPAN = np.arange(0, 1 << 32, SPAN, dtype=np.uint32)  # a span is known by its first operand

_FORMS_IN_A_KERNEL = 8
_SPANS_IN_A_LAUNCH = 4


def applies_to(form: Form) -> bool:
    return list(map(width, form.sources.values())) == [32]


def _is_packed(form: Form) -> bool:
    return form.types[-1].endswith("x2")


def _has_checksum(form: Form) -> bool:
    return _is_packed(form) or not form.is_approximate


def batches(forms: Iterable[Form]) -> Iterator[list[Form]]:
    alike = defaultdict(list)
    for form in filter(applies_to, forms):
        key = (
            (form.target, *form.destinations.values(), *form.sources.values())
            if _has_checksum(form)
            else form
        )
        alike[key].append(form)
    for group in alike.values():
        for start in range(0, len(group), _FORMS_IN_A_KERNEL):
            yield group[start : start + _FORMS_IN_A_KERNEL]


def sweep(driver: Driver, batch: list[Form], spans: Column = EVERY_SPAN) -> list[Outcome]:
    if not _has_checksum(batch[0]):
        return [_judge_each_answer(driver, form, spans) for form in batch]
    with driver.load(kernels.checksum_kernel(batch)) as launch:
        sums = launch(spans[:, None, None] + np.arange(BLOCK, dtype=np.uint32), len(batch)).copy()
    return [_compare_checksums(driver, form, spans, sums[:, index]) for index, form in enumerate(batch)]


def _ask_and_judge(driver: Driver, form: Form, operands: Column) -> tuple[list[Column], Outcome]:
    (answers,) = sampled.ask(driver, [form], [operands])
    return sampled.with_canonical_nans(form, answers), sampled.judge(form, [operands], answers)


def _compare_checksums(driver: Driver, form: Form, spans: Column, sums: Column) -> Outcome:
    tables, outcome = np.zeros(0, np.uint32), Outcome()
    if _is_packed(form):
        # Each lane is judged on every value. It must then give the same beside every value of the other.
        (answers,), outcome = _ask_and_judge(driver, form, np.arange(1 << 16, dtype=np.uint64) * 0x10001)
        low = answers & ones(width(form.destinations["d"]) // 2)
        tables = np.array([low, answers ^ low], np.uint32)
    outcome.inputs = len(spans) * SPAN
    differing = spans[(sums != checksums.expect(form, spans, tables)).any(axis=1)].tolist()
    if differing:
        _, closer = _ask_and_judge(driver, form, np.arange(SPAN, dtype=np.uint64) + differing[0])
        detail = closer.failure or "the oracle finds no wrong answer when they are asked for again"
        outcome.failure = (
            f"{len(differing)} spans have wrong checksums; in that from {differing[0]:#x}, {detail}"
        )
    return outcome


def _judge_each_answer(driver: Driver, form: Form, spans: Column) -> Outcome:
    judge, offsets, failure = Judge(form), np.arange(SPAN, dtype=np.uint32), ""
    with driver.load(kernels.answering_kernel([form])) as launch:
        for start in range(0, len(spans), _SPANS_IN_A_LAUNCH):
            operands = (spans[start : start + _SPANS_IN_A_LAUNCH, None] + offsets).reshape(-1, 1, BLOCK)
            answers = launch(operands, 1)
            wrong = judge.faults_in_singles(operands, answers)
            if not failure and wrong.any():
                failure = f"({operands[wrong][0]:#x}) gave {answers[wrong][0]:#x}, which is out of bounds"
    return Outcome(len(spans) * SPAN, failure, judge.worst.tolist())
