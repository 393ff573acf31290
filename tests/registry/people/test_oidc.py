"""Against a provider that can be made to lie. The browser tests use a real one."""

import base64
import hashlib
import json
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from jwcrypto.common import base64url_encode
from jwcrypto.jwk import JWK
from jwcrypto.jwt import JWT

from passavant_registry.actors import OWNER
from passavant_registry.history import list_acts
from passavant_registry.people.persons import list_people
from passavant_registry.people.settings import PeopleSettings
from tests.registry.ui.kit import Browser

KEY = JWK.generate(kty="EC", crv="P-256", kid="current")
ADDRESS = "staff.member@company.example"


def signed(claims, key=KEY, algorithm="ES256"):
    token = JWT({"alg": algorithm, "kid": "current"}, claims)
    token.make_signed_token(key)
    return token.serialize()


class SignIn:
    def __init__(self, registry, provider, secret="s3cret/+", **discovery):
        self.provider, url = provider, provider.url
        endpoints = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "userinfo")}
        configuration = {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints, **discovery}
        provider.pages["/.well-known/openid-configuration"] = json.dumps(configuration)
        provider.pages["/keys"] = json.dumps({"keys": [KEY.export_public(as_dict=True)]})
        roles = ("security=approver", "security=auditor", "cn=root=admin")
        settings = PeopleSettings(
            oidc_issuer=url, oidc_client_id="ui", oidc_client_secret=secret, oidc_roles=roles
        )
        self.browser = Browser(registry, settings=settings)
        self.browser.follow_redirects = False

    def start(self, wanted=""):
        reply = self.browser.get("/sign-in/start", params={"next": wanted})
        self.asked = dict(parse_qsl(urlsplit(reply.headers["Location"]).query))
        return self

    def finish(self, sign=signed, state=None, **changes):
        claims = {
            "iss": self.provider.url,
            "aud": "ui",
            "exp": time.time() + 60,
            "nonce": self.asked["nonce"],
        }
        claims |= {"sub": ADDRESS, "email": ADDRESS, "groups": ["security", "staff"], **changes}
        token = sign({name: value for name, value in claims.items() if value is not None})
        self.provider.pages["/token"] = json.dumps({"id_token": token, "access_token": "access"})
        query = {"code": "the-code", "state": self.asked["state"] if state is None else state}
        return self.browser.get("/sign-in/callback", params=query)

    @property
    def succeeded(self):
        return self.browser.get("/").status_code == 200

    def exchange(self):
        ((_, headers, body),) = (request for request in self.provider.requests if request[0] == "/token")
        return headers, dict(parse_qsl(body.decode()))


def test_groups_become_roles_and_the_log_knows_only_an_id(registry, partner):
    sign_in = SignIn(registry, partner).start("/agents?tag=a+b")
    assert sign_in.finish().headers["Location"] == "/agents?tag=a+b"
    assert sign_in.succeeded
    (someone,) = list_people(registry, OWNER)
    assert (someone.name, someone.roles) == (ADDRESS, ["approver", "auditor"])
    acts = list_acts(registry, OWNER)
    assert [(act.actor, act.action) for act in acts] == [
        (someone.id, "person.sign_in"),
        (someone.id, "person.roles"),
    ]
    assert "staff.member" not in repr(acts)

    headers, form = sign_in.exchange()
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"ui:s3cret%2F%2B"
    challenge = base64url_encode(hashlib.sha256(form["code_verifier"].encode()).digest())
    assert (sign_in.asked["code_challenge_method"], sign_in.asked["code_challenge"]) == ("S256", challenge)
    assert form["code_verifier"] not in sign_in.asked.values()


@pytest.mark.parametrize(("secret", "sent"), [("", None), ("s3cret", "s3cret")])
def test_a_client_that_cannot_use_basic_names_itself_in_the_form(registry, partner, secret, sent):
    sign_in = SignIn(registry, partner, secret, token_endpoint_auth_methods_supported=["client_secret_post"])
    sign_in.start().finish(aud=["ui", "api"], azp="ui", groups="cn=root")
    headers, form = sign_in.exchange()
    assert (headers["Authorization"], form["client_id"], form.get("client_secret")) == (None, "ui", sent)
    assert list_people(registry, OWNER)[0].roles == ["admin"]


