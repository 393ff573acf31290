"""The cards that the routes door serves, which only the registry can sign."""

import msgspec

from passavant_policies.snapshot import Agent
from passavant_protocol.cards import parse_card, public_key, repoint, sign_card
from passavant_protocol.urls import Url
from passavant_registry.errors import Invalid, NotFound
from passavant_registry.fleet.snapshots import GRANTS_IN_FORCE
from passavant_registry.registry import Registry
from passavant_registry.store.tables import AgentRow

# An extended card comes through the gateway, which must not get another agent's identity signed.
_IDENTITY = ("name", "provider")


def served_card(registry: Registry, name: str, base_url: str, extended: bytes) -> bytes:
    with registry.database.read() as session:
        grant = session.exec(GRANTS_IN_FORCE.where(AgentRow.name == name)).first()
    if not grant:
        raise NotFound("no approved agent has this name")
    if not Url.parse(base_url).path.rstrip("/").endswith(f"/agents/{name}"):
        raise Invalid(f"a served card points at /agents/{name}")
    agent = msgspec.json.decode(grant, type=Agent)
    card = approved = parse_card(agent.card.encode())
    if extended:
        card = {field: value for field, value in parse_card(extended).items() if field not in _IDENTITY}
        card |= {field: approved[field] for field in _IDENTITY if field in approved}
    return msgspec.json.encode(sign_card(repoint(card, agent.endpoints, base_url), registry.keys.cards))


def public_keys(registry: Registry) -> dict[str, object]:
    return {"keys": [public_key(registry.keys.cards)]}
