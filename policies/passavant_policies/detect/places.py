"""Where each text lies once they are joined."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from passavant_policies.pieces import Hit


class Places:
    def __init__(self, texts: list[str], first: int, gap: int) -> None:
        self._texts, self._first, self._gap = texts, first, gap

    @cached_property
    def _starts(self) -> list[int]:
        gap = self._gap
        return list(accumulate([len(text) + gap for text in self._texts], initial=self._first))

    def span(self, index: int) -> tuple[int, int]:
        return self._starts[index], self._starts[index + 1] - self._gap

    def index(self, offset: int) -> int:
        return max(0, bisect_right(self._starts, offset) - 1)

    def cut(self, start: int, end: int, data_class: str) -> Iterator[Hit]:
        """A hit in each text that the span touches."""
        starts = self._starts
        for index in range(self.index(start), len(self._texts)):
            if (first := starts[index]) >= end:
                return
            left, right = max(start - first, 0), min(end - first, len(self._texts[index]))
            if left < right:
                yield Hit(index, left, right, data_class)
