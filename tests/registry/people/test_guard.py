import pytest
from starlette.responses import PlainTextResponse

from passavant_registry.actors import OWNER
from passavant_registry.api.app import create_app
from passavant_registry.errors import Invalid
from passavant_registry.people.settings import PeopleSettings
from tests.registry.ui.kit import Browser

BEHIND_AN_INGRESS = PeopleSettings(ui_url="https://registry.example", ui_hosts=("Registry.Passavant.svc",))


@pytest.fixture
def browser(registry):
    app = create_app(registry, BEHIND_AN_INGRESS)
    for probe in ("/readyz", "/metrics"):
        app.add_api_route(probe, lambda: PlainTextResponse("ok"))
    return Browser(registry, OWNER, BEHIND_AN_INGRESS, app)


def test_dns_rebinding_reaches_nothing(browser):
    for host in ("attacker.example", "127.0.0.1.attacker.example", "x.registry.example", "a@localhost", ""):
        for path in ("/", "/sign-in", "/healthz", "/metrics", "/api/v1/agents", "/static/base.css"):
            assert browser.get(path, headers={"Host": host}).status_code == 421, (host, path)


def test_probes_need_no_sign_in_under_any_of_its_own_names(browser):
    browser.cookies.clear()
    for host in ("REGISTRY.example.", "registry.passavant.svc:8000", "localhost:1", "[::1]:8000", "10.1.2.3"):
        for path in ("/healthz", "/readyz", "/metrics"):
            assert browser.get(path, headers={"Host": host}, follow_redirects=False).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://attacker.example"},
        {"Origin": "null"},
        {"Origin": "http://registry.example"},
        {"Origin": "https://registry.example:8443"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_cannot_post_even_with_the_csrf_token(browser, headers):
    form = {"csrf": browser.csrf, "name": "edge"}
    assert browser.post("/gateways", data=form, headers=headers).status_code == 403
    assert browser.post("/sign-in/link", data=form, headers=headers).status_code == 403
    assert (
        browser.post("/gateways", data=form, headers={"Origin": "https://registry.example"}).status_code
        == 200
    )


def test_every_answer_has_the_strict_policy(browser):
    for path in (
        "/",
        "/sign-in",
        "/nothing",
        "/readyz",
        "/api/v1/agents",
        "/link/v1/snapshot",
        "/static/icon.svg",
    ):
        headers = browser.get(path).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Cache-Control"] == ("no-cache" if "static" in path else "no-store")


def test_an_open_folder_leads_to_nothing_closed(browser):
    browser.cookies.clear()
    for path in (
        "/static/%2e%2e/site.py",
        "/static/%2e%2e/inbox",
        "/sign-in/%2e%2e/inbox",
        "/link/v1/%2e%2e/x",
    ):
        assert browser.get(path, follow_redirects=False).status_code == 404


def test_a_form_past_the_limit_is_refused(browser):
    assert browser.post("/sign-in/link", data={"code": "x" * 5_000}).status_code == 413
    assert browser.submit("/agent-request", card="x" * (9 << 20)).status_code == 413


OIDC = {"oidc_issuer": "https://id.example", "oidc_client_id": "ui", "oidc_roles": ("staff=requester",)}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ui_url": "registry.example"}, "PASSAVANT_UI_URL: not an absolute"),
        ({"ui_url": "https://example.com/registry"}, "no path"),
        ({"session_seconds": 0}, "from a second"),
        ({**OIDC, "oidc_roles": ()}, "needs all of"),
        ({**OIDC, "oidc_roles": ("staff=boss",)}, "'staff=boss' is not GROUP=ROLE"),
        ({**OIDC, "oidc_issuer": "http://id.example"}, "take https"),
        ({**OIDC, "ui_url": "http://registry.example"}, "take https"),
    ],
)
def test_unsafe_or_broken_settings_are_named(settings, cause):
    with pytest.raises(Invalid, match=cause):
        PeopleSettings(**settings)
