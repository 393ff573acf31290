import json

import pytest

from tests.protocol.cards.samples import ELSEWHERE, card_1_0, public, signed_by_sdk


@pytest.fixture
def jwks(tmp_path):
    path = tmp_path / "keys.json"
    path.write_text(json.dumps({"keys": [public()]}))
    return path


def test_a_card_saved_on_windows_verifies(cli, jwks, tmp_path):
    card = tmp_path / "card.json"
    card.write_text(json.dumps(signed_by_sdk(card_1_0()), indent=2), encoding="utf-8-sig", newline="\r\n")
    found = json.loads(cli("card", "verify", card, "--jwks", jwks, "--json").stdout)
    assert (found["result"], found["uncovered"], found["key_id"]) == ("verify", [], "ES256")


def test_what_is_not_signed_is_listed_and_stays_text(cli, jwks):
    card = signed_by_sdk(card_1_0()) | {"url": ELSEWHERE, "\x1b[2J": 1}
    assert cli("card", "verify", "-", "--jwks", jwks, input=json.dumps(card)).stdout.splitlines() == [
        "partial: the signature by 'ES256' holds and leaves out part of the card",
        "  not signed: $.url",
        '  not signed: $["\\u001b[2J"]',
    ]


def test_a_changed_card_is_a_no(cli, jwks):
    card = json.dumps(signed_by_sdk(card_1_0()) | {"name": "Other"})
    found = json.loads(cli("card", "verify", "-", "--jwks", jwks, "--json", input=card, status=1).stdout)
    assert (found["result"], "changed after signing" in found["reason"]) == ("fail", True)


def test_unusable_keys_are_wrong_use(cli, jwks):
    jwks.write_text('{"keys": []}')
    assert "the key set must be" in cli("card", "verify", "-", "--jwks", jwks, input="{}", status=2).stderr
