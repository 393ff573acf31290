"""A value found once in a message is caught wherever else it stands."""

import re
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from passavant_policies.classes import DataClass
from passavant_policies.detect.reading import Reading
from passavant_policies.detect.spans import Span
from passavant_policies.detect.words import MAX_PHRASE_WORDS, Phrases

# A number inside a longer one, a date or an id is another number.
_JOINED_BEFORE = re.compile(rb"(?<=\d[.,:/])|(?<=[\da-fA-F]-)|(?<=[A-Z]{2}-)")
_JOINED_AFTER = re.compile(rb"[.,:/](?!00?\b)\d|-[\da-f]")
_ROUND = re.compile(rb"\d00|(?:19|20)\d\d|0+")


def echoes(
    reading: Reading,
    spans: list[Span],
    bounds: tuple[NDArray[np.intp], NDArray[np.intp]],
    is_everyday: Callable[[bytes], bool],
) -> Iterator[Span]:
    text, phrases = reading.text, Phrases()
    for start, end, data_class in spans:
        words = reading.spaced[start:end].split()
        if data_class == DataClass.PERSON:
            for word in words:
                if len(word) > 2:
                    phrases.add([word], data_class)
        if (
            0 < len(words) <= MAX_PHRASE_WORDS
            and end - start > 2
            and not _ROUND.fullmatch(words[0] * (len(words) == 1))
        ):
            phrases.add(words, data_class)
    known = {start: end for start, end, _ in spans}
    for start, end, data_class in phrases.find(reading.spaced, *bounds):
        value = text[start:end]
        if known.get(start, 0) >= end or b"\x1e" in value:
            continue
        if value.isalpha():
            # Rose is a name again, but "rates rose" is not, and neither is the protocol's "user".
            if value[:1].isupper() or not is_everyday(value):
                yield start, end, data_class
        elif end - start > 8 or not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end)):
            yield start, end, data_class
