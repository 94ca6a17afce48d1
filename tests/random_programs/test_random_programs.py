import pytest

from tests.random_programs.comparison import Batch, Runners
from tests.random_programs.generator import DEBUG_EVERY, generate

MISCOMPILED_BY_LLVM = [288, 1283, 7566]  # but for the workarounds in docs/testing.md
SEEDS = [*range(DEBUG_EVERY), *MISCOMPILED_BY_LLVM]  # so that one is built with -G


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random_programs")
    batch = Batch(list(map(generate, SEEDS)), folder, Runners(folder))
    batch.compile_to_ptx()
    return batch


@pytest.fixture(scope="module")
def expected(batch):
    return batch.run_on_host()


def test_the_device_agrees_with_the_host(batch, expected, device):
    assert batch.disagreements(device, expected) == {}


def test_the_programs_have_one_right_answer(batch, expected):
    assert batch.run_on_host("-O1", "-fsanitize=undefined", "-fno-sanitize-recover") == expected


def test_one_wrong_bit_is_a_disagreement(batch, expected):
    *right, last = expected[SEEDS[3]]
    assert list(batch.disagreements("cpu", expected | {SEEDS[3]: [*right, last ^ 1]})) == [SEEDS[3]]
