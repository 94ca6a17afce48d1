"""What each form must give, by the PTX manual. It shares nothing with the implementation that it checks."""

import numpy as np

from sweep_tests.formats import FORMATS, Column, element, width, wrap
from sweep_tests.forms import Form
from sweep_tests.oracle import bitwise, comparison, conversion, floating, integer, video  # noqa: F401
from sweep_tests.oracle.rules import FLOAT_RULES, RULES


def expect(form: Form, sources: list[Column]) -> list[Column]:
    """A column for each destination of an exact form."""
    rules = RULES | FLOAT_RULES if element(form.types[-1]) in FORMATS else RULES
    with np.errstate(all="ignore"):
        results = rules[form.opcode](form, *sources)
    columns = results if isinstance(results, list) else [results]
    return [wrap(x, width(type)) for x, type in zip(columns, form.destinations.values(), strict=True)]


def is_specified(form: Form, sources: list[Column]) -> Column:
    """For which inputs the manual says what the result is."""
    if form.opcode in ("div", "rem") and form.types[0] not in FORMATS:
        specified = sources[1] != 0
    elif form.opcode == "fns":
        specified = sources[1] < 32
    elif form.opcode == "cvt" and form.types[-1] in ("e2m3x2", "e3m2x2"):
        specified = sources[0] & 0xC0C0 == 0
    else:
        specified = True
    return np.broadcast_to(specified, len(sources[0]))
