import functools

import pytest

from tests.conformance import suite
from tests.support.programs import run


@pytest.fixture(scope="module")
def results_on(tmp_path_factory):
    program = suite.build(tmp_path_factory.mktemp("conformance"))
    return functools.cache(lambda device: suite.run(program, functools.partial(run, device)))


@pytest.mark.parametrize("case", suite.SHARING_CASES + suite.ISOLATED_CASES)
def test_case(results_on, device, case):
    result = results_on(device)[case]
    assert result == suite.PASSED, result
