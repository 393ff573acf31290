import copy

import pytest
from a2a.compat.v0_3.types import AgentCard as LegacyCard
from a2a.types import AgentCard
from a2a.utils.signing import create_signature_verifier
from google.protobuf.json_format import ParseDict
from jwt import PyJWK

from passavant_protocol.cards import (
    CardError,
    confine,
    new_signing_key,
    public_key,
    read_card,
    repoint,
    route_url,
    routed_endpoints,
    sign_card,
    verify_card,
)
from passavant_protocol.endpoints import Binding
from tests.protocol.cards.samples import (
    DOOR,
    ELSEWHERE,
    SKILL,
    UPSTREAM,
    card_0_3,
    card_1_0,
    checked,
    encoded,
    interface,
    signed_by_sdk,
    unsigned,
    urls,
    without,
)

MANY = card_1_0(
    interface("rates.example:50051", "GRPC"),
    interface(),
    interface(version="0.3"),
    interface(f"{UPSTREAM}/rest", "HTTP+JSON", tenant="north"),
    interface(ELSEWHERE),
)
FLOW = {"tokenUrl": "https://id.example/token", "scopes": {"https://id.example/read": "Read"}}
EXTENSION = {"uri": "https://ext.example/v1", "params": {"schema": {"url": "https://ext.example/v1.json"}}}
NEEDED = {
    "description": "See https://rates.example/help.",
    "documentationUrl": "https://rates.example/docs",
    "iconUrl": "https://rates.example/icon.png",
    "provider": {"organization": "Rates", "url": "https://rates.example"},
    "capabilities": {"extensions": [EXTENSION]},
    "skills": [SKILL | {"examples": ["Read https://news.example"], "extensions": [EXTENSION["uri"]]}],
    "metadata": {EXTENSION["uri"]: {"level": 2}},
    "authentication": {"schemes": ["OAuth2"], "credentials": '{"tokenUrl": "https://id.example/token"}'},
    "security": [{"old": ["https://id.example/read"]}],
    "securityRequirements": [{"schemes": {"new": {"list": ["https://id.example/read"]}}}],
    "securitySchemes": {
        "old": {"type": "oauth2", "flows": {"clientCredentials": FLOW, "deviceCode": FLOW}},
        "new": {
            "oauth2SecurityScheme": {"flows": {"password": FLOW}, "oauth2MetadataUrl": "https://id.example"}
        },
        "typed": {"scheme": {"$case": "oauth2SecurityScheme", "value": {"flows": FLOW}}},
        "oidc": {"type": "openIdConnect", "openIdConnectUrl": "https://id.example/configuration"},
    },
}


def through_the_door(card):
    read = unsigned(card)
    return repoint(read.approved, read.endpoints, DOOR)


def test_each_further_url_of_a_binding_gets_a_slot_and_grpc_is_dropped():
    assert through_the_door(MANY)["supportedInterfaces"] == [
        interface(DOOR),
        interface(DOOR, version="0.3"),
        interface(DOOR, "HTTP+JSON", tenant="north"),
        interface(f"{DOOR}/~2"),
    ]


@pytest.mark.parametrize(
    ("rest", "upstreams", "left_over"),
    [
        ("", [UPSTREAM, UPSTREAM], ""),
        ("/~2", [ELSEWHERE], ""),
        ("/~2/tasks/1", [ELSEWHERE], "/tasks/1"),
        ("/~3", [], ""),
        *[(rest, [UPSTREAM, UPSTREAM], rest) for rest in ("/~0", "/~1", "/~02", "/~2x", "/~٢", "/~2\n")],
    ],
)
def test_a_path_at_the_door_leads_back_to_its_endpoints(rest, upstreams, left_over):
    found, left = routed_endpoints(unsigned(MANY).endpoints, Binding.JSONRPC, rest)
    assert ([endpoint.url for endpoint in found], left) == (upstreams, left_over)


def test_all_hundred_slots_lead_back():
    endpoints = unsigned(card_1_0(*[interface(f"{UPSTREAM}/{n}") for n in range(100)])).endpoints
    for endpoint in endpoints:
        rest = route_url(f"{DOOR}/", endpoints, endpoint).removeprefix(DOOR)
        assert routed_endpoints(endpoints, Binding.JSONRPC, rest) == ((endpoint,), "")


