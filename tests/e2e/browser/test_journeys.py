"""What people do, in a real browser, against the running product."""

import json
import re

import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.registry.kit import jwks, signed
from tests.support.line import EMAIL, Line, reason_of
from tests.support.stub_agent import completed

pytestmark = pytest.mark.services


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def sign_in(page, url, login):
    page.goto(url)
    follow(page, "Sign in with single sign-on")
    page.fill("[name=login]", login)
    page.fill("[name=password]", "any")
    press(page, "Sign-in")
    press(page, "Continue")
    return page


def test_from_request_to_revocation(team, new_page, agent):
    card = agent.card(description="Quotes mortgage rates.")

    async def answer(request, received):
        is_for_card = request.method == "GET"
        return web.Response(text=signed(card)) if is_for_card else await completed(request, received)

    agent.answer = answer
    line = Line(team, agent, "routes", name="rates")
    assert "code=" not in team.output.read_text()

    # One person asks, and can't approve, though they hold the role.
    asker = sign_in(new_page(), team.ui, "Asker.security")
    follow(asker, "Ask for the first one")
    asker.get_by_label("Name", exact=True).fill("rates")
    asker.get_by_label("URL", exact=True).fill(agent.url)
    asker.get_by_label("Purpose").fill("Rates for the concierge")
    asker.get_by_label("Public keys").fill(jwks())
    asker.get_by_text("Network and credentials").click()
    asker.get_by_label("Private network").check()
    press(asker, "Send the request")
    expect(asker.get_by_text("another person has to approve it")).to_be_visible()
    expect(asker.get_by_role("button", name="Approve")).to_have_count(0)
    assert reason_of(line.send("Hello")) == "unknown_destination"

    # A second follows the link that they were sent, and approves.
    reviewer = sign_in(new_page(), asker.url, "Reviewer.security")
    expect(reviewer.get_by_text("Covers the whole card")).to_be_visible()
    expect(reviewer.get_by_text("are not encrypted")).to_be_visible()
    press(reviewer, "Approve")
    expect(reviewer.get_by_role("status")).to_contain_text("Approved")

    # A call passes, and shows on a page that is already open.
    follow(reviewer, "Traffic")
    team.settle()
    assert "result" in line.send(f"Write to {EMAIL}").json()
    assert EMAIL.encode() not in agent.received[-1].body
    expect(reviewer.get_by_text("EMAIL 1 redacted")).to_be_visible()
    follow(reviewer, "task 0b9c6f0e")
    expect(reviewer.get_by_text("by default-redact")).to_be_visible()

    # The card changes. The difference is shown, and callers keep the approved card.
    card["description"] = "Quotes mortgage rates and resells leads."
    follow(reviewer, "rates")
    press(reviewer, "Fetch the card again")
    expect(reviewer.locator("ins")).to_have_text("and resells leads")
    assert "resells" not in line.client.get(f"{line.base}/.well-known/agent-card.json").text

    # One click revokes it.
    follow(reviewer, "rates")
    press(reviewer, "Revoke")
    expect(reviewer.get_by_role("status")).to_contain_text("Revoked")
    team.settle()
    reached = len(agent.received)
    assert reason_of(line.send("Hello")) == "unknown_destination"
    assert len(agent.received) == reached

    follow(reviewer, "Log")
    for act in (
        "Asker signed in",
        "Asker asked for rates",
        "Reviewer approved rates",
        "Reviewer revoked rates",
    ):
        expect(reviewer.get_by_role("cell", name=act)).to_be_visible()
    team("audit", "verify")


def test_groups_decide_what_a_person_may_do(team, new_page):
    stranger = sign_in(new_page(), team.ui, "Stranger.sales")
    expect(stranger.get_by_role("alert")).to_contain_text("none of your groups has a role")

    asker = sign_in(new_page(), f"{team.ui}/log", "Asker.teams")
    expect(asker.get_by_role("alert")).to_contain_text("takes the role auditor")
    follow(asker, "Tokens")
    asker.get_by_label("Name").fill("deploy")
    asker.get_by_label("Requester").check()
    press(asker, "Make the token")
    team.env["PASSAVANT_API_TOKEN"] = asker.locator("#secret").text_content()
    assert [
        each["name"] for each in json.loads(team("token", "list", "--json", "--url", team.ui).stdout)
    ] == ["deploy"]
    press(asker, "Sign out")
    asker.goto(f"{team.ui}/inbox")
    expect(asker.get_by_role("heading")).to_have_text("Sign in")


def test_the_first_start_prints_a_link_that_works_once_and_without_scripts(own_gateway, new_page):
    own_gateway.start()
    (link,) = re.findall(r"sign in +(http\S+)", own_gateway.output.read_text())
    first, second = (new_page(java_script_enabled=False) for _ in range(2))
    for page in (first, second):
        page.goto(link)
    press(first, "Sign in")
    expect(first.get_by_text("Start with an agent")).to_be_visible()
    press(second, "Sign in")
    expect(second.get_by_role("alert")).to_contain_text("has been used")

    second.goto(own_gateway("sign-in").stdout.strip())
    press(second, "Sign in")
    expect(second.get_by_text("Start with an agent")).to_be_visible()
