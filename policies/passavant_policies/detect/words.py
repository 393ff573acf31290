"""Where the words of a text are, and sets of phrases to look for among them."""

from collections.abc import Iterator
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from passavant_policies.detect.spans import Span

MAX_PHRASE_WORDS = 12

_SPACE = np.array(ord(" "), np.uint8)


def word_bounds(spaced: bytes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Starts and ends, in a text that begins and ends with a space."""
    inside = np.frombuffer(b" " + spaced, np.uint8) != _SPACE
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    return edges[::2], edges[1::2]


class Phrases:
    """Found whatever their case, accents and separators, in time that does not depend on their number."""

    def __init__(self) -> None:
        self._classes: dict[bytes, str] = {}
        self._lengths: dict[bytes, set[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._classes)

    def add(self, words: list[bytes], data_class: str) -> None:
        whole = b"".join(words)
        self._classes.setdefault(whole, data_class)
        self._lengths.setdefault(words[0], set()).add(len(words))
        self._lengths.setdefault(whole, set()).add(1)
        if whole.isdigit():  # 85000 is also written 85,000
            self._lengths.setdefault(whole[: len(whole) % 3 or 3], set()).add((len(whole) + 2) // 3)

    def find(self, words: list[bytes], starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Iterator[Span]:
        for first in compress(count(), map(self._lengths.__contains__, words)):
            for length in self._lengths[words[first]]:
                phrase = words[first : first + length]
                if data_class := self._classes.get(b"".join(phrase)):
                    yield starts.item(first), ends.item(first + len(phrase) - 1), data_class
