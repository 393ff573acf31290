"""What the name of a field says about its value."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import chain

from passavant_policies.classes import DataClass
from passavant_policies.detect.folding import plain_words
from passavant_policies.detect.rules.dates import DATE
from passavant_policies.detect.rules.secrets import is_stand_in
from passavant_policies.detect.vocabulary import (
    ABOUT,
    AROUND_FACTS,
    FACTS,
    FIELDS,
    PINS,
    ROLES,
    THINGS,
    WHOLE_FIELDS,
    word_set,
)

type Path = tuple[str, ...]

# Answers that are not a class.
NAME = "name?"  # a name, of a person or of a thing
ROLE = "role?"  # a party, who may be a person: "applicant", "author"
PIN = "pin?"  # a secret if it is a few digits
TOKEN = "token?"  # a secret if it is long and random
LABEL = "label?"  # it may name a sibling
FLAGS = {f"{name}?": name for name in FACTS}  # of that class if it is a yes or a no
VALUE = "value?"  # a value whose label may be a sibling's value: {"key": "ssn", "value": ...}

MAX_KEY = 80  # characters; a longer key is a sentence
MAX_REMEMBERED = 4096  # paths
MAX_INHERITED = 3  # levels under a telling key, as in income.sources.amount

_HUMPS = re.compile(r"(?<=[a-zé])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[a-zA-Z]{3})(?=\d+\Z)")
_NAMES = word_set("name names nom noms fullname")
_NAME_FILLERS = word_set("full legal display preferred de du d l la of the s co primary emergency 1 2")
_NAME_PARTS = word_set("first last middle given family")
_NOT_CREDENTIALS = word_set(
    "page next prev previous cursor continuation pagination sync resume change idempotency client request"
)
_PATIENTS = word_set("patient patiente")
_AILMENTS = word_set("condition conditions problems procedures traitement traitements")  # only of a patient
_TOKENS = word_set("token jeton")
_VALUES = word_set("value valeur val answer reponse valuestring")
_LABELS = word_set("key type label field system question cle champ libelle attribute")
_NOTHING = re.compile(
    rb"(?i)[^a-z\d\x80-\x9f]*+(?:null|none|nil|true|false|yes|no|oui|non|n/?a|unknown|inconnue?|aucune?"
    rb"|neant|tbd|string|str|anonymous|nkd?a|see \w+|totals?|text|date|boolean|enabled|disabled|reset|changed"
    rb"|number|integer|required|requis|obligatoire|optional|redacted|hidden|missing|pending|verified|provided"
    rb"|expired|invalid|valid|ok|healthy|control|x+|(?:not|non|no) [a-z ]{1,30}|\{\{.{0,60}\}\}"
    rb"|<[a-z_ ]{1,40}>)?[^a-z\d\x80-\x9f]*"
)
_FLAG = re.compile(rb"(?i)true|false|yes|no|oui|non|[yn01]|(?:posi|nega)ti(?:ve|f)|never|former|current")
_NO_AMOUNT = r"(?!\d+\.\d\d\Z|0\.|\d{4}-\d\d-\d\d(?!\d))"  # nor a date
_AN_ID = _NO_AMOUNT + r"(?=(?:\D{0,12}\d){4}|[A-Z]+\d[A-Z\d]{6})[A-Za-z\d][A-Za-z\d ./+-]{4,34}"
_SHAPES: dict[str, str] = {
    PIN: r"\d[\d -]{2,10}[AB]?",
    TOKEN: r"(?![\da-f]{8}-[\da-f-]{27}\Z)(?=.*\d)\S{16,}",
    DataClass.PERSON: r"(?!.{0,100} (?:Inc|LL[CP]|Ltd|Corp|SARL|GmbH|plc)\.?\Z)[^\d@/_=:{}<>]{1,100}",
    DataClass.EMAIL: r"[^\s@]{1,64}@[^\s@]{1,200}",
    DataClass.PHONE: r"(?:tel:)?(?=(?:\D{0,3}\d){7})[\d ()+./-]{7,24}(?:(?:x|ext\.? ?)\d{1,5})?",
    DataClass.CARD: r"\d(?:[ -]?\d){11,18}(?:\.0)?",
    DataClass.IBAN: r"[A-Za-z]{2} ?\d\d[A-Za-z\d -]{8,40}",
    DataClass.BANK_ACCOUNT: _NO_AMOUNT + r"(?=(?:\D{0,4}\d){6})[A-Z\d][A-Z\d ./-]{5,34}",
    DataClass.NATIONAL_ID: _AN_ID,
    DataClass.PASSPORT: _NO_AMOUNT + r"(?=(?:\D{0,6}\d){2})[A-Za-z\d][A-Za-z\d -]{5,14}",
    DataClass.DRIVER_LICENSE: _AN_ID,
    DataClass.ADDRESS: r"(?s)(?!0x|\w+://|[\w.-]+(?:[@:]|\.\w+\Z)).{1,300}",
    DataClass.DATE_OF_BIRTH: rf"(?:le )?(?:{DATE})(?:[T ][\d:.+Z-]{{5,20}})?|-?\d{{1,13}}",
    DataClass.IP: r"(?!127\.|0\.|::1\Z)[\da-fA-F]*[.:][\da-fA-F.:]{5,44}",
    DataClass.SECRET: r"(?s)(?!\d\d?\Z).{3,}",
    DataClass.FINANCIAL: r"(?![\d-]{10}T|\d{4}-\d\d-)(?:\D{0,12}\d.{0,40}|[A-Za-z+-]{1,9})",
}


@cache
def _shape(answer: str) -> re.Pattern[bytes]:
    return re.compile(_SHAPES.get(answer, "(?s).+").encode())


def fits(data_class: str, value: bytes) -> bool:
    """Whether a field of this class holds a real value, not a blank, a flag or a description."""
    if data_class in FLAGS:
        return _FLAG.fullmatch(value) is not None
    if _NOTHING.fullmatch(value) or (data_class in (DataClass.SECRET, TOKEN) and is_stand_in(value)):
        return False
    return _shape(data_class).fullmatch(value) is not None


def _words(key: str) -> list[str]:
    return (
        [word.decode("latin-1") for word in plain_words(_HUMPS.sub(" ", key))] if len(key) <= MAX_KEY else []
    )


def _index(table: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    return {"".join(_words(name)): data_class for data_class, names in table.items() for name in names}


def _names_one_of(words: list[str], nouns: frozenset[str]) -> bool:
    return any(word in nouns or word.removesuffix("s") in nouns for word in words)


def _of_fact(words: list[str]) -> str | None:
    telling = set(words) - AROUND_FACTS - ROLES
    return next((flag for flag, name in FLAGS.items() if telling and telling <= FACTS[name]), None)


class Fields(dict[Path, str | None]):
    """Maps a path of keys to a class, NAME, VALUE or None. A dict, so that a known path costs no Python."""

    def __init__(self, own: Mapping[str, tuple[str, ...]]) -> None:
        self._own = _index(own)
        self._anywhere = _index({**FIELDS, PIN: PINS}) | self._own
        self._whole = _index(WHOLE_FIELDS) | self._anywhere
        names = chain(PINS, *FIELDS.values(), *own.values())
        self._known = {max(_words(name), key=len, default="") for name in names}.union(
            self._whole,
            _NAMES,
            _VALUES,
            _LABELS,
            _TOKENS,
            *FACTS.values(),
            ROLES,
            (f"{role}s" for role in ROLES),
        )

    def __missing__(self, path: Path) -> str | None:
        keys = [_words(key) for key in path[-1 - MAX_INHERITED :]]
        # Most keys hold no word that any test below looks for.
        telling = any(not self._known.isdisjoint(key) or "".join(key) in self._whole for key in keys)
        answer = self._classify(keys) if telling else None
        if len(self) >= MAX_REMEMBERED:
            self.clear()
        if sum(map(len, path)) <= 4 * MAX_KEY:
            self[path] = answer
        return answer

    def _classify(self, keys: list[list[str]]) -> str | None:
        *parents, key = keys
        if data_class := self._of_key(key):
            return data_class
        whole = "".join(key)
        if (
            parents
            and (whole in _NAME_PARTS or whole in ("text", "value"))
            and _NAMES.intersection(parents[-1])
        ):
            return DataClass.PERSON if whole in _NAME_PARTS else self._classify(parents)
        if parents and whole in _AILMENTS and _names_one_of(parents[-1], _PATIENTS):
            return DataClass.HEALTH
        inherited = next(filter(None, map(self._of_key, reversed(parents))), None)
        if (inherited == DataClass.HEALTH and whole in _NAMES) or whole == "streetname":
            return inherited or DataClass.ADDRESS
        if _NAMES.intersection(key):
            return self._of_name([word for word in key if word not in _NAMES | _NAME_FILLERS], parents, whole)
        if flag := _of_fact(key):
            return flag
        if inherited and not ABOUT.intersection(key) and (inherited != DataClass.SECRET or whole in _VALUES):
            return inherited
        if key and key[-1] in _TOKENS and not _NOT_CREDENTIALS.intersection(key):
            return TOKEN
        if _names_one_of(key[-1:], ROLES):
            return ROLE
        return VALUE if whole in _VALUES else LABEL if whole in _LABELS else None

    @staticmethod
    def _of_name(rest: list[str], parents: list[list[str]], whole: str) -> str | None:
        if rest:
            return DataClass.PERSON if rest != ["user"] and _names_one_of(rest[-1:], ROLES) else None
        for parent in reversed(parents[-2:]):
            if _names_one_of(parent[-1:], THINGS):
                return LABEL
            if _names_one_of(parent, ROLES):
                return DataClass.PERSON
        return DataClass.PERSON if whole == "fullname" else NAME

    def _of_key(self, words: list[str]) -> str | None:
        if data_class := self._whole.get("".join(words)):
            return data_class
        for length in range(min(len(words) - 1, 5), 0, -1):
            for start in range(len(words) - length, -1, -1):
                if data_class := self._anywhere.get("".join(words[start : start + length])):
                    rest = words[:start] + words[start + length :]
                    numbered = data_class in (
                        DataClass.NATIONAL_ID,
                        DataClass.PASSPORT,
                        DataClass.DRIVER_LICENSE,
                    )
                    return None if ABOUT.intersection(rest) - ({"id"} if numbered else set()) else data_class
        return None


_BUILT_IN = Fields({})


def names_personal_field(text: str) -> bool:
    """Whether a text, such as a table's heading, is the name of a field that holds personal data."""
    return _BUILT_IN[text,] not in (None, LABEL, VALUE)
