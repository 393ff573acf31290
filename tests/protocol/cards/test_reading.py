import hashlib

import msgspec
import pytest

from passavant_protocol.cards import Card, CardError, Credential, card_urls, read_card
from passavant_protocol.endpoints import Binding, Endpoint
from tests.protocol.cards.samples import (
    ELSEWHERE,
    UPSTREAM,
    card_0_3,
    card_1_0,
    checked,
    encoded,
    interface,
    signed,
    signed_by_sdk,
    unsigned,
    urls,
    without,
)


@pytest.mark.parametrize(("card", "version"), [(card_1_0(), "1.0"), (card_0_3(), "0.3.0")])
def test_a_clean_card_is_read_without_warnings(card, version):
    read = unsigned(card | {"vendor": {"inbox": ELSEWHERE}})
    assert read.endpoints == (Endpoint(UPSTREAM, Binding.JSONRPC, version),)
    assert (read.name, read.skills[0].tags, read.capabilities) == ("Rates", ("rates",), ("streaming",))
    assert (read.warnings, read.verification) == ((), None)
    assert msgspec.convert(msgspec.to_builtins(read), Card) == read


@pytest.mark.parametrize(
    ("card", "warning"),
    [
        (without(card_0_3(), "protocolVersion"), "version is not stated"),
        (card_0_3(authentication={"schemes": ["Bearer"]}), "0.1 is not interpreted"),
        (card_0_3(protocolVersion="1.0"), "claims version 1.0"),
        (card_0_3(preferredTransport="rest"), "is read as HTTP+JSON"),
        (card_0_3(capabilities=["streaming"]), "$.capabilities is not an object"),
        (without(card_0_3(), "skills"), "lacks skills"),
        (without(card_1_0(supported_interfaces=[interface()]), "supportedInterfaces"), "is read as $.supp"),
        (card_1_0(url=UPSTREAM), "mixes fields"),
        (card_1_0(interface(), interface(ELSEWHERE, "WEBSOCKET")), "unknown binding 'WEBSOCKET'"),
    ],
)
def test_an_untidy_card_is_taken_with_a_warning(card, warning):
    read = unsigned(card)
    assert set(urls(read)) == {UPSTREAM}
    assert any(warning in each for each in read.warnings), read.warnings


