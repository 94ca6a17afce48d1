"""Gives a position to faults that have none."""

from dataclasses import dataclass

from zluda_py.errors import InvalidPtx, Position, UnsupportedPtx


@dataclass(slots=True)
class Located:
    """A context. As a generator it would slow every instruction down."""

    position: Position | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, (InvalidPtx, UnsupportedPtx)) and error.position is None:
            raise type(error)(error.cause, self.position) from None
