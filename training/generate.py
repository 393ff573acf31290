"""Training text: templates filled at random, and labelled corpora with other names swapped in."""

import gzip
import json
import random
import re
import uuid
from pathlib import Path

from faker import Faker

from passavant_policies.detect.folding import EDGE
from training.lists import Lists, mimesis_data, template_lines

OTHER, NAME, UNSURE = range(3)
type Text = list[tuple[str, int]]  # stretches, each with its label

# en-uner-ewt is left out: its licence is share-alike. The numbers are copies in an epoch.
CORPORA = {"en-btc": 1, "en-wnut17": 1.5, "en-wikigold": 2, "fr-europeana": 0.5, "fr-popcorn": 3}

CHOICES = {
    "en": {
        "title": "Mr|Mr.|Mrs|Mrs.|Ms|Ms.|Miss|Dr|Dr.|Prof.|Professor|Sir|Mx|Rev.|Doctor|Sgt.",
        "role": "applicant|borrower|customer|client|patient|tenant|landlord|driver|insured|claimant|guarantor|buyer"
        "|seller|employee|manager|adjuster|solicitor|attorney|nurse|physician|witness|beneficiary|cardholder|user"
        "|passenger|guest|candidate|co-borrower|account holder|loan officer|emergency contact|payee|engineer",
        "kin": "wife|husband|son|daughter|mother|father|partner|brother|sister|mum|dad|friend|colleague|uncle"
        "|niece|nephew|grandson|cousin|neighbour|boss|fiancée|ex|kid|roommate|carer|stepson|grandmother",
        "day": "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday|Mon|Tue|Fri",
        "month": "January|February|March|April|May|June|July|August|September|October|November|December|Jan|Mar",
        "suffix": "Inc.|LLC|Ltd|LLP|Group|Bank|Insurance|Capital|Partners|Holdings|& Sons|& Co|Motors|Realty|Health"
        "|Dental|Logistics|Construction|Associates|Financial|Mutual|Energy|Labs|Plumbing|Homes|Solicitors|Foods",
    },
    "fr": {
        "title": "M.|M.|Mme|Mme|Monsieur|Madame|Mlle|Dr|Docteur|Me|Maître|Pr|monsieur|madame|le Dr|Mr",
        "role": "demandeur|emprunteur|client|cliente|patient|patiente|locataire|bailleur|conducteur|assuré|garant"
        "|acheteur|vendeur|salarié|gérant|expert|notaire|avocat|médecin|témoin|bénéficiaire|titulaire|passager"
        "|candidat|conseiller|souscripteur|tiers|gestionnaire|directeur|chauffeur|technicien",
        "kin": "femme|mari|fils|fille|mère|père|conjoint|frère|sœur|ami|amie|collègue|oncle|nièce|neveu|épouse"
        "|cousin|voisine|compagne|compagnon|petite-fille|beau-père|associé|complice",
        "day": "lundi|mardi|mercredi|jeudi|vendredi|samedi|Lundi|Jeudi",
        "month": "janvier|février|mars|avril|mai|juin|juillet|août|septembre|octobre|Avril|Mars",
        "suffix": "SA|SARL|SAS|Assurances|Immobilier|Conseil|et Fils|Frères|Bâtiment|Énergie|Santé|Finance|Auto",
    },
}
SHARED = {
    "wordlike": "Will|Mark|Bill|Grace|Hope|Rose|Joy|Faith|May|June|April|Dawn|Amber|Grant|Chase|Pat|Sue|Rob|Drew|Wade"
    "|Frank|Max|Jack|Ray|Guy|Penny|Holly|Ivy|Lily|Daisy|Summer|Autumn|Crystal|Ruby|Pearl|Hunter|Miles|Victor|Nick|Bob"
    "|Carol|Robin|Heather|Hazel|Iris|Pierre|Claire|Marine|Blanche|Victoire|Aurore|Constance|Olivier|Ange|Marin|Aimé"
    "|Prudence|Violette|Marguerite|Colombe|Clément|Florence|Charlotte|Virginia|Jordan|Sydney|Austin|Victoria|Nancy",
    "particle": "van|van der|van den|de|de la|von|da|dos|di|del|al|el|bin|ben|le|du|De|Van|Le|El|Al|Ben|Di|St.",
    "person_key": "name|applicant|customer|client|patient|owner|author|contact|holder|user|assignee|to|from|payee"
    "|borrower|beneficiary|createdBy|approved_by|nom|titulaire|assure|customerName|full_name|manager|guest|who",
    "thing_key": "company|employer|lender|bank|product|vendor|merchant|brand|service|model|plan|provider|app|org"
    "|societe|banque|produit|insurer|carrier|tool|skill|make|drug|source",
    "protocol_word": "message/send|SendMessage|SendStreamingMessage|GetTask|tasks/get|ROLE_USER|ROLE_AGENT|user|agent"
    "|jsonrpc|2.0|text/plain|application/json|application/a2a+json|text/event-stream|messageId|contextId|taskId"
    "|parts|kind|text|data|metadata|params|TASK_STATE_WORKING|input-required|gzip, deflate, br|keep-alive|en-US"
    "|python-httpx/0.28.1|Python/3.12 aiohttp/3.9.1|curl/8.5.0|node-fetch|okhttp/4.12.0|axios/1.7.2|undici|a2a|v1"
    "|Go-http-client/1.1|grpc-java-netty/1.62|Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/128.0|rpc"
    "|Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36"
    "|traceparent|Content-Type|Accept|User-Agent|A2A-Version|acceptedOutputModes|blocking|true|false|null|utf-8",
}
_CHOICE = re.compile(r"(?<!\\)\(((?:[^()\\]|\\.)*)(?<!\\)\)")
_SLOT = re.compile(r"(?<!\\)\{(\w+)\}")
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


class Generator:
    def __init__(self, lists: Lists, pools: dict[str, list[str]], data: Path, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.lists, self.pools, self.language = lists, pools, "en"
        self.places = sorted(lists.places, key=lists.places.__getitem__, reverse=True)
        self.corpora = {name: read_corpus(data / f"{name}.jsonl.gz") for name in CORPORA}
        self.templates = {name: template_lines(name) for name in ("en", "fr", "data")}
        self.choices = {
            language: {slot: words.split("|") for slot, words in (choices | SHARED).items()}
            for language, choices in CHOICES.items()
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
            return f"{self.first()}-{self.first()}"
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
                f"{first} {last} {self.pick(['Jr.', 'Sr.', 'III'])}",
            ]
        )

    def word(self) -> str:
        return self.frequent(self.pools[self.language], 2.5)

    def thing(self) -> str:
        if self.chance(0.12):  # a coinage, which no list of words holds
            return self.word()[:5].title() + self.pick(
                ["ix", "ora", "ify", "ex", "ia", "ly", "io", "tech", "zol", "via"]
            )
        return (
            self.pick(self.lists.namesake_firms[-48:])
            if self.chance(0.08)
            else self.frequent(self.pools["things"], 2)
        )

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
        return self.pick(["_".join(words), words[0] + "".join(map(str.title, words[1:])), "-".join(words)])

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
            case "given":
                return self.first()
            case "any":
                return self.filler(self.pick(["firm", "thing", "city"]))
            case "value":
                kinds = "word word key Word Words WORDS ABC number number small date money protocol any"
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
