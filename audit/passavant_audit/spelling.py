"""Telling that two texts are the same value, however each was spaced, cased, accented or escaped."""

import re
import unicodedata
from itertools import combinations, pairwise

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

from passavant_audit.evidence import Disclosed

_NOT_WORDS = re.compile(r"[\W_]+")
_PHONE = re.compile(r"\(?\+?[\d\s()./-]{8,24}")
_COUNTRY = re.compile(rf"(?:\+|00)(?:{'|'.join(map(str, COUNTRY_CODE_TO_REGION_CODE))})")
_TRUNK = re.compile(r"0+|[18](?=\d{10}$)")
_SHORTEST_PHONE = 8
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
    if data_class in ("", "PHONE") and (number := national_number(folded)):
        found.add(f"phone {number}")
    if data_class in ("", "PERSON") and is_name(words):
        found.add(" ".join(sorted(words)))
    return found - {""}


def words_of(folded: str) -> list[str]:
    return _NOT_WORDS.sub(" ", folded).split()


def is_name(words: list[str]) -> bool:
    return 1 < len(words) <= _MOST_NAME_WORDS and all(map(str.isalpha, words))


def with_full_names(disclosed: Disclosed) -> Disclosed:
    """Also each two names that follow each other and may be one person's, as in firstName and lastName."""
    names = [(value, words_of(fold(value)), rules) for kind, value, rules in disclosed if kind == "PERSON"]
    joined = [
        ("PERSON", f"{first} {second}", rules)
        for (first, front, _), (second, back, rules) in pairwise(names)
        if 1 in (len(front), len(back)) and is_name(front + back) and set(front).isdisjoint(back)
    ]
    return [*disclosed, *joined]


def parts_of_name(value: str) -> set[str]:
    """Each run of its words, short of the whole. Empty if it is no name."""
    words = words_of(folded := fold(value))
    if "@" in folded or not is_name(words):
        return set()
    return {" ".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2)} - {
        " ".join(words)
    }


def national_number(folded: str) -> str:
    """A phone number without its country code and trunk prefix. Empty if it is none."""
    if not _PHONE.fullmatch(folded.strip()):
        return ""
    number = re.sub(r"[^+\d]", "", folded)
    for prefix in (_COUNTRY, _TRUNK):
        if found := prefix.match(number):
            number = number[found.end() :]
    return number if number.isdigit() and len(number) >= _SHORTEST_PHONE else ""


class _Plain(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        hidden = unicodedata.category(char) in ("Mn", "Cf", "Cs")
        self[code] = plain = "" if hidden else str(unicodedata.decimal(char, char))
        return plain


_PLAIN = _Plain()
