"""A value found once in a message is caught wherever else it stands."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

import numpy as np

from passavant_policies.classes import DataClass
from passavant_policies.detect.reading import Reading
from passavant_policies.detect.spans import Span
from passavant_policies.detect.tagger import Array
from passavant_policies.detect.words import MAX_PHRASE_WORDS, Phrases

# A number inside a longer one, a date or an id is another number.
_JOINED_BEFORE = re.compile(rb"(?<=\d[.,:/])|(?<=[\da-fA-F]-)|(?<=[A-Z]{2}-)")
_JOINED_AFTER = re.compile(rb"[.,:/](?!00?\b)\d|-[\da-f]")
_A_NAME_AGAIN = re.compile(rb"[A-Z][a-z]+\b(?! (?:the|you|we|it|this|I|a)\b)")
_IN_AN_ID = re.compile(rb"(?<=[\da-f]{4}-)[a-f]{4}-")
_ROUND = re.compile(rb"\d00|(?:19|20)\d\d|0+")


def echoes(
    reading: Reading,
    spans: list[Span],
    bounds: tuple[Array, Array],
    are_common: Callable[[bytes, Array, Array], Array],
) -> Iterator[Span]:
    """`spans` are merged. Only the values that have a word in the rest of the text are looked for."""
    text, spaced, phrases = reading.text, reading.spaced, Phrases()
    starts, ends = [start for start, _, _ in spans], [0, *(end for _, end, _ in spans)]
    elsewhere = set(b" ".join([spaced[a:b] for a, b in zip(ends, [*starts, len(text)], strict=True)]).split())
    for start, end, data_class in spans:
        words = spaced[start:end].split()
        if data_class == DataClass.PERSON:
            for word in elsewhere.intersection(words):
                if len(word) > 2:
                    phrases.add([word], data_class)
        whole = b"".join(words)
        recurs = (
            whole in elsewhere or (whole.isdigit() and whole[-3:] in elsewhere) or elsewhere.issuperset(words)
        )
        if recurs and len(whole) > 2 and len(words) <= MAX_PHRASE_WORDS and not _ROUND.fullmatch(whole):
            phrases.add(words, data_class)
    lone_words: list[Span] = []
    for span in phrases.find(spaced, *bounds) if phrases else ():
        start, end, _ = span
        value = text[start:end]
        if ends[bisect_right(starts, start)] >= end or b"\x1e" in value:
            continue
        if value.isalpha() and not _IN_AN_ID.match(text, start):
            lone_words.append(span)
        elif end - start > 8 or not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end)):
            yield span
    if lone_words:
        # Rose is a name again, but "rates rose" is not, and neither is the protocol's "user".
        common = are_common(reading.accented, *np.array([span[:2] for span in lone_words]).T)
        for span, is_common in zip(lone_words, common.tolist(), strict=True):
            if not is_common or (span[2] == DataClass.PERSON and _A_NAME_AGAIN.match(text, span[0])):
                yield span
