"""Turns fields into findings, from their names and from their siblings."""

import re
from collections.abc import Callable, Iterable, Iterator

from passavant_policies.classes import DataClass
from passavant_policies.detect.fields import FLAGS, LABEL, NAME, PIN, ROLE, TOKEN, VALUE, Fields, fits
from passavant_policies.detect.layout import Field
from passavant_policies.detect.spans import Span

_OF_A_PERSON = (
    DataClass.PERSON,
    DataClass.DATE_OF_BIRTH,
    DataClass.NATIONAL_ID,
    DataClass.PASSPORT,
    DataClass.DRIVER_LICENSE,
)
_NO_PERSON = re.compile(
    rb"[&|\[]|\b(?:Inc|LL[CP]|Ltd|Corp|Co|SAS?|SARL|GmbH|plc|Group|Groupe|Bank|Banque|Insurance|Services|Agent)\b"
    rb"|(?: \S+){5}|(?<![A-Za-z-])[a-z]+-[a-z]"
)
_TEN_DIGITS = re.compile(rb"[ ,;|(\t-]{1,3}(1?[2-9]\d\d[2-9]\d{6})(?![\w-]|[.,]\d\d\b)")
_CLASS_OF = {PIN: DataClass.SECRET, TOKEN: DataClass.SECRET, **FLAGS}
_PADDING = b" \t\r\n\x1e"


def from_fields(
    text: bytes, found: list[Field], fields: Fields, may_be_person: Callable[[int, int], bool]
) -> Iterator[Span]:
    people = {path[:-1] for path, _, _ in found if fields[path] in _OF_A_PERSON}
    for index, (path, start, end) in enumerate(found):
        answer = fields[path]
        if answer == VALUE:
            answer = _from_label(text, found, index, fields)
        if answer in (NAME, ROLE):
            likely = may_be_person(start, end) and not _NO_PERSON.search(text, start, end)
            answer = DataClass.PERSON if likely or (answer == NAME and path[:-1] in people) else None
        if answer in (None, VALUE, LABEL):
            continue
        value = text[start:end].rstrip(_PADDING)
        end = start + len(value)
        value = value.lstrip(_PADDING)
        if fits(answer, value):
            yield end - len(value), end, _CLASS_OF.get(answer, answer)
        elif (
            answer in FLAGS
            and len(path) > 1
            and fields[path[:-1]] == FLAGS[answer]
            and fits(FLAGS[answer], value)
        ):
            yield end - len(value), end, FLAGS[answer]  # under `medical_history`, whatever `asthma` holds


def _from_label(text: bytes, found: list[Field], index: int, fields: Fields) -> str | None:
    """In {"key": "ssn", "value": ...}, the nearest label with the same holder names the value."""
    holder = found[index][0][:-1]
    # The objects of a list share their path. If one begins with its label, so do the others.
    first = index
    while first > 0 and index - first < 64 and found[first - 1][0][:-1] == holder:
        first -= 1
    step = 1 if (index - first) % 2 == 0 and fields[found[first][0]] == VALUE else -1
    if 0 <= index + step < len(found):
        path, start, end = found[index + step]
        if path[:-1] == holder and fields[path] != VALUE:
            return fields[text[start:end].decode("latin-1"),]
    return None


def with_phones(text: bytes, names: Iterable[Span]) -> Iterator[Span]:
    """Ten bare digits are any number, but next to a name they are a North American telephone's."""
    for name in names:
        yield name
        if phone := _TEN_DIGITS.match(text, name[1]):
            yield *phone.span(1), DataClass.PHONE
