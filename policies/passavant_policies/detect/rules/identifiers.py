"""E-mail addresses, telephone numbers, cards, accounts, IP addresses and national ids that need no label."""

import ipaddress
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from importlib import import_module

from passavant_policies.classes import DataClass
from passavant_policies.detect.rules.context import GOODS, REFERENCES, announced_by, follows
from passavant_policies.detect.rules.rule import Match, Rule, compact

# A number that stands alone: not the tail of a decimal or of an id with dashes, nor the head of one.
START = r"(?<![A-Za-z\d$])(?<!\d[.-])(?<![\da-fA-F]{4}-)(?<![A-Z]{2}-)"
END = r"(?![A-Za-z\d]|[.-]\d|-[\da-f]{4}| ?[$%])"

_AFTER_VERSION = re.compile(
    rb"(?i)(?:version|release|build|firmware|section|clause|article|paragraphe?|chapitre|chapter|oid|rubrique"
    rb"|upgraded? to|kernel|driver|\bv|\bver|==)s?[\x1e\s\"':=.]{0,4}\Z|[a-z]/\Z"
)
_AFTER_PRODUCT = re.compile(rb"\b(?!IP|Client|Source|Host|From|Address|Adresse)[A-Z]\w+ \Z")
_IN_A_URL = re.compile(rb"://[^\s/:\x1e]*:[^\s/\x1e]*\Z")  # a password and its host, not a mailbox
_CARD_NETWORKS = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|6\d|35)\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
)
_FREE_TO_CALL = re.compile(r"1?8(?:00|88|77|66|55|44|33)\d{7}|0(?:8[0-29]\d{7}|80[08]\d{6,7}|3[047]\d{8})")
_RIB_LETTERS = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "12345678912345678923456789")
_RESOLVERS = {"8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9"}


def _of_goods(match: Match) -> bool:
    return announced_by(GOODS, match.string, match.start())


_imported = cache(import_module)  # each scheme when it is first needed, to keep start-up short


def _valid(scheme: str, number: str) -> bool:
    return bool(_imported(f"stdnum.{scheme}").is_valid(number))


def _national(*schemes: str) -> Callable[[Match], bool]:
    return lambda match: any(_valid(scheme, compact(match[0])) for scheme in schemes) and not _of_goods(match)


def _unclaimed(match: Match) -> bool:
    return not announced_by(REFERENCES, match.string, match.start())


def _is_card(digits: str) -> bool:
    return _CARD_NETWORKS.fullmatch(digits) is not None and _valid("luhn", digits)


def _card(match: Match) -> bool:
    digits = compact(match["value"])
    return _is_card(digits) and not (len(digits) == len(match["value"]) and _of_goods(match))


def is_public_line(number: bytes) -> bool:
    return _FREE_TO_CALL.fullmatch(compact(number)) is not None


def _national_phone(match: Match) -> bool:
    return 9 <= len(compact(match[0])) <= 17 and not is_public_line(match[0]) and _unclaimed(match)


def _rib(match: Match) -> bool:
    return int(compact(match[0]).translate(_RIB_LETTERS)) % 97 == 0


def _ip(match: Match) -> bool:
    try:
        address = ipaddress.ip_address(match[0].decode())
    except ValueError:
        return False
    if address.version == 6:
        return address.packed[0] >= 0x20 and len(match[0]) >= 10
    network = address.packed[0] in (0, 127, 255) or address.packed[3] == 0
    small = max(address.packed) < 32 and address.packed[0] != 10
    version = follows(_AFTER_VERSION, match) or (small and follows(_AFTER_PRODUCT, match))
    return not (network or version or str(address) in _RESOLVERS)


_IBAN_LENGTHS = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL",
    19: "MK SI",
    20: "AT BA EE KZ LT LU XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT",
    26: "DZ IS TR",
    27: "CM FR GR IT MC MR SM",
    28: "AL AZ BY CI CY DO GT HU LB MA PL SN",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT SC",
}
_IBAN = "|".join(
    rf"(?:{countries.replace(' ', '|')}) ?\d\d(?:[ -]?[A-Z\d]){{{length - 4}}}"
    for length, countries in _IBAN_LENGTHS.items()
)


