"""Counts the verdicts, and words them."""

from collections import Counter

from zluda_py import log
from zluda_py.core.launches import KernelLaunch
from zluda_py.verifying.protocol import Difference
from zluda_py.verifying.regions import Region
from zluda_py.verifying.settings import Settings

_MOST_LINES = 20  # of each kind in the summary


class Report:
    def __init__(self, first: str, settings: Settings) -> None:
        self._first, self._settings = first, settings
        self.launches = self._exact = self._close = 0
        self._differing: Counter[str] = Counter()
        self._unverified: Counter[tuple[str, str]] = Counter()

    def agrees(self, is_exact: bool) -> None:
        self.launches += 1
        self._exact += is_exact
        self._close += not is_exact

    def not_verified(self, kernel: str, reason: str) -> None:
        self.launches += 1
        self._unverified[kernel, reason] += 1

    def differs(self, launch: KernelLaunch, details: list[str]) -> None:
        """A kernel is described once, and at once, since the program may not live to the summary."""
        self.launches += 1
        name = launch.function.name
        self._differing[name] += 1
        if self._differing[name] == 1:
            grid, block = ("x".join(map(str, shape)) for shape in (launch.grid, launch.block))
            _say(f"kernel {name} DIFFERS at launch {self.launches} (grid {grid}, block {block})")
            for line in details:
                _say(f"  {line}")

    def last_words(self, launch: KernelLaunch) -> str:
        """For the replica to say, if the launch takes the program down."""
        line = f"the program ended during launch {self.launches + 1}, of kernel {launch.function.name}"
        return f"zluda-py: verify: {line}\n"

    def describe(self, difference: Difference, buffer: str) -> list[str]:
        _, offset, elements, read_as, first, second = difference
        count = "1 element differs," if elements == 1 else f"{elements} elements differ, the first"
        return [
            buffer,
            f"read as {read_as}, {count} at byte {offset}:",
            *self.sides(first, second),
        ]

    def sides(self, first: str, second: str) -> list[str]:
        return [f"  {first} on {self._first}", f"  {second} on the second device, {self._settings.device}"]

    def summarize(self) -> None:
        _say(
            f"{_launches(self.launches)} on {self._first}, against {self._settings.device}: "
            f"{self._exact} identical, {self._close} within the tolerance of {self._settings.tolerance:g}, "
            f"{self._differing.total()} different, {self._unverified.total()} not verified"
        )
        _list([f"different: {name}, {_launches(count)}" for name, count in self._differing.items()])
        _list([f"not verified: {name}, {_launches(n)}: {why}" for (name, why), n in self._unverified.items()])


def name_of(region: Region, offset: int, launch: KernelLaunch, symbols: dict[str, int]) -> str:
    """As the program's author would know what lies at that offset."""
    if region.allocation is None:
        return "the heap of malloc"
    memory = f"{region.size} bytes of {region.allocation.kind.name.lower()} memory at {region.address:#x}"
    for name, address in symbols.items():
        if address == region.address:
            return f"the variable {name} ({memory})"
    ways = []
    for index, (start, size) in enumerate(launch.function.signature.parameters):
        for place in range(size - 7):
            word = int.from_bytes(launch.arguments[start + place : start + place + 8], "little")
            if 0 <= (into := word - region.address) < region.size:
                ways.append(
                    (into, f"byte {place} of parameter {index}" if size > 8 else f"parameter {index}")
                )
    if not ways:
        return f"a buffer reached through memory ({memory})"
    # Many programs cut all their arrays from one allocation.
    into, way = min(ways, key=lambda each: (each[0] > offset, abs(offset - each[0])))
    return f"the buffer of {way} ({memory}" + (f"; it points at byte {into})" if into else ")")


def _launches(count: int) -> str:
    return "1 launch" if count == 1 else f"{count} launches"


def _list(lines: list[str]) -> None:
    for line in lines[:_MOST_LINES]:
        _say(f"  {line}")
    if len(lines) > _MOST_LINES:
        _say(f"  and {len(lines) - _MOST_LINES} more")


def _say(line: str) -> None:
    log.say("verify: " + "".join(each if each.isprintable() else " " for each in line))
