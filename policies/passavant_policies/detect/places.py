"""Where each text lies once they are joined."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

from passavant_policies.detect.spans import Span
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

    def cut(self, spans: Iterable[Span]) -> list[Hit]:
        """A hit in each text that a span touches."""
        starts, texts, hits = self._starts, self._texts, []
        for start, end, data_class in spans:
            index = bisect_right(starts, start, 1) - 1
            while index < len(texts) and (first := starts[index]) < end:
                left, right, length = start - first if start > first else 0, end - first, len(texts[index])
                if left < length and left < right:
                    hits.append(Hit(index, left, right if right < length else length, data_class))
                index += 1
        return hits
