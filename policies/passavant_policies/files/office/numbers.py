"""A number as its cell shows it: spreadsheets store dates, phone numbers and postcodes as plain numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import partial

type Format = Callable[[str], str]

_BUILT_IN_DATES = {*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)}  # ECMA-376 part 1, 18.8.30
_ASIDE = re.compile(r"\[[^\]]*\]|[_*].")
_LITERAL = re.compile(r'"[^"]*"|\\.')
_MASK = re.compile(r'"([^"]*)"|\\(.)|(.)')


def format_for(number: int, code: str, from_1904: bool) -> Format:
    sections = _ASIDE.sub("", code).split(";")
    # "[<=9999999]###-####;(###) ###-####" has the longer numbers last.
    section = sections[-1] if code.startswith("[<") else sections[0]
    marks = _LITERAL.sub("", section).lower()
    if number in _BUILT_IN_DATES or re.search("[dy]", marks):
        return partial(_date, date(1904, 1, 1) if from_1904 else date(1899, 12, 30))
    if re.fullmatch(r"[0#()+/ -]+", marks) and len(re.findall("[0#]", marks)) > 3:
        return partial(_masked, _MASK.findall(section))
    return plain


def plain(stored: str) -> str:
    """Spell out 4.111111111111111E+15, and drop the noise of binary fractions."""
    if stored.isdecimal():
        return stored
    with suppress(ValueError):
        number = float(stored)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e21 else f"{number:.15g}"
    return stored


def _date(epoch: date, stored: str) -> str:
    with suppress(ValueError, OverflowError):
        return (epoch + timedelta(days=float(stored))).isoformat()
    return plain(stored)


def _masked(mask: list[tuple[str, str, str]], stored: str) -> str:
    digits = list(plain(stored))
    if not "".join(digits).isdecimal():
        return "".join(digits)
    places = sum(mark in ("0", "#") for _, _, mark in mask)
    shown = []
    for quoted, escaped, mark in reversed(mask):
        if mark not in ("0", "#"):
            shown.append(quoted + escaped + mark)
            continue
        places -= 1
        shown.append(digits.pop() if digits else mark.strip("#"))
        if not places:
            shown.append("".join(digits))
    return "".join(reversed(shown)).strip()
