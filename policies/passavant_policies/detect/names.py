"""People's names, from the tagger's odds for each word."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from passavant_policies.classes import DataClass
from passavant_policies.detect.reading import Reading
from passavant_policies.detect.spans import Span
from passavant_policies.detect.tagger import Array, Tagger

# Log-odds that a word needs: to begin a name, to be taken in beside one, and in a field called "name".
LIKELY = 0.0
BESIDE_A_NAME = -2.5
IN_A_NAME_FIELD = -2.5

_PARTICLES = rb"(?:van|von|der|den|de|del|della|di|da|das|dos|du|la|le|ter|ten|bin|bint|ibn|ben|al|el|af|zu)"
_WITHIN_A_NAME = re.compile(
    rb"[ '-]|(?:(?<=\b[A-Z])|(?<=St))\. ?| (?:%s[ -]){1,2}(?:[dl]')?| d'" % _PARTICLES
)
_LEADING = re.compile(rb"(?:\b(?:van|von|al|el|bin|ibn)[ -](?:de[rn]? )?|\b[OND]'|(?:\b[A-LN-Z]\. ?){1,2})\Z")
_TRAILING = re.compile(rb",? (?:Jr|Sr|III?|IV)\b|(?:-[A-Z][a-z]+)+")
_TITLES = re.compile(rb"(?i)mrs?|ms|miss|dr|mme|mlle|monsieur|madame|docteur")
# Letters that happen to stand between the dashes of an id.
_OF_AN_ID = re.compile(rb"[A-Za-z]*\d|(?<=[\da-fA-F]{4}-)[a-fA-F]+\b|[a-fA-F]+-[\da-fA-F]{4}")


class Names:
    def __init__(self, tagger: Tagger, reading: Reading, starts: Array, ends: Array) -> None:
        self._text = reading.text
        found, odds = tagger.odds(reading.accented, starts, ends)
        possible = (odds > min(BESIDE_A_NAME, IN_A_NAME_FIELD)).nonzero()[0]
        self._words: list[tuple[int, int, float]] = []
        if len(possible):
            found = found[possible]
            words = zip(starts[found].tolist(), ends[found].tolist(), odds[possible].tolist(), strict=True)
            self._words = [word for word in words if self._is_word(*word[:2])]

    def _is_word(self, start: int, end: int) -> bool:
        return not (_OF_AN_ID.match(self._text, start, end + 5) or _TITLES.fullmatch(self._text, start, end))

    def any_within(self, start: int, end: int) -> bool:
        """Whether a word there could be a name, given other evidence."""
        first, last = bisect_left(self._words, (start,)), bisect_left(self._words, (end,))
        return any(odds > IN_A_NAME_FIELD for _, _, odds in self._words[first:last])

    def spans(self) -> Iterator[Span]:
        text = self._text
        for start, end, odds in self._runs():
            if odds > LIKELY and end - start > 1:
                leading, trailing = _LEADING.search(text, start - 8, start), _TRAILING.match(text, end)
                yield (
                    leading.start() if leading else start,
                    trailing.end() if trailing else end,
                    DataClass.PERSON,
                )

    def _runs(self) -> list[tuple[int, int, float]]:
        """Neighbouring words as one, with the odds of the likeliest."""
        runs: list[tuple[int, int, float]] = []
        for start, end, odds in self._words:
            if odds <= BESIDE_A_NAME:
                continue
            if runs and _WITHIN_A_NAME.fullmatch(self._text, runs[-1][1], start):
                runs[-1] = runs[-1][0], end, max(odds, runs[-1][2])
            else:
                runs.append((start, end, odds))
        return runs
