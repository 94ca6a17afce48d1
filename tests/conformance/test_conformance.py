import functools

import pytest

from tests.conformance import suite
from tests.support.programs import run


@pytest.mark.parametrize("source", suite.SOURCES, ids=lambda source: source.stem)
def test_cases(device, source, shared_folder):
    results = suite.run(source, shared_folder, functools.partial(run, device))
    failures = [f"{case}: {result}" for case, result in results.items() if result != suite.PASSED]
    assert results and not failures, "\n".join(failures)
