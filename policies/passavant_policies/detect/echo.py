"""A value found once in a message is caught wherever else it stands."""

import re
from collections.abc import Callable, Iterator

from passavant_policies.classes import DataClass
from passavant_policies.detect.reading import Reading
from passavant_policies.detect.spans import Span
from passavant_policies.detect.words import MAX_PHRASE_WORDS, Phrases, word_bounds

# A number inside a longer one, a date or an id is another number.
_JOINED_BEFORE = re.compile(rb"(?<=\d[.,:/])|(?<=[\da-fA-F]-)|(?<=[A-Z]{2}-)")
_JOINED_AFTER = re.compile(rb"[.,:/](?!00?\b)\d|-[\da-f]")
_A_NAME_AGAIN = re.compile(rb"[A-Z][a-z]+\b(?! (?:the|you|we|it|this|I|a)\b)")
_IN_AN_ID = re.compile(rb"(?<=[\da-f]{4}-)[a-f]{4}-")
_ANYONES = re.compile(rb"\d00|(?:19|20)\d\d|0+|true|false|yes|oui|non")  # a round number, a year, a flag


def echoes(reading: Reading, spans: list[Span], is_common: Callable[[int], bool]) -> Iterator[Span]:
    """Only the values that have a word in the rest of the text are looked for."""
    text, spaced, phrases = reading.text, reading.spaced, Phrases()
    blanked = bytearray(spaced)
    for start, end, _ in spans:
        blanked[start:end] = b" " * (end - start)
    rest = bytes(blanked)
    elsewhere = set(other_words := rest.split())
    for start, end, data_class in spans:
        words = spaced[start:end].split()
        whole = b"".join(words)
        recurs = whole in elsewhere or (whole.isdigit() and whole[-3:] in elsewhere)
        if not recurs and elsewhere.isdisjoint(words):
            continue
        if data_class == DataClass.PERSON:
            for word in elsewhere.intersection(words):
                if len(word) > 2:
                    phrases.add([word], data_class)
        recurs = recurs or elsewhere.issuperset(words)
        if recurs and len(whole) > 2 and len(words) <= MAX_PHRASE_WORDS and not _ANYONES.fullmatch(whole):
            phrases.add(words, data_class)
    for span in phrases.find(other_words, *word_bounds(rest)) if phrases else ():
        start, end, data_class = span
        value = text[start:end]
        if rest[start:end] != spaced[start:end] or b"\x1e" in value:
            continue
        if value.isalpha() and not _IN_AN_ID.match(text, start):
            # Rose is a name again, but "rates rose" is not, and neither is the protocol's "user".
            if not is_common(start) or (data_class == DataClass.PERSON and _A_NAME_AGAIN.match(text, start)):
                yield span
        elif end - start > 8 or not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end)):
            yield span
