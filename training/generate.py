"""Training text: templates filled at random, and labelled corpora with other names swapped in."""

import gzip
import json
import random
import re
import sysconfig
import tomllib
import uuid
from pathlib import Path

from faker import Faker

from passavant_policies.detect.folding import EDGE
from training.lists import TEMPLATES, Lists, mimesis_data, template_lines

OTHER, NAME, UNSURE = range(3)
type Text = list[tuple[str, int]]  # stretches, each with its label

# en-uner-ewt is left out: its licence is share-alike. The numbers are copies in an epoch.
CORPORA = {"en-btc": 1, "en-wnut17": 1.5, "en-wikigold": 2, "fr-europeana": 0.5, "fr-popcorn": 3}

_CHOICE = re.compile(r"(?<!\\)\(((?:[^()\\]|\\.)*)(?<!\\)\)")
_SLOT = re.compile(r"(?<!\\)\{(\w+)\}")
_CREDIT = re.compile(
    r"(?i:author|copyright|thanks)|@| [A-Z][a-z]+ (?:[A-Z]\. |van )?[A-Z][a-z]+| by [A-Z]|U[0-9]|\\[ux]"
)
_ESCAPE = re.compile(r"\\(.)")


def read_corpus(path: Path) -> list[Text]:
    texts = []
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for document in map(json.loads, lines):
            text, parts, done = document["text"], [], 0
            for span in sorted(document["spans"], key=lambda span: span["start"]):
                value = text[span["start"] : span["end"]]
                label = NAME if span["type"] == "PERSON" else UNSURE if value[0] in "@#" else OTHER
                if label != OTHER and span["start"] >= done:
                    parts += [(text[done : span["start"]], OTHER), (value, label)]
                    done = span["end"]
            texts.append([*parts, (text[done:], OTHER)])
    return texts


