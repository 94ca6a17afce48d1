from tests.docs.instruction_page import MANUAL, PAGE, page
from zluda_py.semantics import SPELLINGS


def test_the_page_is_current():
    assert PAGE.read_text() == page(), "run `python -m tests.docs.instruction_page`"


def test_it_lists_every_opcode_that_we_translate():
    listed = {mnemonic.partition(".")[0] for chapter in MANUAL.values() for mnemonic in chapter.split()}
    assert set(SPELLINGS) <= listed