def test_the_text_false_is_not_true():
    assert unsigned(card_0_3(capabilities={"streaming": "False"})).capabilities == ()


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b'{\n "name": 1 // note\n}', "line 2, column 12"),
        (b"[]", "not a JSON object"),
        (b'{"a": NaN}', "out of range"),
        (b'{"a": 1e999}', "out of range"),
        (b'{"a": "\\ud800"}', "lone surrogate"),
        (b'{"a": {"b": 1, "b": 1}}', "duplicate key"),
        (b"[" * 100_000, "nested more than"),
        (b" " * (1 << 20) + b"{}", "over 1,048,576 bytes"),
        (encoded(card_1_0(skills=[{}] * 25_000)), "more than 25,000 JSON objects"),
        (encoded({"agentCard": card_1_0()}), "no `name`"),
        (encoded(without(card_0_3(a2aEndpoint=UPSTREAM), "url")), "no `url`"),
        (encoded(card_0_3(skills=["quote"])), r"skills\[0\] is not an object"),
        (encoded(card_0_3(url="YOUR_URL")), "not an absolute"),
        (encoded(card_0_3(url="https://me:pw@rates.example/")), "user names"),
        (encoded(card_0_3(url="/a2a")), "a relative URL"),
        (encoded(card_0_3(url="http://0.0.0.0:9999")), "0.0.0.0:9999, an address to listen on"),
        (encoded(card_0_3(url="http://[::]:8080/")), r"\[::\]:8080, an address to listen on"),
        (encoded(card_0_3(URL=ELSEWHERE)), "in two ways"),
        (encoded(card_1_0(*[interface()] * 101)), "more than 100 endpoints"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_usable_card_is_refused_naming_the_cause(data, why):
    with pytest.raises(CardError, match=why):
        read_card(data, keys=None)


def test_endpoints_have_one_spelling_and_are_merged():
    again = [{"url": "HTTPS://Rates.Example.:443/a2a", "transport": "JSONRPC"}]
    assert urls(unsigned(card_0_3(additionalInterfaces=again))) == [UPSTREAM]


def test_a_legacy_url_does_not_open_a_tenants_endpoint_to_calls_without_a_tenant():
    read = unsigned(card_1_0(interface(tenant="north"), url=UPSTREAM, protocolVersion="0.3.0"))
    assert [endpoint.tenant for endpoint in read.endpoints] == ["north"]


def test_a_relative_endpoint_stays_on_the_cards_origin():
    source = "https://rates.example/cards/rates.json?tenant=7"
    assert unsigned(card_0_3(url="/a2a"), source_url=source).approved["url"] == UPSTREAM
    with pytest.raises(CardError, match="ambiguous"):
        unsigned(card_0_3(url="//elsewhere.example/a2a"), source_url=source)


@pytest.mark.parametrize(
    ("address", "options", "expected"),
    [
        ("rates:50051", {}, "https://rates:50051/"),
        ("rates:50051", {"allow_plain": True}, "http://rates:50051/"),
        ("dns:///rates:50051", {"allow_plain": True}, "http://rates:50051/"),
        ("rates:443", {"allow_plain": True}, "https://rates/"),
        ("grpcs://rates:50051", {"allow_plain": True}, "https://rates:50051/"),
        ("rates:50051", {"allow_plain": True, "source_url": "https://rates/"}, "https://rates:50051/"),
    ],
)
def test_a_bare_grpc_address_has_tls_unless_all_else_is_plain(address, options, expected):
    read = unsigned(card_1_0(interface(address, "GRPC")), **options)
    assert (urls(read), read.approved["supportedInterfaces"][0]["url"]) == ([expected], address)


@pytest.mark.parametrize(
    ("real", "preferred"),
    [("https://rates.example", "/rpc"), ("https://rates.example/", "/"), (UPSTREAM, "/a2a")],
)
def test_the_real_endpoint_takes_its_neighbours_along(real, preferred):
    card = card_1_0(
        interface("http://0.0.0.0:8000/rpc"),
        interface("http://0.0.0.0:8000/rest", "HTTP+JSON"),
        interface("0.0.0.0:50051", "GRPC"),
        interface(ELSEWHERE),
    )
    read = read_card(encoded(signed_by_sdk(card)), keys=None, real_endpoint=real)
    moved = [f"https://rates.example{rest}" for rest in (preferred, "/rest", ":50051/")]
    assert urls(read) == [*moved, ELSEWHERE]
    assert b"0.0.0.0" not in encoded(read.approved)
    assert "signatures" not in read.approved
    assert f"the operator replaced the card's own address with {moved[0]}" in read.warnings


def test_the_real_endpoint_replaces_a_placeholder_and_must_itself_be_usable():
    assert urls(unsigned(card_0_3(url="YOUR_URL"), real_endpoint=UPSTREAM)) == [UPSTREAM]
    for real, why in [("rates.example", "endpoint given can't be used"), ("http://0.0.0.0", "listen on")]:
        with pytest.raises(CardError, match=why):
            unsigned(card_0_3(), real_endpoint=real)


@pytest.mark.parametrize(
    ("scheme", "credential"),
    [
        ({"type": "apiKey", "in": "query", "name": "key"}, Credential("query", "key")),
        ({"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}}, Credential("header", "X-Key")),
        ({"scheme": {"$case": "httpAuthSecurityScheme", "value": {}}}, Credential("header", "Authorization")),
        ({"type": "mutualTLS"}, None),
        ({"type": "apiKey", "in": "header", "name": "Host"}, None),
        ({"type": "apiKey", "in": "header", "name": "X-Key\r\nHost"}, None),
    ],
)
def test_the_credentials_place_is_read_but_cannot_be_a_header_that_routes_the_call(scheme, credential):
    assert unsigned(card_0_3(securitySchemes={"main": scheme})).credential == credential


def test_token_urls_are_listed_so_that_they_can_be_checked():
    scheme = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "https://id.example/token"}}}
    assert unsigned(card_0_3(securitySchemes={"o": scheme})).schemes[0].urls == ("https://id.example/token",)


def test_the_digest_is_a_stored_value_and_never_changes():
    data = '{"url": "https://a.example/", "name": "é", "n": [1.0, 1e2, 0.5, 9007199254740993]}'.encode()
    canonical = b'{"n":[1,100,0.5,9007199254740993],"name":"\\u00e9","url":"https://a.example/"}'
    assert read_card(data, keys=None).digest == hashlib.sha256(canonical).hexdigest()


def test_a_change_that_the_signature_misses_still_changes_the_digest():
    card = signed(card_1_0())
    assert checked(card).digest != checked(card | {"securityRequirements": [{}]}).digest


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        (" https://Rates.example ", ["/.well-known/agent-card.json", "/.well-known/agent.json"]),
        ("https://rates.example/a/", ["/a/.well-known/agent-card.json", "/a/.well-known/agent.json", "/a/"]),
        ("https://rates.example/cards/v1.json?tenant=7", ["/cards/v1.json?tenant=7"]),
        (
            "https://rates.example/a?t=7",
            ["/a?t=7", "/a/.well-known/agent-card.json?t=7", "/a/.well-known/agent.json?t=7"],
        ),
    ],
)
def test_a_card_is_looked_for_below_its_base_and_never_above(source, paths):
    assert card_urls(source) == tuple(f"https://rates.example{path}" for path in paths)


@pytest.mark.parametrize("source", ["rates.example", "file:///card.json", "https://me:secret@rates.example"])
def test_an_unusable_source_is_refused_without_being_quoted(source):
    with pytest.raises(CardError, match="address can't be used") as refusal:
        card_urls(source)
    assert "secret" not in str(refusal.value)
