"""Stretches of text with a class, and what to do when they overlap."""

from bisect import bisect_right
from collections.abc import Iterable

from passavant_policies.classes import DataClass

type Span = tuple[int, int, str]  # start, end, class

# Most severe first. A team's own classes come after the first two, which refuse a call by default.
_ORDER = (
    DataClass.UNINSPECTABLE,
    DataClass.SECRET,
    None,
    DataClass.IBAN,
    DataClass.NATIONAL_ID,
    DataClass.PASSPORT,
    DataClass.DRIVER_LICENSE,
    DataClass.CARD,
    DataClass.BANK_ACCOUNT,
    DataClass.EMAIL,
    DataClass.IP,
    DataClass.PHONE,
    DataClass.DATE_OF_BIRTH,
    DataClass.ADDRESS,
    DataClass.PERSON,
    DataClass.HEALTH,
    DataClass.FINANCIAL,
)
_RANK: dict[str | None, int] = {name: rank for rank, name in enumerate(_ORDER)}


def most_severe(classes: Iterable[str]) -> str:
    return min(classes, key=lambda name: (_RANK.get(name, _RANK[None]), name))


def merge(spans: list[Span]) -> list[Span]:
    """Sort, and make overlapping spans one, of the most severe class: no part of either is then disclosed."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span[0] < merged[-1][1]:
            start, end, data_class = merged[-1]
            if span[2] != data_class:
                data_class = most_severe((data_class, span[2]))
            merged[-1] = (start, max(end, span[1]), data_class)
        else:
            merged.append(span)
    return merged


def without(spans: list[Span], allowed: list[Span], spaced: bytes) -> list[Span]:
    """Leave out the spans whose letters and digits all lie within one of the allowed, which are merged."""
    if not allowed:
        return spans
    starts = [start for start, _, _ in allowed]

    def is_allowed(start: int, end: int) -> bool:
        start = end - len(spaced[start:end].lstrip())
        index = bisect_right(starts, start) - 1
        return index >= 0 and not spaced[max(start, allowed[index][1]) : end].strip()

    return [span for span in spans if not is_allowed(span[0], span[1])]
