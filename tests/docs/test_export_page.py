import pytest

from tests.docs.export_page import LIBRARIES, PAGE, TESTED, counted_states, functions_of, page


def test_the_page_is_current(shared_folder):
    assert PAGE.read_text() == page(shared_folder), "run `python -m tests.docs.export_page SCRATCH_FOLDER`"


@pytest.mark.parametrize("library", LIBRARIES)
def test_nine_in_ten_compute_functions_are_tested(library, shared_folder):
    states = counted_states(functions_of(LIBRARIES[library], shared_folder))
    assert states.count(TESTED) >= 0.9 * len(states)
