"""Cards signed by other SDKs and versions, and cards found in public repositories."""

import json
import os
import re
from pathlib import Path

import pytest

from passavant_protocol.cards import CardError, read_card, read_keys, repoint, verify_card
from tests.protocol.cards.samples import DOOR, UPSTREAM, unsigned, urls

pytestmark = pytest.mark.services


@pytest.fixture
def cards():
    return Path(os.environ["PASSAVANT_TEST_DATA"], "cards")


def test_each_signed_vector_gives_its_expected_result(cards):
    keys = read_keys((cards / "signed/jwks.json").read_bytes())
    expected = json.loads((cards / "signed/expected.json").read_bytes())
    assert expected
    for name, case in expected.items():
        found = verify_card((cards / "signed" / name).read_bytes(), keys)
        assert (found.result, set(found.uncovered)) == (case["expect"], set(case.get("uncovered", ()))), name


def test_each_wild_card_gets_its_verdict_and_can_be_routed(cards):
    notes = (cards / "wild/NOTES.md").read_text(encoding="utf-8")
    expected = dict(re.findall(r"^\| (\S+\.json) \| (\w+)", notes, re.MULTILINE))
    assert expected
    found = {}
    for file in (cards / "wild").glob("*.json"):
        try:
            card = read_card(file.read_bytes(), keys=None, source_url=UPSTREAM)
        except CardError:
            found[file.name] = "refuse"
            continue
        found[file.name] = "warn" if card.warnings else "accept"
        served = unsigned(repoint(card.approved, card.endpoints, DOOR))
        assert all(url.startswith(DOOR) for url in urls(served)), file.name
        for field in ("skills", "schemes", "extensions", "provider_url", "documentation_url"):
            assert getattr(served, field) == getattr(card, field), (file.name, field)
    assert found == expected
