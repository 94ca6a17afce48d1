"""Most graph functions have revisions and twins that differ only in a struct, or lack a parameter."""

import inspect
from collections.abc import Callable
from typing import Any


def variant(function: Callable[..., None], **hints: Any) -> Callable[..., None]:
    """The function with other types for some parameters. One typed None is left out, and gets None."""
    names = list(inspect.signature(function).parameters)
    assert hints.keys() <= set(names)
    left_out = [index for index, name in enumerate(names) if name in hints and hints[name] is None]

    def call(*given: Any) -> None:
        arguments = list(given)
        for index in left_out:
            arguments.insert(index, None)
        function(*arguments)

    annotations = function.__annotations__ | hints
    call.__annotations__ = {name: annotations[name] for name in names if annotations[name] is not None}
    call.__annotations__["return"] = None
    return call
