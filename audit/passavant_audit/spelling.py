"""Telling that two texts are the same value, however each was spaced, cased, accented or escaped."""

import re
import unicodedata

_NOT_WORDS = re.compile(r"[\W_]+")
_PHONE = re.compile(r"\+?[\d\s()./-]{9,24}")
_PHONE_DIGITS = 9  # a subscriber's number, whether a country code or a trunk prefix comes before it
_MOST_NAME_WORDS = 4


def fold(text: str) -> str:
    """Without case, accents or invisible characters, and with one form of each digit and letter."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text.casefold()).lower().translate(_PLAIN)


def spellings(value: str, data_class: str = "") -> set[str]:
    """Two texts are one value if they share a spelling. Without a class, it may be of any."""
    folded = fold(value)
    if "@" in folded:  # punctuation tells two addresses apart
        return {"".join(folded.split()).removeprefix("mailto:").strip("<>.,;")}
    words = words_of(folded)
    if data_class == "IP" or re.fullmatch(r"\s*\d{1,3}(\.\d{1,3}){3}\s*", folded):
        return {folded.strip()}
    found = {"".join(words)}
    if data_class in ("", "PHONE") and (number := subscriber_number(folded)):
        found.add(f"phone {number}")
    if data_class in ("", "PERSON") and is_name(words):
        found.add(" ".join(sorted(words)))
    return found - {""}


def words_of(folded: str) -> list[str]:
    return _NOT_WORDS.sub(" ", folded).split()


def is_name(words: list[str]) -> bool:
    return 1 < len(words) <= _MOST_NAME_WORDS and all(map(str.isalpha, words))


def subscriber_number(folded: str) -> str:
    digits = "".join(words_of(folded))
    is_phone = _PHONE.fullmatch(folded.strip()) and _PHONE_DIGITS <= len(digits) <= 15
    return digits[-_PHONE_DIGITS:] if is_phone else ""


class _Plain(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        hidden = unicodedata.category(char) in ("Mn", "Cf", "Cs")
        self[code] = plain = "" if hidden else str(unicodedata.decimal(char, char))
        return plain


_PLAIN = _Plain()
