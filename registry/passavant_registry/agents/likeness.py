"""Names that a reader could take for one another."""

import re
import unicodedata
from os.path import commonprefix

# Cyrillic and Greek letters that are drawn like Latin letters.
_CAPITALS = str.maketrans("ΗΝΥΜ", "HNYM")
_LOOKS_LIKE = str.maketrans("авеіјкмнорстухѕԁԛԝһӏαβεζικνορτυχɡıi", "abeljkmhopctyxsdqwhlabezlkvoptuxgll")
_DIGITS = str.maketrans("015", "ols")
_PATTERN_CHARACTERS, _PATTERN_DIGITS = 100, 4  # a card's name may be long, and each % can multiply the work
_SHORTEST_WITH_TYPO = 6  # among shorter names, one letter's difference is usually meant


def skeleton(name: str) -> str:
    """What is left of a name at a glance."""
    plain = unicodedata.normalize("NFKD", name).translate(_CAPITALS).casefold().translate(_LOOKS_LIKE)
    glance = "".join(filter(str.isalnum, plain)).replace("rn", "m").replace("vv", "w")
    word = glance.rstrip("0123456789")  # a number at the end is read as one
    return word.translate(_DIGITS) + glance[len(word) :]


def patterns(seen: str) -> tuple[str, str]:
    """SQL patterns, one of which fits whatever is alike: a slip spares one half, and every digit."""
    half = min(len(seen) // 2, _PATTERN_CHARACTERS)
    start, end = seen[:half], seen[half + 1 :]
    digits = "".join(f"{digit}%" for digit in re.findall(r"\d", end)[:_PATTERN_DIGITS])
    return f"{start}%{digits}", f"%{end[-_PATTERN_CHARACTERS:]}"


def alike(one: str, other: str) -> bool:
    """Whether two skeletons are the same but for one slip. Numbered siblings are not."""
    if one == other:
        return bool(one)
    if abs(len(one) - len(other)) > 1 or len(one) < _SHORTEST_WITH_TYPO:
        return False
    same = len(commonprefix([one, other]))  # noqa: RUF071
    one, other = one[same:], other[same:]
    if re.search(r"\d", one[:1] + other[:1]):
        return False
    swapped = one[1::-1] + one[2:]
    return one[1:] == other[1:] or one[1:] == other or one == other[1:] or swapped == other
