import sys
from pathlib import Path

from tests.support.programs import run, succeed

MISUSE = (sys.executable, Path(__file__).with_name("misuse.py"))


def test_stale_and_wild_handles_give_error_codes(device):
    assert succeed(device, *MISUSE, "stale_handles") == ""


def test_no_output_is_lost_between_threads(device):
    assert succeed(device, *MISUSE, "printing_from_many_threads") == 40 * 32 * "x\n"


def test_a_finaliser_may_free_memory_in_the_middle_of_a_call(device):
    *printed, launches = succeed(device, *MISUSE, "freeing_from_finalisers").split()
    assert printed == int(launches) * ["x"]
    assert len(printed) > 20


def test_lost_output_is_counted(device):
    process = run(device, *MISUSE, "printing_too_much")
    assert process.stdout == 2 * 62 * "x\n"
    assert process.stderr.count("38 calls of printf were lost") == 2
