import copy
import json
import sys
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from passavant_protocol.cards import (
    MAX_CARD_BYTES,
    CardError,
    confine,
    new_signing_key,
    public_key,
    read_card,
    read_keys,
    repoint,
    sign_card,
    verify_card,
)
from tests.protocol.cards.samples import (
    DOOR,
    SKILL,
    UPSTREAM,
    card_0_3,
    card_1_0,
    checked,
    encoded,
    interface,
    public,
    python_json,
    signed,
    signed_by_sdk,
    trusted,
    unsigned,
    urls,
    without,
)

KEY = new_signing_key()
WORDS = [
    *("url", "URL", "tenant", "transport", "protocolBinding", "GRPC", "0.3", "/", "/x", "a:1"),
    *("supported_interfaces", "supportedInterfaces", "additionalInterfaces", "skills", "id", "signatures"),
    *("security", "securityRequirements", "securitySchemes", "schemes", "list", "type", "scheme", "flows"),
    *("$case", "value", "apiKey", "oauth2", "httpAuthSecurityScheme", "params", "extensions", "kty", "crv"),
]
texts = st.sampled_from([*WORDS, "", "https://other.example/", "http://[::]"]) | st.text(max_size=6)
numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.just(10**400)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
OAUTH = {"flows": {"clientCredentials": {"tokenUrl": "https://id.example/", "scopes": {"read": "Read"}}}}
EXTENDED = {"extensions": [{"uri": "urn:limits", "params": {"most": 5}}]}
CURRENT = card_1_0(
    interface(),
    interface(version="0.3"),
    interface("rates.example:50051", "GRPC"),
    capabilities=EXTENDED,
    securitySchemes={"o": {"oauth2SecurityScheme": OAUTH}},
    securityRequirements=[{"schemes": {"o": {"list": ["read"]}}}],
)
LEGACY = card_0_3(
    additionalInterfaces=[{"url": f"{UPSTREAM}/rest", "transport": "HTTP+JSON"}],
    capabilities=EXTENDED,
    securitySchemes={"o": {"type": "oauth2", **OAUTH}},
    security=[{"o": ["read"]}],
)
LEGACY_PAYLOAD = python_json(without(LEGACY, "protocolVersion") | {"securitySchemes": {"o": OAUTH}})
SIGNED = [signed_by_sdk(CURRENT), signed(LEGACY, LEGACY_PAYLOAD)]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers(member)


@st.composite
def altered(draw, originals):
    """A document with a few members added or replaced, at any depth."""
    document = json.loads(json.dumps(draw(st.sampled_from(originals))))
    for _ in range(draw(st.integers(1, 3))):
        found = list(containers(document))
        place = found[draw(st.integers(0, len(found) - 1))]
        if isinstance(place, list):
            place.insert(draw(st.integers(0, len(place))), draw(values))
        else:
            place[draw(st.sampled_from(list(place) or ["a"]) | texts)] = draw(values)
    return document


@settings(max_examples=300)
@given(altered([CURRENT, LEGACY]) | values, st.sampled_from(["", "https://real.example"]))
def test_any_json_is_refused_or_else_read_and_served(card, real):
    try:
        read = unsigned(card, source_url=UPSTREAM, real_endpoint=real)
        served = repoint(read.approved, read.endpoints, DOOR)
    except CardError:
        return
    assert set(urls(unsigned(read.approved))) <= set(urls(read))
    assert all(url.startswith(DOOR) for url in urls(unsigned(sign_card(served, KEY))))


@settings(max_examples=300)
@given(altered(SIGNED))
@example(SIGNED[0])
@example(SIGNED[1])
def test_no_change_to_a_signed_card_changes_where_calls_or_secrets_go(card):
    if verify_card(encoded(card), trusted()).result == "fail":
        assert card not in SIGNED
        return
    read = checked(card)
    assert read.endpoints in [unsigned(CURRENT).endpoints, unsigned(LEGACY).endpoints]
    assert [url for scheme in read.schemes for url in scheme.urls] == ["https://id.example/"]
    assert verify_card(encoded(read.approved), trusted()).result != "fail"


@given(altered([CURRENT, LEGACY]))
def test_no_repointed_card_names_an_upstream_address(extended):
    endpoints = unsigned(CURRENT).endpoints
    served = sign_card(repoint(extended | {"a2aEndpoint": UPSTREAM}, endpoints, DOOR), KEY)
    assert b"rates.example" not in encoded(served)
    with suppress(CardError):
        assert set(urls(unsigned(confine(extended, endpoints)))) <= {each.url for each in endpoints}


@given(altered([public(), public("RS256"), public("EdDSA"), {"keys": [public()]}]))
def test_any_key_set_is_refused_or_else_usable(document):
    try:
        keys = read_keys(encoded(document))
    except CardError:
        return
    assert read_keys(encoded({"keys": keys})) == keys
    for algorithm in ("ES256", "RS256", "EdDSA"):
        assert verify_card(encoded(signed({}, b"other", algorithm=algorithm)), keys).result == "fail"


@settings(max_examples=50)
@given(values)
def test_the_digest_survives_serialising_and_signing_again(value):
    card = card_1_0(vendor=value)
    again = json.dumps(sign_card(card, KEY), indent="\t", sort_keys=True, ensure_ascii=False)
    assert read_card(again.encode("utf-8-sig"), keys=None).digest == unsigned(card).digest


@given(altered([CURRENT, LEGACY]))
def test_the_digest_changes_with_any_content(card):
    if without(card, "signatures") not in (CURRENT, LEGACY):
        with suppress(CardError):
            assert unsigned(card).digest not in (unsigned(CURRENT).digest, unsigned(LEGACY).digest)


def with_skills(count):
    return card_1_0(skills=[SKILL | {"id": f"skill-{n}"} for n in range(count)])


def serve(data):
    read = read_card(data, keys=[public_key(KEY)])
    repoint(read.approved, read.endpoints, DOOR)
    return read


def calls_made(work, *arguments):
    count = 0

    def counter(*_):
        nonlocal count
        count += 1

    previous = sys.getprofile()
    sys.setprofile(counter)
    try:
        work(*arguments)
    finally:
        sys.setprofile(previous)
    return count


def test_ten_times_the_skills_take_ten_times_the_work():
    few, many = (calls_made(serve, encoded(sign_card(with_skills(n), KEY) | {"x": 1})) for n in (50, 500))
    assert many < 11 * few


def test_a_card_of_the_largest_size_is_read():
    data = encoded(sign_card(with_skills(10_000), KEY))
    assert len(data) > 0.8 * MAX_CARD_BYTES
    assert len(serve(data.ljust(MAX_CARD_BYTES)).skills) == 10_000


@pytest.mark.parametrize("is_signed", [True, False])
def test_a_long_key_is_not_copied_for_each_value_under_it(is_signed):
    card = copy.deepcopy(SIGNED[0])
    if is_signed:
        card["capabilities"]["extensions"][0]["params"]["k" * 20_000] = [""] * 5_000
    else:
        card["security"] = [{"k" * 20_000: [0] * 5_000}]
    data, keys = encoded(card), trusted() if is_signed else None
    tracemalloc.start()
    try:
        read_card(data, keys=keys)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000  # a copy for each would take 100 MB
