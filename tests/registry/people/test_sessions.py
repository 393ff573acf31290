import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from passavant_registry.actors import OWNER, Role
from passavant_registry.errors import Unauthenticated
from passavant_registry.history import list_acts
from passavant_registry.people import persons, sessions
from passavant_registry.people.settings import DEFAULT_URL, PeopleSettings
from tests.registry.ui.kit import Browser, parsed, person, text_of


def is_signed_in(browser):
    return browser.get("/inbox", follow_redirects=False).status_code == 200


def follow(browser, link):
    return browser.press(browser.page(link), "Sign in")


def test_a_link_survives_previews_and_works_once(registry):
    link = sessions.sign_in_link(registry, DEFAULT_URL)
    scanner, owner = Browser(registry), Browser(registry)
    scanner.head(link)
    scanner.get(link)
    assert not scanner.cookies
    assert text_of(parsed(follow(owner, link)), "//h1") == "Overview"

    again = follow(scanner, link)
    assert again.status_code == 401
    assert "has been used" in again.text
    assert not is_signed_in(scanner)
    assert [(act.actor, act.action) for act in list_acts(registry, OWNER)] == [
        ("owner", "person.sign_in"),
        ("owner", "person.link"),
    ]


def test_of_those_who_race_for_a_link_one_gets_it(registry):
    code = sessions.sign_in_link(registry, DEFAULT_URL).partition("=")[2]
    with ThreadPoolExecutor(6) as pool:
        tries = [pool.submit(sessions.spend_link, registry, code, 60) for _ in range(6)]
    assert sorted(type(each.exception()).__name__ for each in tries) == ["NoneType", *["Unauthenticated"] * 5]


def test_links_and_sessions_expire(registry, later):
    link, browser = sessions.sign_in_link(registry, DEFAULT_URL), Browser(registry, OWNER)
    assert is_signed_in(browser)
    later(3601)
    assert not is_signed_in(browser)
    assert follow(Browser(registry), link).status_code == 401


@pytest.mark.parametrize("guess", ["", "admin", "changeme", "' OR '1'='1", "\0", "é" * 100])
def test_there_is_no_default_secret(registry, guess):
    sessions.sign_in_link(registry, DEFAULT_URL)
    sessions.start_session(registry, OWNER, 60)
    assert Browser(registry).post("/sign-in/link", data={"code": guess}).status_code == 401
    with pytest.raises(Unauthenticated):
        sessions.session_actor(registry, guess)


def test_a_session_and_its_end_hold_on_every_replica(replica):
    first, second = replica(), replica()
    here, there = Browser(first), Browser(second)
    page = parsed(follow(here, sessions.sign_in_link(second, DEFAULT_URL)))
    there.cookies = dict(here.cookies)
    assert is_signed_in(there)
    assert "signed out" in there.post("/sign-out", data=dict(page.forms[0].form_values())).text
    assert not is_signed_in(here)


@pytest.mark.parametrize("url", [DEFAULT_URL, "https://registry.example"])
def test_the_cookie_is_out_of_reach_of_scripts_and_other_sites(registry, url):
    browser = Browser(registry, settings=PeopleSettings(ui_url=url))
    cookie = follow(browser, sessions.sign_in_link(registry, url)).history[0].headers["Set-Cookie"]
    assert re.search(r"HttpOnly.*SameSite=lax", cookie)
    assert "Domain" not in cookie
    assert cookie.startswith("__Host-") == ("Secure" in cookie) == url.startswith("https")


def test_losing_every_role_or_being_locked_out_ends_a_session(registry):
    demoted = Browser(registry, person(registry, "Demoted", Role.ADMIN))
    leaver = person(registry, "Leaver", Role.ADMIN)
    left = Browser(registry, leaver)
    person(registry, "Demoted", Role.REQUESTER)
    assert demoted.get("/log").status_code == 403
    person(registry, "Demoted")
    assert not is_signed_in(demoted)

    assert is_signed_in(left)
    persons.lock_out(registry, OWNER, leaver.id)
    assert not is_signed_in(left)


def test_locking_out_the_owner_spends_the_links_that_are_still_about(registry):
    code = sessions.sign_in_link(registry, "").partition("=")[2]
    persons.lock_out(registry, OWNER, OWNER.id)
    with pytest.raises(Unauthenticated):
        sessions.spend_link(registry, code, 60)
