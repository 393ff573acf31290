"""The cards that the gateway serves, as each SDK reads them."""

import json
import re
from urllib.parse import urlsplit

import pytest

from passavant_protocol.cards import new_signing_key, public_key
from tests.e2e.sdk.paths import each_path
from tests.e2e.sdk.processes import ClientError

CARDS = pytest.mark.parametrize("operation", ["card", "extended_card"])


def addresses(card):
    return set(re.findall(r"(?:127\.0\.0\.1|localhost):\d+", json.dumps(card)))


def stated(cards):
    """JavaScript's server writes empty fields into the card that it makes for 0.3 clients."""

    def without_empty(fields):
        return {name: value for name, value in fields.items() if value not in ("", [], {})}

    return json.loads(json.dumps(cards), object_hook=without_empty)


def skills(card):
    return [skill["id"] for skill in card["skills"]]


@each_path(lambda path: path.door == "proxy" and path.tls and path.client.startswith("python"))
def test_the_proxy_door_serves_the_agents_own_card(stage, path):
    assert stated(stage.through(path)("card")) == stated(stage.direct(path)("card"))


@CARDS
@each_path(lambda path: path.door == "proxy" and path.agent == "python-1" and not path.legacy)
def test_through_the_proxy_door_the_agents_own_signature_holds(stage, path, operation):
    keys = stage.agent(path).keys
    assert stage.direct(path)(operation, keys=keys)
    assert stage.through(path)(operation, keys=keys)


@each_path(lambda path: path.door == "proxy" and path.one_sdk)
def test_the_proxy_door_relays_the_extended_card(stage, path):
    [card] = stage.through(path)("extended_card")
    assert skills(card) == ["echo", "members-only"]
    assert [card] == stage.direct(path)("extended_card")


@CARDS
@each_path(lambda path: path.door == "routes" and path.tls)
def test_the_routes_doors_cards_lead_nowhere_else(stage, path, operation):
    [card] = stage.through(path)(operation)
    assert addresses(card) == {urlsplit(stage.gateway.routes).netloc}
    assert skills(card) == (["echo"] if operation == "card" else ["echo", "members-only"])


# JavaScript's 0.3 has no verifier.
@CARDS
@each_path(lambda path: path.door == "routes" and path.tls and path.client != "node-0.3")
def test_the_routes_doors_cards_pass_the_sdks_own_verifier(stage, path, operation):
    keys = stage.gateway.http.get(f"{stage.gateway.routes}/.well-known/jwks.json").json()
    call = stage.through(path)
    assert call(operation, keys=keys)

    others = [{**public_key(new_signing_key()), "kid": key["kid"]} for key in keys["keys"]]
    with pytest.raises(ClientError, match=r"(?i)no valid signature"):
        call(operation, keys={"keys": others})


@each_path(lambda path: path.one_sdk and (path.binding, path.door, path.tls) == ("JSONRPC", "routes", False))
def test_an_address_without_its_final_slash(stage, path):
    """JavaScript resolves the card's path against the address, and so drops the agent's name."""
    call, url = stage.through(path), f"{stage.gateway.routes}/agents/{stage.agent(path).name}"
    if path.client.startswith("python"):
        assert call("send", "hello", url=url)
    else:
        with pytest.raises(ClientError, match=r"/agents/\.well-known/agent-card\.json: 403"):
            call("send", "hello", url=url)