def read_code() -> list[str]:
    """Python's standard library, as technical text, without the lines that credit somebody."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*root.glob("*.py"), *root.glob("[a-hj-su-z]*/*.py")])  # not its tests, nor its editor
    lines = (line for path in paths for line in path.read_text("utf-8", "replace").splitlines())
    return [line[:120] for line in lines if len(line.strip()) > 12 and not _CREDIT.search(line)]


class Generator:
    def __init__(self, lists: Lists, pools: dict[str, list[str]], data: Path, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.lists, self.pools, self.language = lists, pools, "en"
        self.places = sorted(lists.places, key=lists.places.__getitem__, reverse=True)
        self.corpora = {name: read_corpus(data / f"{name}.jsonl.gz") for name in CORPORA}
        self.code = read_code()
        self.templates = {name: template_lines(name) for name in ("en", "fr", "data")}
        slots = tomllib.loads((TEMPLATES / "slots.toml").read_text(encoding="utf-8"))
        self.choices = {
            language: {slot: words.split("|") for slot, words in (slots[language] | slots["both"]).items()}
            for language in ("en", "fr")
        }
        Faker.seed(seed)
        for language, locales in (("en", ["en_US", "en_GB", "en_CA"]), ("fr", ["fr_FR", "fr_CA"])):
            fake = Faker(locales)
            self.choices[language] |= {
                "address": [fake.address().replace("\n", ", ") for _ in range(2000)],
                "phone": [fake.phone_number() for _ in range(200)],
                "Job": mimesis_data(language, "person")["occupation"],
            }

    def epoch(self, sentences: int) -> list[Text]:
        texts = [self.sentence() for _ in range(sentences)]
        for name, copies in CORPORA.items():
            self.language = name[:2]
            corpus = self.corpora[name]
            texts += map(self.swapped, self.random.choices(corpus, k=int(copies * len(corpus))))
        for first in self.random.choices(range(len(self.code)), k=sentences // 14):
            texts.append([("\n".join(self.code[first : first + 3]), OTHER)])
        self.random.shuffle(texts)
        return [self.recased(text) for text in texts]

    def recased(self, text: Text) -> Text:
        draw = self.random.random()
        change = str.lower if draw < 0.1 else str.upper if draw < 0.125 else str
        end = self.pick([" ", " ", " ", "\n", "\n\n", EDGE, EDGE, f"{EDGE}0{EDGE}0{EDGE}0{EDGE}0{EDGE}"])
        return [*((change(part), label) for part, label in text), (end, OTHER)]

    def swapped(self, text: Text) -> Text:
        def other(name: str) -> str:
            return self.person() if " " in name else self.pick([self.first, self.last])()

        return [(other(part) if label == NAME and self.chance(0.45) else part, label) for part, label in text]

    def sentence(self) -> Text:
        self.language = "en" if self.chance(0.56) else "fr"
        template = self.pick(self.templates["data" if self.chance(0.22) else self.language])
        chosen = 1
        while chosen:
            template, chosen = _CHOICE.subn(lambda m: self.pick(re.split(r"(?<!\\)\|", m[1])), template)
        text: Text = []
        for index, part in enumerate(_SLOT.split(template.replace("~", EDGE))):
            literal = _ESCAPE.sub(lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), part)
            text += self.slot(part) if index % 2 else [(literal, OTHER)]
        return text

    def slot(self, name: str) -> Text:
        if name == "who":
            name = self.pick(["person", "person", "person", "first", "first", "first", "titled", "titled"])
        if name == "titled":
            return [
                (self.filler("title") + " ", OTHER),
                (self.pick([self.last, self.last, self.person])(), NAME),
            ]
        if name in ("person", "first", "last"):
            return [(getattr(self, name)(), NAME)]
        if name == "email":
            return [
                (f"{self.first()}.{self.last()}".lower(), UNSURE),
                (f"@{self.thing()}.com".lower(), OTHER),
            ]
        return [(self.filler(name), UNSURE if name == "address" and self.chance(0.5) else OTHER)]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def frequent(self, words: list[str], skew: float = 3) -> str:
        return words[int(len(words) * self.random.random() ** skew)]

    def first(self) -> str:
        draw = self.random.random()
        if draw < 0.06:
            return self.filler("wordlike")
        if draw < 0.1:
            return f"{self.first()}-{self.first() if draw < 0.092 else self.first()[:4].lower()}"
        return self.frequent(self.pools["names"]) if draw < 0.25 else self.pick(self.pick(self.lists.given))

    def last(self) -> str:
        draw = self.random.random()
        if draw < 0.05:
            return f"{self.filler('particle')} {self.last()}"
        if draw < 0.1:
            return (
                f"{self.last()}-{self.last()}"
                if draw < 0.085
                else self.pick(["O'", "Mc", "D'", "N'", "Al-"]) + self.last()
            )
        if draw < 0.45:
            return self.frequent(self.pools["names"] if draw < 0.25 else self.lists.census)
        return self.pick(self.pick(self.lists.surnames))

    def person(self) -> str:
        first, last = self.first(), self.last()
        if self.chance(0.66):
            return f"{first} {last}"
        middle = self.first()
        return self.pick(
            [
                *(f"{first} {middle} {last}", f"{first} {last} {self.last()}", f"{first} {middle[0]}. {last}")
                * 2,
                *(
                    f"{first[0]}. {last}",
                    f"{first[0]}.{middle[0]}. {last}",
                    f"{first} {last[0]}.",
                    f"{first[0]} {last}",
                ),
                *(f"{first} {last.upper()}", f"{last.upper()} {first}", f"{first} {last}".upper()) * 2,
                *(
                    f"{last}, {first}",
                    f"{last}, {first} {middle}".upper(),
                    f"{last}/{first}".upper(),
                    f"{last} {first}",
                ),
                f"{self.filler('family_first')} {self.filler('syllable').title()}-{self.filler('syllable')}",
                f"{first} {last} {self.pick(['Jr.', 'Sr.', 'III'])}",
            ]
        )

    def word(self) -> str:
        if self.chance(0.04):  # jargon, which no list of words holds
            letters = "".join(
                self.random.choices("abcdefghijklmnopqrstuvwxyz", k=self.random.randrange(1, 5))
            )
            return self.pick([self.word() + self.word(), letters + self.word(), self.word()[:4] + letters])
        return self.frequent(self.pools["rare" if self.chance(0.1) else self.language], 2.5)

    def thing(self) -> str:
        if self.chance(0.16):  # a coinage, which no list of words holds
            return self.word()[:6].title() + self.pick(
                ["ix", "ora", "ify", "ex", "ia", "ly", "io", "tech", "zol", "via"]
            )
        return self.filler("software") if self.chance(0.08) else self.frequent(self.pools["things"], 2)

    def firm(self) -> str:
        draw, suffix = self.random.random(), self.filler("suffix")
        if draw < 0.5:
            return self.pick(self.lists.namesake_firms if draw < 0.28 else self.lists.firms)
        if draw < 0.68:
            return self.pick(
                [
                    f"{self.last()} {suffix}",
                    f"{self.last()} & {self.last()}",
                    f"{self.last()} {self.last()} {suffix}",
                ]
            )
        return self.pick([self.thing(), f"{self.thing()} {suffix}", f"{self.word().title()} {suffix}"])

    def city(self) -> str:
        french = self.language == "fr" and self.chance(0.5)
        return self.pick(self.lists.french_places) if french else self.frequent(self.places, 5)

    def key(self) -> str:
        words = [self.word() for _ in range(self.pick([1, 1, 2, 2, 3]))]
        return self.pick(
            [
                "_".join(words),
                "_".join(words).upper(),
                "".join(map(str.title, words)),
                "_".join(words),
                words[0] + "".join(map(str.title, words[1:])),
                "-".join(words),
            ]
        )

    def protocol(self) -> str:
        if self.chance(0.6):
            return self.filler("protocol_word")
        identifier = uuid.UUID(int=self.random.getrandbits(128))
        noise = "".join(
            self.random.choices("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", k=24)
        )
        url = f"https://{self.word()}.{self.thing().lower()}.com/{self.key()}/v1"
        return self.pick(
            [str(identifier), str(identifier), identifier.hex, noise, url, f"{self.word()[:3]}-{noise[:6]}"]
        )

    def filler(self, name: str) -> str:
        if words := self.choices[self.language].get(name):
            return self.pick(words)
        number = self.random.randrange
        match name:
            case "eponym":
                return self.frequent(self.pools["names"] if self.chance(0.6) else self.lists.census)
            case "borne":  # an everyday word that is also a name
                return self.frequent(self.pools["borne"], 2)
            case "plain":
                return (
                    self.filler("borne") if self.chance(0.15) else self.frequent(self.pools[self.language], 6)
                )
            case "given":
                return self.first()
            case "any":
                return self.filler(self.pick(["firm", "thing", "city"]))
            case "value":
                kinds = "word word key key Word Words WORDS ABC number number small date money protocol any"
                return self.filler(self.pick(kinds.split()))
            case "Word" | "Role":
                return self.filler(name.lower()).capitalize()
            case "Words" | "WORDS":
                words = " ".join(self.word() for _ in range(number(1, 5)))
                return (
                    words.upper()
                    if name == "WORDS"
                    else words.title()
                    if self.chance(0.75)
                    else words.capitalize()
                )
            case "ABC":
                return self.frequent(self.pools["acronyms"], 2)
            case "number" | "small" | "year":
                return str(
                    number(10 ** number(2, 10))
                    if name == "number"
                    else number(90)
                    if name == "small"
                    else 2020
                )
            case "money":
                return self.pick(
                    [f"${number(999)},000", f"{number(9999)} €", f"£{number(999)}.50", f"{number(999)} EUR"]
                )
            case "date":
                return self.pick(["2024-01-31", "01/02/2024", f"{number(28)} {self.filler('month')} 2024"])
            case "time":
                return self.pick(["10:30", "9:15 am", "14 h 30", "08:00:00", "3pm"])
        return getattr(self, name)()