def _iban(match: Match) -> bool:
    """One with a wrong checksum is still somebody's, mistyped, if it is written like one."""
    number = compact(match[0])
    written_as_one = match[0][:2].isupper() and match[0][4:5] == b" " and number[-6:-2].isdigit()
    return written_as_one or _valid("iso7064.mod_97_10", number[4:] + number[:4])


_FOUR_FOUR = r"\d{4}[ .-]\d{4}[ .-]\d"
_THREE_THREE = r"\d{3}[ .-]\d{3}[ .-]\d{3}"
_PAIRS = r"\d[ .-]\d\d[ .-]\d\d[ .-]\d\d[ .\d-]\d"
_AT = r"(?: ?[\[({]\s?(?:at|arobase)\s?[\])}] ?| (?:at|arobase) | @ )"
_DOT = r"(?: ?[\[({]\s?(?:dot|point)\s?[\])}] ?| (?:dot|point) )"
_EXTENSION = r"(?: ?(?:x|ext\.? ?|poste )\d{1,5})?"

RULES = (
    Rule(
        DataClass.EMAIL,
        [r"\S@\w"],
        r"(?<![\w+-])(?!(?i:no-?reply|do-?not-?reply|ne-?pas-?repondre|git)@)"
        r"\w(?:[\w.+%\x80-\x9f-]|(?<=\b[oOdD])'){0,63}+@(?:[A-Za-z\d\x80-\x9f-]{1,63}+\.){1,8}"
        r"(?!(?:png|jpe?g|svg|gif|webp)\b)[A-Za-z]{2,24}(?![A-Za-z\d])",
        lambda match: not _IN_A_URL.search(match.string, max(0, match.start() - 80), match.start()),
        before=66,
        after=80,
    ),
    Rule(
        DataClass.EMAIL,
        [r"(?i) dot [a-z]", r" point (com|fr|org|net|be|ch|ca)", r"(?i)[\[({] ?(at|arobase) ?[\])}]"],
        rf"(?i)(?<![\w.-])[\w.-]{{1,40}}+(?:{_DOT}[\w-]{{1,30}}+){{0,3}}{_AT}[\w-]{{1,40}}+"
        rf"(?:(?:{_DOT}|\.)[a-z]{{2,20}}+){{0,2}}(?:{_DOT}|\.)(?:[a-z]{{2,3}}|info)\b",
        before=90,
        after=60,
    ),
    Rule(
        DataClass.PHONE,
        [r"\+ ?[1-9][\d ().-]{7}", r"\D00[1-9]\d?[ .-][\d(]"],
        rf"(?<![A-Za-z\d+])(?:\(?\+ ?[1-9]|00[1-9]\d?(?=[ .-]))(?:[ .()-]{{0,2}}\d){{7,14}}{_EXTENSION}"
        r"(?![A-Za-z\d]| ?[$%])",
        lambda m: not re.fullmatch(rb"\+\d+\.\d+|\+ ?[2-9]?\d{1,2}(?: \d{3})+", m[0]),  # a signed amount
        before=12,
    ),
    Rule(
        DataClass.PHONE,
        [_THREE_THREE, r"\(\d{3}\) ?\d{3}"],
        rf"{START}(?:(?:00)?1[ .-]?)?(?:\(\d{{3}}\)[ -]?|\d{{3}}[ .-])"
        rf"(?<![01]\d\d )\d{{3}}[ .-]\d{{4}}{_EXTENSION}{END}",
        _national_phone,
    ),
    Rule(
        DataClass.PHONE,
        [_PAIRS, r"\D0[1-9]\d{8}", r"\D0[1-9]\d{0,3}\)?[ /.-]\d\d[\d .-]{4}"],
        rf"{START}(?<!\d )(?:0[1-9](?:[ .-]?\d\d){{4}}|0[127]\d{{9}}"
        rf"|0[1-9]\d{{1,2}}[ /]\d{{2,3}}(?:[ .]\d\d){{2}}"
        rf"|(?:\(0[1-9]\d{{0,3}}\) ?|0[1-9]\d{{0,3}}[ -])(?:\d{{3,4}}[ -]\d{{3,4}}|\d{{6,8}})){END}"
        rf"|(?<=\d )0[1-9](?:[ .]\d\d){{4}}{END}(?! \d)",
        _national_phone,
    ),
    Rule(
        DataClass.CARD,
        [r"\D[2-6]\d{12}", _FOUR_FOUR, r"\d{4}[ -]\d{6}[ -]\d{4}"],
        # Nothing is consumed, so that a number before the card's does not hide it.
        r"(?<![A-Za-z\d])(?<!\d\.)(?<![\da-f]{4}-)(?=(?P<value>[2-6]\d{3}(?:\d{9,15}(?:\.0+)?"
        r"|(?:[ .-]{1,2}\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))(?![A-Za-z\d]|-[\da-f]{4}|\.\d))",
        lambda m: _is_card(m["value"].split(b".")[0].decode()) if b".0" in m["value"][13:] else _card(m),
    ),
    Rule(
        DataClass.CARD,
        [r"\d{8}[eE]\+?1\d\D"],
        r"(?<![\w.])[2-6]\.\d{8,18}[eE]\+?1[2-8](?!\w)",
        lambda match: _is_card(f"{Decimal(match[0].decode()):f}"),
    ),
    Rule(
        DataClass.IBAN,
        [
            r"[^A-Za-z\d][A-Z]{2} ?\d\d[ -]?[A-Z\d]{4}[ -]?[A-Z\d]{4}",
            r"\W[a-z][g-z]\d\d ?\w{4} ?\d{4}",
            r"\W([g-z][a-f]|de|be|ee)\d\d ?\w{4} ?\d{4}",
        ],
        rf"(?i)(?<![A-Z\d])(?=[A-Z]{{2}} ?\d\d)(?:{_IBAN})(?![A-Z\d])",
        _iban,
        before=16,
        after=40,
    ),
    Rule(
        DataClass.BANK_ACCOUNT,
        [r"\d{5} \d{5} \w{11}", r"\D\d{23}\D"],
        rf"{START}\d{{5}} ?\d{{5}} ?[A-Z\d]{{11}} ?\d\d{END}",
        _rib,
        before=26,
    ),
    Rule(
        DataClass.IP,
        [r"\d\.\d{1,3}\.\d{1,3}\.\d"],
        r"(?<![A-Za-z\d])(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?![A-Za-z\d]|\.\d)",
        _ip,
        after=6,
    ),
    Rule(
        DataClass.IP,
        [r"(?i)[^\da-z][2-9a-f][\da-f]{3}:[\da-f]{0,4}:"],
        r"(?i)(?<![\da-z])[\da-f]{4}(?::[\da-f]{0,4}){2,7}(?![\da-z])",
        _ip,
        before=12,
        after=36,
    ),
    Rule(  # United States: social security and individual taxpayer numbers
        DataClass.NATIONAL_ID,
        [r"\d{3}[ .-]\d\d[ .-]\d{4}"],
        rf"{START}(?<!\d )(?!000)\d{{3}}([ .-])(?!00)\d\d\1(?!0000)\d{{4}}{END}"
        rf"|(?<=\d )\d{{3}}-\d\d-\d{{4}}{END}",
        lambda match: not _of_goods(match),
    ),
    Rule(  # Canada. French amounts are grouped alike, so a unit after it rules it out.
        DataClass.NATIONAL_ID,
        [_THREE_THREE],
        rf"{START}(?<!\d )(?<!\$ )\d{{3}}([ -])\d{{3}}\1\d{{3}}{END}"
        r"(?! \d{3}|,\d| (?i:eur|usd|cad|chf|dollars|d'|de |k?wh|km|octets|bytes|actions|lignes))",
        lambda match: _valid("luhn", compact(match[0])) and _unclaimed(match),
    ),
    Rule(  # France
        DataClass.NATIONAL_ID,
        [_PAIRS, r"\D[12]\d{14}\D", r"\d ?2[AB] ?\d{3}", r"\D[12]\d{12} \d\d"],
        rf"{START}[12][ .-]?\d\d[ .-]?\d\d[ .-]?(?:\d\d|2[AB])(?:[ .-]?\d{{3}}){{2}}[ ./-]?\d\d{END}",
        lambda match: _national("fr.nir")(match) or re.fullmatch(rb"\d( \w\w){3}( \d{3}){2} \d\d", match[0]),
    ),
    Rule(  # United Kingdom
        DataClass.NATIONAL_ID,
        [r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"],
        rf"{START}(?!BG|GB|KN|NK|NT|TN|ZZ)[A-CEGHJ-TW-Z][A-CEGHJ-NP-TW-Z](?: ?\d\d){{3}} ?[A-D]{END}",
        _unclaimed,
    ),
    Rule(  # Spain
        DataClass.NATIONAL_ID,
        [r"\d{7}-?[A-Z]\W"],
        rf"{START}(?:[XYZ]-?|\d)\d{{7}}-?[A-Z]{END}",
        _national("es.dni", "es.nie"),
    ),
    Rule(  # Italy
        DataClass.NATIONAL_ID,
        [r"[A-Z]{3}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"],
        rf"{START}[A-Z]{{6}}\d\d[A-EHLMPRST]\d\d[A-Z]\d{{3}}[A-Z]{END}",
    ),
    Rule(  # Switzerland
        DataClass.NATIONAL_ID,
        [r"756\.?\d{4}\.?\d{4}"],
        rf"{START}756\.?\d{{4}}\.?\d{{4}}\.?\d\d{END}",
        _national("ch.ssn"),
    ),
    Rule(  # Belgium
        DataClass.NATIONAL_ID,
        [r"\.\d\d-\d{3}\.\d\d"],
        rf"{START}\d\d\.\d\d\.\d\d-\d{{3}}\.\d\d{END}",
    ),
    Rule(  # Ireland
        DataClass.NATIONAL_ID,
        [r"\W\d{7}[A-W][AHW]?\W"],
        rf"{START}\d{{7}}[A-W][AHW]?{END}",
        _national("ie.pps"),
    ),
    Rule(  # Sweden and Finland
        DataClass.NATIONAL_ID,
        [r"\D\d{6}[A-]\d{3}\w\W", r"\D(19|20)\d{6}-\d{4}\W"],
        rf"{START}(?:19|20)?\d{{6}}[A-]\d{{3}}[\dA-Y]{END}",
        lambda m: _unclaimed(m) and any(_valid(s, m[0].decode()) for s in ("se.personnummer", "fi.hetu")),
    ),
    Rule(  # Great Britain
        DataClass.DRIVER_LICENSE,
        [r"[A-Z9]{5}\d{6}[A-Z][A-Z9]\d[A-Z]{2}"],
        rf"{START}[A-Z][A-Z9]{{4}}\d[0156]\d[0-3]\d\d[A-Z][A-Z9]\d[A-Z]{{2}}{END}",
    ),
    Rule(  # The machine-readable lines of a passport
        DataClass.PASSPORT,
        [r"P<[A-Z]{3}[A-Z<]{8}", r"\d{7}[MF<]\d{7}[A-Z\d<]{4}"],
        r"P<[A-Z<]{20,42}|[A-Z\d<]{9}\d[A-Z<]{3}\d{7}[MF<]\d{7}[A-Z\d<]{14}\d\d",
        before=34,
        after=36,
    ),
)
