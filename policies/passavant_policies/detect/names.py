"""People's names, from the tagger's odds for each word."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from passavant_policies.classes import DataClass
from passavant_policies.detect.fields import names_personal_field
from passavant_policies.detect.reading import Reading
from passavant_policies.detect.spans import Span
from passavant_policies.detect.tagger import Array, Tagger
from passavant_policies.detect.vocabulary import NATIONAL_IDS
from passavant_policies.pieces import Piece

# Log-odds that a word needs: beside a name or in a field called "name"; in a sentence; there, without a
# capital or all in capitals; and in lower case, as an everyday word or a whole piece.
POSSIBLE = -3.2
LIKELY = -0.8
LIKELY_IN_ONE_CASE = 0.7
CERTAIN = 3.0

_PARTICLES = (
    rb"(?:van|von|der|den|de|del|della|di|da|das|dos|du|la|le|los|las|y"
    rb"|ni|ter|ten|bin|bint|ibn|ben|al|el|af|zu)"
)
_WITHIN_A_NAME = re.compile(
    rb"[ '-]|(?:(?<=\b[A-Z])|(?<=St))\. ?| (?:%s[ -]){1,2}(?:[dl]')?| d'" % _PARTICLES
)
_LEADING = re.compile(
    rb"\b(?:(?:van|von|al|el|bin|ibn)[ -](?:de[rn]? )?|[OND]'|d[eu] (?:(?<=M\. d. )|(?<=Mme d. ))|"
    rb"(?:[A-LN-Z]\. ?){1,2})\Z"
)
_TRAILING = re.compile(rb",? (?:Jr|Sr|III?|IV)\b|(?:-[A-Z][a-z]+)+|(?: de La|(?<= de La)) [A-Z][a-z]+")
_SPELT_OUT = re.compile(rb"[A-Za-z]{2}")  # initials alone name nobody
_A_JSON_KEY = re.compile(rb'\w{1,40}" ?:')
_IDENTIFIER = re.compile(r"[\w.-]{1,60}")
_IN_ONE_CASE = re.compile(rb"[a-z-]+|[A-Z-]+")
_RUN = re.compile(rb"[\w+/-]+")
_HUMP = re.compile(rb"[a-z\d](?=[A-Z])|\d(?=[a-z])")
_PADDING = re.compile(rb"==?\x1e")  # of base64
_TITLES = frozenset(
    b"mr mrs ms miss dr prof sir president senator pastor captain officer doctor assistant mme mlle monsieur "
    b"madame docteur".split()
)
_LABEL_WORDS = frozenset(" ".join(NATIONAL_IDS).encode().split())  # of languages that the tagger never saw
# Letters that happen to stand between the dashes of an id, and words in camel case.
_NO_NAME = re.compile(
    rb"(?!(?<!-)[A-Za-z][a-z]++[ ,.\n\x1e])"  # most words end here
    rb"(?:[A-Za-z]*+\d|(?<=[\da-fA-F]{4}-)[a-fA-F]+\b|[a-fA-F]++-[\da-fA-F]{4}|(?!Fitz)[A-Za-z][a-z]{3,}+[A-Z]"
    rb"|[A-Z]{2,}+[a-z]{1,2}\b|[a-z]++[A-Z]{2}\b|[A-Z][a-z][A-Z]\b)"
)


class Standing(Enum):
    """What kind of piece a word stands in."""

    TEXT = auto()
    KEY = auto()
    ALONE = auto()  # one word without a field: the key of a flag, a protocol's value or a short answer


def _in_noise(text: bytes, start: int, end: int) -> bool:
    """Whether these letters are part of a random id or signature, which has capitals inside its words."""
    if text[start - 1] not in b"-_+/" and text[end] not in b"-_+/":
        return False
    before, after = _RUN.match(text[max(0, start - 40) : start][::-1]), _RUN.match(text, end, end + 40)
    start, end = start - (before.end() if before else 0), after.end() if after else end
    if b" " in (run := text[start:end]):
        return False
    return len(_HUMP.findall(run)) >= 3 or _PADDING.match(text, end) is not None


def standing(pieces: Sequence[Piece], index: int) -> Standing:
    if index >= len(pieces) or pieces[index].fields or not _IDENTIFIER.fullmatch(text := pieces[index].text):
        return Standing.TEXT
    if names_personal_field(text) or any(text in piece.fields for piece in pieces[index + 1 : index + 8]):
        return Standing.KEY
    return Standing.ALONE


class Names:
    def __init__(self, tagger: Tagger, reading: Reading, starts: Array, ends: Array) -> None:
        self._text, self._starts, self._common = reading.text, starts, tagger.lexicon.common
        found, odds, self._rows = tagger.odds(reading.accented, starts, ends)
        possible = (odds > POSSIBLE).nonzero()[0]
        self._words: list[tuple[int, int, float]] = []
        for index, chance in zip(found[possible].tolist(), odds[possible].tolist(), strict=True):
            start, end = starts.item(index), ends.item(index)
            if reading.spaced[start:end] not in _TITLES and not _NO_NAME.match(self._text, start, start + 40):
                self._words.append((start, end, chance))

    def is_common(self, start: int) -> bool:
        """Whether the word that starts there is usually written in lower case."""
        return bool(self._rows.item(self._starts.searchsorted(start)) < self._common)

    def any_within(self, start: int, end: int) -> bool:
        """Whether a word there could be a name, given other evidence."""
        return bisect_left(self._words, (start,)) < bisect_left(self._words, (end,))

    def _is_plain(self, start: int, end: int) -> bool:
        """Whether these are all everyday words in lower case, such as "bill", or a label's."""
        if not self._text[start:end].islower():
            return False
        if self._text[start:end] in _LABEL_WORDS:
            return True
        first, last = self._starts.searchsorted((start, end))
        return bool(max(self._rows[first:last].tolist()) < self._common)

    def _is_machinery(
        self, start: int, end: int, odds: float, standing_at: Callable[[int], Standing]
    ) -> bool:
        """A key taken for a name breaks the receiver's schema, and "iban", "max" and "bill" are all names."""
        text = self._text
        where = Standing.KEY if _A_JSON_KEY.match(text, start) else standing_at(start)
        if text[start : start + 1].islower() and where is not Standing.TEXT:
            return where is Standing.KEY or odds < CERTAIN
        if where is Standing.KEY and self.is_common(start):
            return True
        return _in_noise(text, start, end)

    def spans(self, standing_at: Callable[[int], Standing]) -> Iterator[Span]:
        text = self._text
        for start, end, odds in self._runs():
            if odds <= LIKELY or not _SPELT_OUT.search(text, start, end):
                continue
            # Jargon and acronyms look like rare names, so one word in a single case must do better.
            if odds <= LIKELY_IN_ONE_CASE and _IN_ONE_CASE.fullmatch(text, start, end):
                continue
            if odds < CERTAIN and self._is_plain(start, end):
                continue
            if b" " not in text[start - 1 : end + 1] and self._is_machinery(start, end, odds, standing_at):
                continue
            leading = _LEADING.search(text, start - 8, start) if text[start - 1] in b" -.'" else None
            trailing = _TRAILING.match(text, end)
            yield leading.start() if leading else start, trailing.end() if trailing else end, DataClass.PERSON

    def _runs(self) -> list[tuple[int, int, float]]:
        """Neighbouring words as one, with the odds of the likeliest."""
        runs: list[tuple[int, int, float]] = []
        for start, end, odds in self._words:
            if runs and start - runs[-1][1] < 12 and self._joins(runs[-1], start, odds):
                runs[-1] = runs[-1][0], end, max(odds, runs[-1][2])
            else:
                runs.append((start, end, odds))
        return runs

    def _joins(self, run: tuple[int, int, float], start: int, odds: float) -> bool:
        text = self._text
        if text[run[1] : start] != b" " and not _WITHIN_A_NAME.fullmatch(text, run[1], start):
            return False
        if (odds > LIKELY and run[2] > LIKELY) or text[run[1]] == ord("-"):
            return True
        return text[run[0] : run[0] + 1].isupper() == text[start : start + 1].isupper()
