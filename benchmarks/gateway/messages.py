"""Requests of about 2 KB, half prose and half a data part, no two alike."""

import json
import random
import uuid

from faker import Faker
from faker.providers.lorem.en_US import Provider as English

WORDS = [word for word in English.word_list if word.islower()]  # a thousand common ones
SENTENCES = (
    "Please compare the {w} option with the {w} one over {n} months, and say which {w} costs less.",
    "The {w} report for Q{q} puts {w} demand up {p}%, mostly in the {w} segment.",
    "We need a short view on {w} risk before the {w} committee meets on {day}.",
    "If the rate moves by {p} points, how does the {w} plan hold up against the {w} case?",
    "Our last {w} review (ref. LN-{ref}) raised {q} questions about {w} and {w}.",
    "Keep the answer to {n} lines, list each {w} assumption, and flag any {w} gap.",
    "Le dossier {ref} attend une réponse sous {q} jours ; merci de confirmer le taux de {p} %.",
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")


class Blanks(dict):
    def __init__(self, chance):
        self.chance = chance

    def __missing__(self, key):
        chance = self.chance
        return {
            "w": lambda: chance.choice(WORDS),
            "n": lambda: chance.randint(6, 360),
            "q": lambda: chance.randint(1, 4),
            "p": lambda: round(chance.uniform(0.1, 9), 2),
            "ref": lambda: chance.randint(10_000, 99_999),
            "day": lambda: chance.choice(DAYS),
        }[key]()


def bodies(count, *, findings=False, seed=0):
    """With `findings`, each holds a dozen personal values."""
    chance, fake = random.Random(seed), Faker("en_US")
    fake.seed_instance(seed)
    return [_body(chance, fake if findings else None) for _ in range(count)]


def _body(chance, fake):
    prose, data = "", {"request_id": _uuid(chance), "currency": "EUR", "offers": []}
    if fake:
        prose = (
            f"The applicant is Mr {fake.first_name()} {fake.last_name()}, "
            f"born on {fake.date_of_birth():%d %B %Y}. "
            f"Write to {fake.email()} or call {fake.numerify('(206) 3##-####')}. "
            f"The fee goes on card {fake.credit_card_number('visa16')}, refunds to {fake.iban()}. "
        )
        data["applicant"] = {
            "full_name": fake.name(),
            "email": fake.email(),
            "ssn": fake.ssn(),
            "address": fake.street_address(),
            "annual_income": chance.randint(30_000, 200_000),
            "credit_score": chance.randint(500, 850),
        }
    while len(prose) < 930:
        prose += chance.choice(SENTENCES).format_map(Blanks(chance)) + " "
    while len(json.dumps(data)) < 830:
        data["offers"].append(
            {
                "product": f"{chance.choice(WORDS)}-{chance.randint(5, 30)}y",
                "rate": round(chance.uniform(1, 7), 3),
                "term_months": chance.randint(12, 360),
                "fee": chance.randint(0, 3000),
                "notes": " ".join(chance.choices(WORDS, k=6)),
            }
        )
    message = {"messageId": _uuid(chance), "role": "ROLE_USER", "parts": [{"text": prose}, {"data": data}]}
    request = {"jsonrpc": "2.0", "id": _uuid(chance), "method": "SendMessage", "params": {"message": message}}
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()


def _uuid(chance):
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))