def test_an_agent_with_only_grpc_has_no_route():
    with pytest.raises(CardError, match="only gRPC"):
        through_the_door(card_1_0(interface("rates.example:443", "GRPC")))


def test_rewriting_misses_no_place_where_a_client_looks_for_an_address():
    card = card_0_3(
        supportedInterfaces=[interface(), interface("wss://rates.example", "WEBSOCKET")],
        additionalInterfaces=[{"url": ELSEWHERE, "transport": "JSONRPC"}],
    )
    served = through_the_door(card)
    assert (served["url"], served["protocolVersion"]) == (DOOR, "0.3.0")
    assert served["additionalInterfaces"] == [{"url": f"{DOOR}/~2", "transport": "JSONRPC"}]
    assert [each["url"] for each in served["supportedInterfaces"]] == [DOOR, DOOR, f"{DOOR}/~2"]


@pytest.mark.parametrize("make", [card_0_3, card_1_0])
def test_what_clients_need_comes_through_whole(make):
    served = through_the_door(make(**NEEDED))
    assert {name: served.get(name) for name in NEEDED} == NEEDED


def test_an_unknown_field_loses_its_addresses_and_nothing_else():
    schema = {"type": "object", "required": ["amount"]}
    card = card_0_3(
        a2aEndpoint=UPSTREAM,
        grpc="Rates.example:443",
        vendor={"mirrors": [ELSEWHERE, "none"], "opens": "09:30", UPSTREAM: "jsonrpc"},
        skills=[SKILL | {"inputSchema": {"$schema": "https://json-schema.org/schema", **schema}}],
    )
    assert without(through_the_door(card), "preferredTransport") == card_0_3(
        url=DOOR, vendor={"mirrors": ["none"], "opens": "09:30"}, skills=[SKILL | {"inputSchema": schema}]
    )


def test_rewriting_leaves_no_stale_signature_and_does_not_touch_its_input():
    read = checked(signed_by_sdk(card_1_0()))
    before = copy.deepcopy(read.approved)
    assert "signatures" not in repoint(read.approved, read.endpoints, DOOR)
    assert read.approved == before


@pytest.mark.parametrize(
    "stray",
    [
        {"url": ELSEWHERE},
        {"Supported_Interfaces": [interface(ELSEWHERE)]},
        {"additionalInterfaces": [{"url": ELSEWHERE, "transport": "JSONRPC"}]},
        {"supportedInterfaces": [interface(URL=ELSEWHERE)]},
        {"supportedInterfaces": [interface(), interface(ELSEWHERE, "WEBSOCKET")]},
        {"supportedInterfaces": [interface(tenant="elsewhere")]},
    ],
)
def test_an_extended_card_brings_no_endpoint_of_its_own(stray):
    endpoints, extended = unsigned(card_1_0()).endpoints, signed_by_sdk(card_1_0()) | stray
    for served, url in [(confine(extended, endpoints), UPSTREAM), (repoint(extended, endpoints, DOOR), DOOR)]:
        assert b"elsewhere" not in encoded(served)
        assert (urls(unsigned(served)), "signatures" in served) == ([url], False)


def test_an_extended_card_with_only_approved_endpoints_keeps_its_signature():
    extended = signed_by_sdk(MANY | {"skills": [SKILL, SKILL | {"id": "members"}]})
    assert confine(extended, unsigned(MANY).endpoints) == extended


def test_a_1_0_card_with_a_0_3_interface_is_served_so_that_0_3_clients_read_it():
    bearer = {"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}
    read = checked(signed_by_sdk(MANY | {"securitySchemes": bearer, "description": ""}))
    assert LegacyCard.model_validate(read.approved).url == UPSTREAM
    assert "signatures" in read.approved


def test_the_sdk_accepts_the_registrys_signature():
    key = new_signing_key()
    served = sign_card(through_the_door(MANY), key)
    verify = create_signature_verifier(lambda kid, jku: PyJWK(public_key(key)), ["ES256"])
    verify(ParseDict(served, AgentCard(), ignore_unknown_fields=True))
    assert verify_card(encoded(served), [public_key(key)]).result == "verify"


def test_none_of_the_registrys_signatures_vouches_for_another_address():
    key = new_signing_key()
    served = sign_card(through_the_door(card_0_3()), key)
    assert urls(read_card(encoded(served), keys=[public_key(key)])) == [DOOR]
    assert verify_card(encoded(served | {"url": ELSEWHERE}), [public_key(key)]).result == "fail"
