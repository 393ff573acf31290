"""A rule is a trigger, which hyperscan looks for everywhere, and a pattern, which `re` tries only there."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import hyperscan

from passavant_policies.detect.spans import Span

type Match = re.Match[bytes]

_SEPARATORS = bytes(b for b in range(256) if not bytes([b]).isalnum())


def compact(value: bytes) -> str:
    """Only the letters and digits, in capitals: what a checksum is computed over."""
    return (value if value.isalnum() else value.translate(None, _SEPARATORS)).decode().upper()


@dataclass(frozen=True)
class Rule:
    data_class: str
    triggers: Sequence[str]
    # Its group "value", if it has one, is the finding. It must not backtrack without bound.
    pattern: str
    check: Callable[[Match], object] | None = None
    # How far before and after the end of a trigger a match may lie. One that fills `after` is followed on.
    before: int = 24
    after: int = 32

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        return re.compile(self.pattern.encode("latin-1"))

    def matches(self, text: bytes, ends: list[int]) -> Iterator[Match]:
        done = index = 0
        while index < len(ends):
            start, stop = ends[index] - self.before, ends[index] + self.after
            while (index := index + 1) < len(ends) and ends[index] - self.before <= stop:
                stop = ends[index] + self.after
            for cut in self.regex.finditer(text, max(start, done), stop):
                if match := cut if cut.end() < stop - 2 else self.regex.match(text, cut.start()):
                    done = match.end()
                    yield match

    def find(self, text: bytes, ends: list[int]) -> Iterator[Span]:
        for match in self.matches(text, ends):
            if self.check is None or self.check(match):
                yield (*match.span(self.regex.groupindex.get("value", 0)), self.data_class)


class Triggers[T]:
    """Finds, in one pass, where each owner's expressions end. A scan may not be entered from two threads."""

    def __init__(self, owners: Sequence[tuple[T, Sequence[str]]]) -> None:
        sharing: dict[str, list[int]] = {}
        for number, (_, expressions) in enumerate(owners):
            for expression in expressions:
                sharing.setdefault(expression, []).append(number)
        self._owners = [owner for owner, _ in owners]
        self._sharing = list(sharing.values())
        self._database = hyperscan.Database()
        self._database.compile([e.encode("latin-1") for e in sharing], ids=list(range(len(sharing))))

    def scan(self, text: bytes) -> list[tuple[T, list[int]]]:
        ends: dict[int, list[int]] = {}

        def note(expression: int, _start: int, end: int, _flags: int, _context: object) -> None:
            for number in self._sharing[expression]:
                ends.setdefault(number, []).append(end)

        self._database.scan(text, note)
        return [(self._owners[number], found) for number, found in ends.items()]
