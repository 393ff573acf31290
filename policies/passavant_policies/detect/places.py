"""Where each text lies once they are joined."""

from bisect import bisect_right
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
        return bisect_right(self._starts, offset, 1) - 1

    def cut(self, start: int, end: int, data_class: str) -> list[Hit]:
        """A hit in each text that the span touches."""
        starts, index = self._starts, self.index(start)
        if (
            starts[index] <= start
            and index < len(self._texts)
            and start < end <= starts[index + 1] - self._gap
        ):
            return [Hit(index, start - starts[index], end - starts[index], data_class)]
        touched = range(index, min(self.index(end) + 1, len(self._texts)))
        parts = ((i, max(start - starts[i], 0), min(end - starts[i], len(self._texts[i]))) for i in touched)
        return [Hit(i, left, right, data_class) for i, left, right in parts if left < right]
