import pytest

from passavant_registry.access.hosts import list_hosts
from passavant_registry.actors import OWNER, Role
from passavant_registry.agents.issuers import list_issuers
from passavant_registry.agents.review import show_agent
from passavant_registry.history import list_acts
from passavant_registry.people.tokens import token_actor
from tests.registry.kit import admit, ask, callable_agents, card, jwks, signed
from tests.registry.ui.kit import Browser, parsed, person, populate, text_of


@pytest.fixture
def requester(registry):
    return Browser(registry, person(registry, "Requester", Role.REQUESTER, Role.APPROVER))


@pytest.fixture
def approver(registry):
    return Browser(registry, person(registry, "Approver", Role.APPROVER))


def alert(reply):
    return text_of(parsed(reply), "//*[@role='alert']")


def test_a_request_is_approved_by_a_second_person_and_revoked_in_one_click(registry, requester, approver):
    typed = {
        "name": " rates ",
        "card": signed(card()),
        "jwks": jwks(),
        "labels": "b, a  c,",
        "purpose": "1\r\n2",
    }
    review = parsed(requester.press(requester.page("/agent-request"), "Send the request", **typed))
    assert "another person has to approve it" in text_of(review)
    assert "Approve" not in text_of(review, "//button")
    agent = show_agent(registry, OWNER, "rates")
    assert (agent.labels, agent.review.terms.purpose) == (["a", "b", "c"], "1\n2")
    assert requester.submit("/agents/rates/approve", digest=agent.review.digest).status_code == 403

    page = parsed(approver.press(approver.page("/agents/rates/review"), "Approve", until="2100-01-31"))
    assert "until 31 Jan 2100, 00:00:00 UTC" in text_of(page)
    assert "Approver approved it" in text_of(page)
    assert "rates" in callable_agents(registry)
    assert "Revoked." in text_of(parsed(approver.press(page, "Revoke")), "//*[@role='status']")
    assert not callable_agents(registry)
    assert not approver.page("/agents/rates").xpath("//*[@role='status']")

    approver.press(approver.page("/agents/rates/review"), "Reinstate")
    approver.press(approver.page("/agents/rates/review"), "Renew")
    assert callable_agents(registry)["rates"].until is None


def test_the_reviewer_never_approves_other_than_what_was_shown(registry, approver):
    ask(registry)
    shown = approver.page("/agents/rates/review")
    ask(registry, zone="local", replace=True)
    reply = approver.press(shown, "Approve", reason="It looks fine.")
    assert (reply.status_code, alert(reply)) == (
        409,
        "rates has changed since you looked at it: review it again.",
    )
    assert text_of(parsed(reply), "//textarea") == "It looks fine."
    assert Browser(registry, OWNER).submit("/agents/rates/approve").status_code == 422
    assert not callable_agents(registry)


def test_a_rejection_needs_its_reason(registry, approver):
    ask(registry)
    refused = parsed(approver.press(approver.page("/agents/rates/review"), "Reject"))
    assert refused.xpath("//*[@aria-invalid]/@name") == ["reason"]
    assert "No contract." in text_of(parsed(approver.press(refused, "Reject", reason="No contract.")))
    assert show_agent(registry, OWNER, "rates").status == "rejected"


def test_a_refused_form_keeps_all_that_was_typed(requester):
    typed = {
        "name": "Rates Desk",
        "card": '{"a": "</textarea>\u200b"}',
        "zone": "local",
        "allow_private": "on",
    }
    typed |= {"purpose": "Quotes & more", "labels": "a, b", "tenant": '"x"'}
    page = parsed(requester.press(requester.page("/agent-request"), "Send the request", **typed))
    assert dict(page.forms[1].form_values()).items() >= typed.items()
    assert page.xpath("//*[@aria-invalid]/@name") == ["name"]
    assert "lower-case" in text_of(page, "//*[@id='name-note']")


