"""Postal addresses: a street with its number, then whatever of flat, town and postcode stands around it."""

import re
from collections.abc import Iterator

from passavant_policies.classes import DataClass
from passavant_policies.detect.folding import SPACED
from passavant_policies.detect.rules.rule import Match, Rule
from passavant_policies.detect.spans import Span

# Kinds of street that follow the name. Those of the second list are also everyday words, so they need a
# capital.
_PLAIN = "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|crescent|terrace|parkway|pkwy|highway|hwy|mews"
_EVERYDAY = (
    "drive|dr|court|ct|place|pl|way|close|circle|cir|square|sq|gardens|grove|hill|park|row|walk|trail|trl|loop"
    "|rise|view|green|parade|plaza|quay|wharf|heights|ridge|crossing|alley|pike|turnpike|cres|ter|gate|vale"
    "|bend|cove|path|point|meadows?|fields|broadway|esplanade|circuit|yard|chase|croft|end|run|pass|landing|av"
)
# Kinds that come before the name.
_FRENCH = "rue|avenue|av|boulevard|bd|boul|blvd|impasse|allees?|quai|chemin|faubourg|ruelle|lieu-dit|chaussee"
_FRENCH_EVERYDAY = (
    "place|route|cours|square|passage|residence|cite|villa|sentier|hameau|lotissement|promenade|montee|rang"
    "|esplanade|voie|clos|traverse|rond-point|parvis|mail|cote|domaine|ch|rte|pl|imp"
)
_SOUTHERN = "via|viale|piazza|corso|vicolo|calle|carrer|avenida|avda|paseo|plaza|rua|travessa|praca|ul|ulica"
# Kinds that end the name, as in Hauptstraße or Kerkstraat, with the number after it.
_NORTHERN = (
    "strasse|strase|str|weg|platz|gasse|allee|damm|ring|ufer|straat|laan|gracht|plein|kade|gatan|vagen|gade"
    "|vej|veien|vegen|gata|katu|tie|utca"
)
_UNITS = (
    "apt|apartment|flat|unit|suite|ste|floor|fl|room|building|bldg|appartement|appt|app|bat|batiment|etage"
    "|escalier|esc|porte|bureau|boite|bte"
)
_STATES = (
    "A[LKZRB]|C[AOT]|D[EC]|FL|GA|HI|I[DLNA]|K[SY]|LA|M[EDAINSOTB]|N[EVHJMYCDBLSTU]|O[HKRN]|P[ARE]|RI|S[CDKA]"
    "|T[NX]|UT|V[TA]|W[AVIY]|BC|QC|YT|NSW|VIC|QLD|TAS|ACT"
)
_JOINERS = (
    "the|an?|and|or|of|on|in|at|to|for|from|by|with|is|are|was|per|down|up|across|off|this|that|et|ou|pour"
    "|depuis|avec|dans|est|mais|qui|que|minutes?|mins?|hours?|miles?|km|days?|years?"
    "|about|after|before|between|during|into|than|under|without|against|have|has|were|our|your|their|more"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

_CAPITAL = r"[A-Z][A-Za-z'-]{0,30}+"
_LOWER = rf"(?!(?:{_JOINERS})\b)[a-z][a-z'-]{{1,24}}+"
_LINK = r"(?i:de la |de l'|du |des |de |d'|la |le |les |l'|aux? |del |della |dei |di |da |do |dos |das |van )"
_NUMBER = r"(?<![\w$.:])(?<!\d,)\d{1,5}(?:[-/]\d{1,4})?(?:[A-Za-z]\b| (?i:bis|ter)\b| [A-D](?= [a-z]))?"
_HOUSE = r"\d{1,4}(?: ?[A-Za-z](?![\w'])(?! [A-Za-z])|[-/]\d{1,3})?(?![\w%$]|[.,:]\d| h\b)"
_COMPASS = r"(?i:[NS][EW]|[NSEW]|north|south|east|west)\b"
_ORDINAL = r"\d{1,3}(?i:st|nd|rd|th)"
_UNIT = (
    rf"(?:(?i:{_UNITS})\b\.? ?(?:#|n\xb0 ?)?(?:\d{{1,5}}[A-Za-z]?|[A-Z]\d{{0,4}})\b|# ?\d{{1,5}}[A-Za-z]?\b"
    rf"|(?:{_ORDINAL}|\d\d?(?:e|er|eme)) (?i:floor|etage)\b)"
)
_TOWN = rf"(?:St\.? )?{_CAPITAL}(?: (?:(?:upon|on|sur|en|de|am|la|le|les) )?(?!I\b){_CAPITAL}){{0,2}}"
_ZIP = r"\d{5}(?:-\d{4})?(?![\w$]| ?\$|[.,]\d)"
_LETTERED_CODE = (
    r"(?i:[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b|[A-Z]\d[\dW] [A-Z\d]{4}\b"
)
_GAP = r"(?:[ ]?[,-]?[ ]{0,4}\r?\n[ >]{0,8}|,[ ]?|[ ]-[ ]|[ ])"
_FRENCH_NAME = rf"(?:{_LINK}{{0,2}}(?:{_CAPITAL}|\d\d?[ -][A-Za-z]{{3,9}}(?:[ -]\d{{4}})?))"

_AFTER_A_NUMBER = "|".join(
    (
        rf",? (?!(?i:{_MONTHS})\b)(?:(?:{_CAPITAL}|{_ORDINAL})\.? ){{1,4}}"
        rf"(?:(?i:{_PLAIN})|(?=[A-Z])(?i:{_EVERYDAY}))\b(?:\.? (?=[A-Z]){_COMPASS}| \d{{1,3}}\b(?=,))?",
        rf" (?:(?:{_LOWER}|{_ORDINAL}|[nsew]) ){{1,3}}"
        rf"(?:(?:{_PLAIN})\b|(?P<doubtful>{_EVERYDAY})\b)(?: [ns][ew]\b)?",
        rf" (?:{_COMPASS}\.? )?(?:Broadway|Highway \d{{1,3}}|(?:County|State) R\w{{3,4}} \d{{1,3}})\b",
        rf",? (?i:{_FRENCH}|{_FRENCH_EVERYDAY}|{_SOUTHERN})\b\.? (?:[a-z]{{3,12}} (?=[A-Zd]))?"
        rf"{_FRENCH_NAME}(?: {_FRENCH_NAME}){{0,3}}(?: et(?: {_CAPITAL}){{1,2}}(?=,? \d{{5}}))?",
        rf",? (?:(?:{_FRENCH})|(?P<douteux>{_FRENCH_EVERYDAY}))\b\.? {_LINK}{{0,2}}{_LOWER}"
        rf"(?:(?: {_LOWER}){{1,3}}(?=,? \d{{5}}|[,.\n\x1e]| a ))?",
        r",? (?:\d{1,3}(?:e|re|eme) (?i:avenue|rue)|(?i:grande?[ '-]rue))\b",
    )
)
_WITHOUT_A_NUMBER_FIRST = "|".join(
    (
        rf"(?i:lieu-dit) {_FRENCH_NAME}(?: {_FRENCH_NAME}){{0,3}}",
        rf"(?:(?i:{_FRENCH}|route|place)|(?=[A-Z]|ul\.)(?i:{_SOUTHERN}))\.? {_FRENCH_NAME}"
        rf"(?: {_FRENCH_NAME}){{0,3}}(?:,? {_HOUSE}(?<!19\d\d)(?<!20\d\d)(?! [a-z]{{3}})"
        rf"|(?=,? \d{{5}} [A-Z]))",
        rf"(?=[\w-]++[. ]{{1,2}}[\dSWPAu])(?:[A-Z][A-Za-z-]{{2,30}}?(?:{_NORTHERN})"
        rf"|{_CAPITAL} (?:Stras+e|Str|Weg|Platz|Allee|utca))\.? {_HOUSE}(?P<northern>)",
        r"(?:(?i:p\.? ?o\.? box|post office box|boite postale|case postale|postfach)"
        r"|B\.?P\.?|C\.P\.) ?\d{1,6}\b",
        r"(?:(?:PSC|Unit) \d{4},? Box \d{4}|US(?:S|NS|NV|CGC) \w{2,20})\s{1,3}[ADF]PO A[AEP] \d{5}",
    )
)
_STREET = (
    rf"{_NUMBER}(?=,? )(?:{_AFTER_A_NUMBER})|(?!\d)(?:{_WITHOUT_A_NUMBER_FIRST})"
    # Without a kind of street or without a number, it takes a postcode.
    rf"|(?:{_NUMBER},? {_CAPITAL}(?: {_CAPITAL}){{0,3}}"
    rf"|(?:{_CAPITAL} ){{1,3}}(?:Cottage|House|Farm|Lodge|Lane|Road|Street|Avenue))(?P<bare>)(?=[,\n])"
)
_BEFORE = re.compile(
    rf"\b(?:(?:\b{_UNIT}|\b(?:Residence|Immeuble) (?:{_LINK}?{_CAPITAL} ?){{1,3}}"
    rf"|(?:\b\d{{1,4}} )?\b(?:{_CAPITAL} ){{1,2}}(?:House|Court|Cottage|Mansions|Building|Tower))"
    rf"{_GAP}){{1,3}}\Z".encode("latin-1")
)
_SIGNS_OF_A_BUILDING = frozenset(
    f"{_UNITS}|residence|immeuble|house|court|cottage|mansions|tower".encode().split(b"|")
)
_OPENING = re.compile(rb"\b(?:[\dA-Z]|(?:rue|av|b[do]|imp|all|qua|ch|route|pl|lieu|ul|po|p\.o|faub))")
_WORDS = SPACED.translate(bytes.maketrans(b"0123456789", b" " * 10))
_NO_ADDRESS = re.compile(
    rb"(?:19|20)\d\d,? (?:Wall|Downing|High|Main) St|\d+, [A-Z]\w+ Street [a-z]|(?<=[Tt]op )"
    rb"|\d+ (?i:high|main|wall) (?i:street) [a-z]{3,}s\b|\d+ (?i:year|month|week|day|hour|step|[GT]B)s? "
    rb"|\d+ [a-z ]{2,40} (?:street|road|lane) (?:light|sign|closure|project|test|safety|user|work|trip)"
)
_UNITS_AFTER = rf"(?:\.?{_GAP}{_UNIT}){{0,3}}"
_CODE_THEN_TOWN = (
    rf"(?:{_GAP}(?:(?:BP|CS) ?\d{{1,6}}|\d\d?\xb0(?: ?[A-Z]\b)?))?(?:{_GAP}| a )(?:[A-Z]{{1,2}}-)?"
    rf"(?:\d{{4}} ?[A-Z]{{2}}\b|\d\d[ -]?\d{{3}}|\d{{4}}(?:-\d{{3}})?) {_TOWN}(?: (?i:cedex)(?: \d\d?\b)?)?"
    rf"|,? \d{{5}} {_LOWER}"
)
_TOWN_THEN_CODE = (
    rf"(?:{_GAP}{_TOWN}){{0,3}}(?:{_GAP}\(?{_TOWN}\))?{_GAP}(?:(?:{_STATES}|[A-Z]\.[A-Z]\.),? {{1,2}}"
    rf"(?:{_ZIP}|\d{{4}}\b)|{_LETTERED_CODE}|(?<=[A-Za-z] ){_ZIP}|Dublin \d\d?\b)"
    rf"|(?:,? {_LOWER}){{0,3}},? (?:(?i:{_STATES}) {_ZIP}|{_LETTERED_CODE}|{_ZIP})"
)
_POSTED = rf"\.?(?:{_CODE_THEN_TOWN}|{_TOWN_THEN_CODE})"
_UNPOSTED = (
    rf"(?:, ?| in | a )(?!(?:I|M|Mr|Mrs|Ms|Mme|Dr|Tel|DOB|SSN)\b){_TOWN}(?! ?[:@])(?:,? (?:{_STATES})\b)?"
    r"(?: \d\d?(?:e|er|eme)\b)?"
)


class _Addresses(Rule):
    def find(self, text: bytes, ends: list[int]) -> Iterator[Span]:
        done = 0
        for end in ends:
            for opening in _OPENING.finditer(text, max(done, end - self.before), end):
                if opening.start() < done:
                    continue
                match, done = self.regex.match(text, opening.start()), opening.end()
                if match and (match["posted"] or self._stands_alone(match)):
                    done = match.end()
                    yield self._start(match), done, self.data_class

    @staticmethod
    def _start(match: Match) -> int:
        """A flat or a building may come before the street."""
        text, reach = match.string, max(0, match.start() - 60)
        lead = text[reach : match.start()]
        worth_a_look = b"#" in lead or not _SIGNS_OF_A_BUILDING.isdisjoint(lead.translate(_WORDS).split())
        return ((worth_a_look and _BEFORE.search(text, reach, match.start())) or match).start()

    @staticmethod
    def _stands_alone(match: Match) -> bool:
        """Whether it is an address without a postcode, unlike "3 test drive" or "Monitoring 24"."""
        if match["bare"] is not None:
            return False
        if match["northern"] is not None:
            return not re.search(rb"(?:ring|tie|ufer|kade|gata|gade) \d", match[0])
        if match["doubtful"] or match["douteux"]:
            lead = match.string[max(0, match.start() - 24) : match.start()]
            return (
                re.search(rb"(?i)(?:live|address|adresse|habite|moved|ship|deliver|livr)", lead) is not None
            )
        return not _NO_ADDRESS.match(match.string, match.start())


RULES = (
    _Addresses(
        DataClass.ADDRESS,
        [
            # A number, a few words and a kind of street; or the two the other way round.
            rf"(?i)\d[a-z]{{0,3}},? ([a-z'.-]+ ){{0,4}}({_PLAIN}|{_FRENCH})\W",
            rf"(?i)\d[a-z]{{0,3}},? ([a-z'.-]+ ){{0,4}}({_EVERYDAY})\W",
            rf"(?i)\d[a-z]?,? (bis |ter )?({_FRENCH_EVERYDAY}|{_SOUTHERN})\W",
            rf"(?i)\W({_FRENCH}|route|place|{_SOUTHERN})\.? ([a-z'-]+,? ){{1,5}}\d",
            *(
                rf"{ending} \d"
                for ending in (*_NORTHERN.split("|"), r"tr\.", "Weg", "Platz", "Allee", "Strase")
            ),
            r"[A-Z]\d[A-Z\d]? \d[A-Z][A-Z\d]\W",
            r" [A-Z]{2} \d{5}\D",
            r"(?i)(box|postale|postfach|\Wb\.?p\.?|c\.p\.) ?\d",
            r"(?i)lieu-dit",
        ],
        rf"(?:{_STREET}){_UNITS_AFTER}(?:(?P<posted>{_POSTED})|{_UNPOSTED})?",
        before=72,
    ),
)
