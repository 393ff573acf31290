"""Where each text lies once they are joined."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from passavant_policies.pieces import Hit


class Places:
    def __init__(self, texts: list[str], first: int, gap: int) -> None:
        self._ends = list(accumulate(map(len, texts), initial=first))
        self._gap = gap

    def _start(self, index: int) -> int:
        return self._ends[index] + index * self._gap

    def span(self, index: int) -> tuple[int, int]:
        return self._start(index), self._start(index + 1) - self._gap

    def cut(self, start: int, end: int, data_class: str) -> Iterator[Hit]:
        """A hit in each text that the span touches."""
        texts = range(len(self._ends) - 1)
        for index in texts[max(0, bisect_right(texts, start, key=self._start) - 1) :]:
            first, last = self.span(index)
            if first >= end:
                return
            if min(end, last) > max(start, first):
                yield Hit(index, max(start, first) - first, min(end, last) - first, data_class)
