"""The table of what each opcode must give."""

from collections.abc import Callable

from sweep_tests.formats import Column

# A rule takes the form and a column for each source. It gives integers, which are wrapped to the width of the
# destination; or a list of those, for several destinations.
Rule = Callable[..., Column | list[Column]]

RULES: dict[str, Rule] = {}
FLOAT_RULES: dict[str, Rule] = {}  # these come first where the last type is a float


def rule(opcodes: str, table: dict[str, Rule] = RULES) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        table.update(dict.fromkeys(opcodes.split(), function))
        return function

    return register
