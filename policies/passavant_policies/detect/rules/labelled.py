"""Values that only the words before them give away: "passport no. X1234567", "née le 3 mai 1980"."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from passavant_policies.classes import DataClass
from passavant_policies.detect import vocabulary
from passavant_policies.detect.rules.context import REFERENCES, announced_by, follows
from passavant_policies.detect.rules.dates import DATE
from passavant_policies.detect.rules.identifiers import is_public_line
from passavant_policies.detect.rules.rule import Match, compact
from passavant_policies.detect.rules.secrets import is_stand_in
from passavant_policies.detect.spans import Span
from passavant_policies.detect.vocabulary import terms

MAX_LISTED = 8  # values after one label: "born 3/9/2016 and 24/12/2019"

_GROUP = r"[A-Za-z]{0,6}+\d[A-Za-z\d]{0,24}+"
_ID = (
    rf"(?:[A-Z]{{1,5}}[ -])?{_GROUP}(?:[ ./-](?:[A-Z]{{1,2}} )?{_GROUP}){{0,8}}+(?:[ -][A-Z]\b(?! [a-z]|'))?"
)
_NO_UNIT = r"(?![\w@]|[,:]\d| ?[$%]| (?i:eur|euros|usd|dollars|gbp|cad|chf)\b)"
_AMOUNT = r"\$? ?\d{1,9}(?:[ ,.]\d{3}){0,3}(?:[.,]\d\d?)?(?: ?[kKM]\b)?(?: ?[$%])?(?![\w-])"
_NOT_AN_ID = re.compile(
    rf"{DATE}|\d+\.\d\d|(?:19|20)\d\d[/-](?:19|20)?\d\d|[A-Z]+-\d{{4}}-\d+|.*-[\da-f]{{12}}".encode()
)
_CAPITALS = ascii_uppercase.encode()
_HOURS = re.compile(rb"[01]\d[03]0-[12]\d[03]0")
_MIXED = re.compile(rb"(?=[A-Z]+\d+[A-Z]+\d)[A-Z\d]{9}")  # as on recent French and German cards
_OTHER_ACCOUNTS = re.compile(rb"(?i)\b(?:aws|cloud|service|ledger|gl|ads?|merchant|billing) account\Z")
_A_THING = re.compile(rb"(?i)\b(?:idea|company|project|brand|firm|societe|marque|projet|idee) [a-z ]{2,14}\Z")
_A_RULE = re.compile(
    rb"(?i)(?<![a-z])(?:min|minimum|minimal|max|maximum|average|median|moyen|lowest|required|requires?|net|operating"
    rb"|interest|fixed|plafond)[ _.][a-z _.]{0,16}\Z"
)


def _within(reach: int) -> str:
    """About `reach` characters of the same sentence, or of the answer to it, a word at a time."""
    gap = r"[^A-Za-z\d\x1e.;!][ :=\"'*]*+|\.(?! (?!It\b)[A-Z][a-z]|\n) ?+|\d\d?(?![\d/.-]| \w*\d)"
    return rf"(?=[^\d\x1e]{{0,{reach + 12}}}+\d)(?:[A-Za-z]*+(?:{gap})){{0,{reach // 4}}}?(?<![\w$+/-])"


def _after(words: str) -> str:
    """Punctuation, and none but these words."""
    return rf"(?:[ \t:=#*\"'(.,\xb0>-]{{1,6}}+|(?i:{words})\b){{0,12}}?(?<![A-Za-z\d$])"


def _is_id(digits: int, length: int) -> Callable[[Match], bool]:
    def check(match: Match) -> bool:
        value = match["value"]
        characters = compact(value)
        return (
            length <= len(characters) <= 26
            and (len(characters.translate(None, _CAPITALS)) >= digits or _MIXED.fullmatch(value) is not None)
            and (value.isdigit() or not _NOT_AN_ID.fullmatch(value))
            and not announced_by(REFERENCES, match.string, match.start("value"))
        )

    return check


_is_account = _is_id(7, 7)


def _is_phone(digits: int) -> Callable[[Match], bool]:
    is_id = _is_id(digits, digits)
    return lambda match: (
        is_id(match) and not (is_public_line(match["value"]) or _HOURS.fullmatch(match["value"]))
    )


def _is_password(match: Match) -> bool:
    """A word after "password is" may be "expired": it takes quotes, a digit or a sign to make it a value."""
    value = match["value"]
    quoted = match.string[match.start("value") - 1] in b"\"'`" and b" " not in value
    odd = re.search(rb"[A-Za-z].*[\d!#$%&*+@^?]|[\d!#$%&*+@^].*[A-Za-z]|\d{6}|\w+(?:-\w+){3}", value[:80])
    technical = re.match(
        rb"(?i)https?:|/|\d+-[a-z]+\Z|\d+(?:st|nd|rd|th)\Z|(?:sha|aes|rsa|argon|pbkdf|base)-?\d", value
    )
    return bool(quoted or odd) and not (technical or is_stand_in(value) or _NOT_AN_ID.fullmatch(value[:11]))


def _is_of_a_person(match: Match) -> bool:
    return not follows(_A_THING, match)


def _has_letters(match: Match) -> bool:
    return re.search(rb"[A-Za-z]{2}", match["value"]) is not None


def _is_bank_account(match: Match) -> bool:
    return _is_account(match) and not follows(_OTHER_ACCOUNTS, match)


def _is_token(match: Match) -> bool:
    lead = match.string[max(0, match.start() - 24) : match.start()].lower()
    harmless = re.search(
        rb"page|next|cursor|continu|sync|idempot|public|cache|primary|partition|object|ion.key", lead
    )
    value = match["value"]
    mixed = re.search(rb"\d[A-Za-z]+\d", value) and not re.fullmatch(rb"[\da-f-]{36}", value)
    return bool(mixed) and not harmless and not is_stand_in(value)


def _is_somebodys(match: Match) -> bool:
    """Not a lender's threshold or a firm's results, and not a year."""
    value = match["value"].strip()
    return (
        not _A_RULE.search(match.string, max(0, match.start() - 36), match.start())
        and (len(value) > 2 and not re.fullmatch(rb"(?:19|20)\d\d", value))
        and not re.match(
            rb"(?i) ?(?:or |and (?:up|above)|\+|to \d|m\b|million|billion|bn)",
            match.string[match.end() : match.end() + 12],
        )
    )


def _says_something(match: Match) -> bool:
    return not re.match(rb"(?i)no(?:ne|t|n)?\b|n/a|nk|nil\b|aucun|neant|unknown|ras\b|pas d", match["value"])


@dataclass(frozen=True)
class Labelled:
    data_class: str
    labels: Sequence[str]
    lead: str  # what may stand between label and value
    value: str
    check: Callable[[Match], bool] | None = None

    @cached_property
    def _first(self) -> re.Pattern[bytes]:
        return re.compile(rf"(?:{self.lead})(?P<value>{self.value})".encode("latin-1"))

    @cached_property
    def _next(self) -> re.Pattern[bytes]:
        return re.compile(rf"(?:,? (?:and|et|or|ou)(?: le)?|,) (?P<value>{self.value})".encode("latin-1"))

    def find(self, text: bytes, ends: list[int]) -> Iterator[Span]:
        for end in ends:
            match = self._first.match(text, end - 1)  # a trigger takes in the space after its label
            room = MAX_LISTED if self.data_class in _LISTED else 1
            while match and (self.check is None or self.check(match)):
                start, stop = match.span("value")
                yield start, stop, self.data_class
                match = self._next.match(text, stop) if (room := room - 1) else None


_LISTED = (DataClass.DATE_OF_BIRTH, DataClass.PASSPORT)
_NUMBER_IS = "number|numero|num|no|nr|n|is|was|est|le|ending|now|new|id"
# The tagger knows no script but Latin, and can miss a name that is also a word.
_SURNAME = (
    r"(?!President|Speaker|Chair|M(?:rs?|s|me)\b)(?:[A-Z][a-z]{1,24}"
    r"|[\w\x80-\x9f]{0,9}[\x80-\x9f][\w\x80-\x9f]{0,24})"
)
_NAME = rf"{_SURNAME}(?: {_SURNAME}){{0,2}}"
_PHONE = rf"\(?\+?\d(?:[ .()/-]{{0,2}}\d){{6,14}}(?: ?x\d{{1,5}})?{_NO_UNIT}"
_PASSWORD = (
    r"(?<=[\"'`])[^\"'`\n\x1e]{4,200}(?=[\"'`])|[^\s\"'`\x1e(](?:[^\s\"'`\x1e;]|;"
    r"(?![\w ]{1,20}=)){3,400}(?<![.,;:)?])"
)
_NOT_A_PASSWORD = (
    "wrong|incorrect|invalid|correct|valid|strong|secure|right|blank|stolen|broken|short|different"
)
_PASSWORD_IS = (
    r"(?:(?:[ ][A-Za-z'@.-]{1,24}+){0,6}?(?: ?[:=]| (?i:is|was|to|est|be|now|sera|c'est|par|en)\b:?))?"
)

LABELLED = (
    Labelled(DataClass.NATIONAL_ID, vocabulary.NATIONAL_IDS, _within(48), _ID + _NO_UNIT, _is_id(5, 8)),
    Labelled(DataClass.PASSPORT, vocabulary.PASSPORTS, _within(48), _ID + _NO_UNIT, _is_id(3, 7)),
    Labelled(DataClass.DRIVER_LICENSE, vocabulary.LICENCES, _within(40), _ID + _NO_UNIT, _is_id(4, 7)),
    Labelled(DataClass.BANK_ACCOUNT, vocabulary.ACCOUNTS, _within(28), _ID + _NO_UNIT, _is_account),
    Labelled(
        DataClass.BANK_ACCOUNT,
        terms("account, compte, acc, savings, livret a"),
        _after("number|numero|no|n|is|est|le"),
        rf"\d(?:[ -]?\d){{6,19}}[A-Z]?{_NO_UNIT}",
        _is_bank_account,
    ),
    Labelled(
        DataClass.IBAN,
        ["iban"],
        _within(24),
        r"[A-Za-z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b",
    ),
    Labelled(
        DataClass.CARD,
        (*vocabulary.CARDS, *terms("card, cc, carte, cb, visa, mastercard, amex")),
        _after(_NUMBER_IS),
        rf"\d(?:[ -]?\d){{11,18}}{_NO_UNIT}",
    ),
    Labelled(DataClass.PERSON, terms("my name is, his name is, her name is, je m appelle"), ":? ", _NAME),
    Labelled(
        DataClass.PERSON, terms("mr, mrs, ms, mme, mlle"), r"(?:(?<=M[rs])|(?<=Mrs|Mme|lle))\.? ", _SURNAME
    ),
    Labelled(DataClass.BANK_ACCOUNT, ["sort code"], r":? \d\d[ -]?\d\d[ -]?\d\d[ ,/]{1,3}", r"\d{8}\b"),
    Labelled(DataClass.NATIONAL_ID, terms("social, ss"), _after(_NUMBER_IS), r"\d{3}[ -]?\d\d[ -]?\d{4}\b"),
    Labelled(
        DataClass.DRIVER_LICENSE,
        terms("licence, license, permis, permis b"),
        _after(_NUMBER_IS),
        _ID + _NO_UNIT,
        _is_id(6, 7),
    ),
    Labelled(
        DataClass.SECRET,
        ["pass"],
        " ?[:=] ?|(?<=[Ff]i pass) is |(?<=my pass) is ",
        _PASSWORD,
        lambda m: _is_password(m) and _has_letters(m),
    ),
    Labelled(
        DataClass.SECRET,
        terms("my password, wifi password, wi fi password, security answer, memorable word"),
        "(?: is:?|:) ",
        rf"(?!(?:{_NOT_A_PASSWORD})\b)[A-Za-z]{{5,40}}+(?<!ed)(?<!ing)(?<!ble)(?=[.,\n\x1e])",
    ),
    Labelled(DataClass.PHONE, vocabulary.PHONES, _within(24), _PHONE, _is_phone(7)),
    Labelled(DataClass.PHONE, vocabulary.CALLS, _within(28), _PHONE, _is_phone(9)),
    Labelled(DataClass.PHONE, terms("call me, text me, call him, call her"), " (?:on |at )?", _PHONE),
    Labelled(DataClass.PHONE, terms("reach me, get me, contact me"), " (?:on|at) ", _PHONE),
    Labelled(DataClass.DATE_OF_BIRTH, vocabulary.BIRTHS, _within(44), DATE, _is_of_a_person),
    Labelled(DataClass.DATE_OF_BIRTH, terms("ne, nee"), r" (?:a )?[A-Z][\w '(),-]{2,40}? le ", DATE),
    Labelled(DataClass.DATE_OF_BIRTH, ["b"], r"(?<=[(, ]b)\. ", DATE),
    Labelled(
        DataClass.DATE_OF_BIRTH, terms("born in, ne en, nee en"), " ", r"(?:19|20)\d\d\b", _is_of_a_person
    ),
    Labelled(
        DataClass.SECRET,
        vocabulary.PASSWORDS,
        rf"(?![\"'`]){_PASSWORD_IS}[ *]{{0,4}}[\"'`]? ?(?<!\w)",
        _PASSWORD,
        _is_password,
    ),
    Labelled(
        DataClass.SECRET,
        terms("token, secret, key, jeton, cle, credential, credentials"),
        _after("is|was|est|now|to|value"),
        r"[\w+/~-][\w+/.~-]{19,400}+(?<!\.)=*",
        _is_token,
    ),
    Labelled(
        DataClass.SECRET,
        (*vocabulary.PINS, *terms("digits on the back, chiffres au dos, code de ma carte, code de sa carte")),
        _after(
            _NUMBER_IS
            + "|are|code|to|on|the|back|of|my|his|her|card"
            + "|sont|c|visuel|au|dos|de|la|sa|ma|carte|provisoire|par|sms"
        ),
        rf"\d{{3,8}}[AB]?{_NO_UNIT}(?!\.\d)",
    ),
    Labelled(
        DataClass.SECRET,
        terms("cookie"),
        r"[\"']?: ?[\"']?(?:[\w.-]{1,40}+=[^;\s\x1e]{0,200}+; ){0,8}?"
        r"(?=[\w.-]{0,30}?(?i:sess|sid|auth))[\w.-]{1,40}+=",
        r"[\w%.:+/=-]{16,400}+",
    ),
    Labelled(
        DataClass.FINANCIAL,
        vocabulary.FINANCES,
        _after(
            "is|was|of|are|at|about|around|est|sont|de|d|nets?|bruts?|mensuels?|annuels?|ratio|score|totall?ing"
        ),
        _AMOUNT,
        _is_somebodys,
    ),
    Labelled(
        DataClass.FINANCIAL,
        terms("earns, i earn, gagne"),
        _after("about|around|environ"),
        _AMOUNT,
        _is_somebodys,
    ),
    Labelled(
        DataClass.HEALTH,
        terms("diagnosed with, allergic to, suffers from, tested positive for, souffre de, allergique a"),
        " ",
        r"[A-Za-z][\w'-]{0,30}(?: (?!(?:and|in|on|at|last|since|by|but|after|et|en|depuis"
        r"|mais)\b)[\w'-]{1,30}){0,3}",
        _says_something,
    ),
)
