import json

import pytest

from passavant_protocol.cards import new_signing_key, public_key, read_card, thumbprint
from passavant_registry.access.callers import CallerRequest, add_caller
from passavant_registry.actors import OWNER
from passavant_registry.agents import issuers
from passavant_registry.agents.approvals import approve_agent, revoke_agent
from passavant_registry.agents.forms import Approval
from passavant_registry.agents.publishing import publish_agent, unpublish_agent
from passavant_registry.errors import Conflict, Invalid
from passavant_registry.fleet.gateways import OWN_GATEWAY
from passavant_registry.fleet.served_cards import public_keys, served_card
from passavant_registry.fleet.snapshots import current_snapshot
from passavant_registry.models import Reasoned
from tests.registry.kit import KEY, admit, ask, callable_agents, card, jwks

CLAIMS = {"issuer": "https://id.partner.example", "subject": "broker", "audience": "passavant"}


def add(registry, name="partner", **fields):
    return add_caller(registry, OWNER, CallerRequest.parse({"name": name, "zone": "remote", **fields}))


def test_only_an_approved_local_agent_is_published_and_only_while_it_stays_one(registry):
    admit(registry, "far")
    with pytest.raises(Conflict, match="local"):
        publish_agent(registry, OWNER, "far", Reasoned())
    admit(registry, zone="local")
    for close in (
        lambda: unpublish_agent(registry, OWNER, "rates", Reasoned()),
        lambda: (
            revoke_agent(registry, OWNER, "rates", Reasoned()),
            approve_agent(registry, OWNER, "rates", Approval()),
        ),
        lambda: admit(registry, zone="remote", replace=True),
    ):
        publish_agent(registry, OWNER, "rates", Reasoned())
        assert callable_agents(registry)["rates"].published
        close()
        assert not callable_agents(registry)["rates"].published


@pytest.mark.parametrize(
    "older", [{}, {"url": "https://rates.partner.example/a2a", "supportedInterfaces": []}]
)
def test_a_published_card_asks_for_the_gateways_bearer_token(registry, older):
    own = {"securitySchemes": {"inside": {"type": "apiKey", "in": "header", "name": "X-Inside"}}}
    admit(registry, zone="local", card=json.dumps(card(**own) | older), allow_unsigned="Ours")
    publish_agent(registry, OWNER, "rates", Reasoned())
    served = served_card(
        registry, OWN_GATEWAY, "rates", "https://gateway.example/agents/rates", b"", bearer=True
    )
    assert b"X-Inside" not in served
    read = read_card(served, keys=public_keys(registry)["keys"])
    assert (read.verification.result, read.credential.name) == ("verify", "Authorization")


def test_a_jwt_caller_follows_its_key_set(registry):
    def trust(key):
        request = issuers.IssuerRequest(name="partner", domains=["partner.example"], jwks=jwks(key))
        issuers.put_issuer(registry, OWNER, request)

    trust(KEY)
    assert add(registry, **CLAIMS, keys="partner", push_hosts=["Hooks.partner.example"]).token == ""
    before = current_snapshot(registry)
    assert [(host.host, host.port) for host in before.callers[0].push_hosts] == [
        ("hooks.partner.example", 443)
    ]

    trust(rotated := new_signing_key())
    after = current_snapshot(registry)
    assert after.serial > before.serial
    assert [key["x"] for key in json.loads(after.callers[0].jwt.keys)["keys"]] == [public_key(rotated)["x"]]

    issuers.revoke_key(registry, OWNER, issuers.KeyRevocation(thumbprint=thumbprint(rotated)))
    assert current_snapshot(registry).serial > after.serial
    assert current_snapshot(registry).callers == ()


def test_an_identity_is_whole_and_stands_for_one_caller(registry):
    for fields in (CLAIMS, {"jwks": jwks()}, {**CLAIMS, "keys": "nobody"}, {"push_hosts": ["10.0.0.1:443"]}):
        with pytest.raises(Invalid):
            add(registry, **fields)
    add(registry, **CLAIMS, jwks=jwks())
    with pytest.raises(Conflict, match="stand for partner"):
        add(registry, "other", **CLAIMS, jwks=jwks())


def test_a_remote_caller_never_has_a_local_agents_name(registry):
    admit(registry, "a", zone="local")
    with pytest.raises(Conflict):
        add(registry, "a")
    add(registry, "b")
    with pytest.raises(Conflict):
        ask(registry, "b", zone="local")