def test_a_hint_names_the_forms_box_and_not_the_commands_option(registry, partner):
    partner.publish()
    owner = Browser(registry, OWNER)
    reply = owner.submit("/agent-request", name="rates", source=partner.url, jwks=jwks())
    assert "“Private network”" in alert(reply) and "--" not in alert(reply)


def test_changing_terms_changes_only_what_was_edited(registry):
    held = {
        "credential": {"kind": "bearer", "secret": "env:RATES_TOKEN"},
        "client_certificate": "file:/c.pem",
    }
    admit(registry, allow_private=True, labels=["a", "b"], purpose="Rates", **held)
    owner = Browser(registry, OWNER)
    owner.press(owner.page("/agent-request?change=rates"), "Send the request", purpose="", allow_private="")
    differences = show_agent(registry, OWNER, "rates").differences
    assert {each.path for each in differences} == {"terms.purpose", "terms.allow_private"}


def test_fetching_again_leads_to_the_difference_or_says_why_not(registry, partner, approver):
    partner.publish()
    admit(registry, **partner.terms)
    page = approver.page("/agents/rates")
    assert "has not changed" in approver.press(page, "Fetch the card again").text
    partner.publish(description="Quotes savings rates.")
    assert text_of(parsed(approver.press(page, "Fetch the card again")), "//ins") == "savings"
    partner.pages.clear()
    assert "could not be fetched" in approver.press(page, "Fetch the card again").text


def test_a_host_is_asked_for_from_the_inbox_and_approved(registry, requester, approver):
    populate(registry)
    (link,) = requester.page("/inbox").xpath("//a[.='Ask as host']/@href")
    requester.press(requester.page(link), "Send the request")
    approver.press(approver.page("/hosts"), "Approve leads.unknown.example:443")
    assert {host.address: host.status for host in list_hosts(registry, OWNER)}[
        "leads.unknown.example:443"
    ] == "approved"
    assert "Unknown destinations" not in text_of(approver.page("/inbox"))


@pytest.mark.parametrize(
    ("path", "typed", "add", "prefix", "remove"),
    [
        ("/callers", {}, "Make its token", "pvc_", "Revoke"),
        ("/gateways", {}, "Make its token", "pvg_", "Revoke"),
        ("/tokens", {"roles": ["requester", "auditor"]}, "Make the token", "pva_", "Revoke"),
        ("/webhooks", {"url": "https://chat.example/hook"}, "Add it", "whsec_", "Remove"),
    ],
)
def test_a_secret_is_shown_once(registry, path, typed, add, prefix, remove):
    admin = person(registry, "Admin", Role.ADMIN)
    browser = Browser(registry, admin)
    page = parsed(browser.press(browser.page(path), add, name="first", **typed))
    secret = text_of(page, "//*[@id='secret']")
    assert secret.startswith(prefix) and secret not in browser.get(path).text
    if path == "/tokens":
        assert token_actor(registry, secret).roles == {"requester", "auditor"}
    browser.press(page, f"{remove} first")
    act = list_acts(registry, OWNER)[0]
    assert (act.actor, act.action) == (admin.id, f"{path[1:-1]}.{remove.lower()}")


def test_revoking_an_issuers_key_says_what_it_suspended(registry):
    owner = Browser(registry, OWNER)
    page = parsed(
        owner.press(
            owner.page("/issuers"), "Trust it", name="partner", domains="partner.example", jwks=jwks()
        )
    )
    admit(registry, issuer="partner")
    key = list_issuers(registry, OWNER)[0].keys[0].thumbprint
    assert "This suspended 1 agent." in owner.press(page, "Revoke it for good", thumbprint=key).text
    owner.press(page, "Remove partner")
    assert not list_issuers(registry, OWNER)


def test_a_local_agent_is_opened_and_closed_to_remote_callers(registry, approver):
    admit(registry, zone="local")
    page = parsed(approver.press(approver.page("/agents/rates"), "Open to remote callers"))
    assert callable_agents(registry)["rates"].published
    approver.press(page, "Close to remote callers")
    assert not callable_agents(registry)["rates"].published