def unsigned(claims):
    return ".".join([base64url_encode('{"alg":"none"}'), base64url_encode(json.dumps(claims)), ""])


LIES = {
    "another browser's state": {"state": "0" * 64},
    "no state": {"state": ""},
    "another sign-in's nonce": {"nonce": "0" * 64},
    "no nonce": {"nonce": None},
    "another issuer": {"iss": "https://other.example"},
    "another audience": {"aud": "other"},
    "another party": {"aud": ["ui", "other"], "azp": "other"},
    "expired": {"exp": 1_000},
    "no expiry": {"exp": None},
    "no subject": {"sub": None},
    "another key": {"sign": lambda claims: signed(claims, JWK.generate(kty="EC", crv="P-256"))},
    "the client's secret as key": {
        "sign": lambda claims: signed(claims, JWK.from_password("s" * 32), "HS256")
    },
    "no signature": {"sign": unsigned},
    "no token": {"sign": lambda claims: "words"},
}


@pytest.mark.parametrize("lie", LIES)
def test_nobody_is_signed_in_on(registry, partner, lie):
    sign_in = SignIn(registry, partner).start()
    reply = sign_in.finish(**LIES[lie])
    assert reply.status_code == 401
    assert ADDRESS not in reply.text
    assert not sign_in.succeeded
    assert list_acts(registry, OWNER) == []


def test_a_callback_is_refused_in_a_browser_that_did_not_start_it(registry, partner):
    sign_in = SignIn(registry, partner).start()
    sign_in.browser.cookies.clear()
    assert sign_in.finish().status_code == 401
    assert "/token" not in [path for path, _, _ in partner.requests]


def test_the_providers_refusal_is_passed_on(registry, partner):
    sign_in = SignIn(registry, partner).start()
    answer = {"state": sign_in.asked["state"], "error": "invalid_scope"}
    assert "(invalid_scope)" in sign_in.browser.get("/sign-in/callback", params=answer).text


def test_someone_with_no_mapped_group_is_told_so(registry, partner):
    sign_in = SignIn(registry, partner).start()
    assert "none of your groups" in sign_in.finish(groups=["staff", "Security", {"security": 1}]).text
    assert not sign_in.succeeded


@pytest.mark.parametrize("subject", [ADDRESS, "someone else"])
def test_groups_missing_from_the_token_come_from_that_persons_user_info(registry, partner, subject):
    partner.pages["/userinfo"] = json.dumps({"sub": subject, "groups": ["security"]})
    sign_in = SignIn(registry, partner).start()
    sign_in.finish(groups=None)
    assert sign_in.succeeded == (subject == ADDRESS)


@pytest.mark.parametrize(
    "wanted", ["//x.example", "/\\x.example", "https://x.example", "/\t/x.example", "/\n"]
)
def test_signing_in_never_leads_to_another_site(registry, partner, wanted):
    assert SignIn(registry, partner).start(wanted).finish().headers["Location"] == "/"


def test_a_sign_in_begun_under_another_name_moves_to_the_uis_own(registry, partner):
    reply = SignIn(registry, partner).browser.get("/sign-in/start", headers={"Host": "localhost:8000"})
    assert reply.headers["Location"].startswith("http://127.0.0.1:8000/sign-in/start")


@pytest.mark.parametrize(
    ("discovery", "cause"),
    [
        ({"issuer": "https://other.example"}, "another name"),
        ({"authorization_endpoint": "http://id.example/"}, "plain HTTP"),
        ({"jwks_uri": 7}, "configuration failed"),
    ],
)
def test_a_provider_that_is_set_up_wrongly_is_named(registry, partner, discovery, cause):
    reply = SignIn(registry, partner, **discovery).browser.get("/sign-in/start")
    assert reply.status_code == 503
    assert cause in reply.text
