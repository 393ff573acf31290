"""Every route of the application, drawn from its own table, against everyone who might ask for it."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from passavant_registry.actors import OWNER, Role
from passavant_registry.api.app import create_app
from passavant_registry.history import list_acts
from passavant_registry.operations import API_PREFIX, ROUTES
from passavant_registry.people import tokens
from passavant_registry.ui.routing import PAGES
from tests.registry.kit import sqlite_only
from tests.registry.ui.kit import Browser, person

pytestmark = sqlite_only

OPEN = {
    ("GET", "/healthz"),
    ("GET", "/.well-known/jwks.json"),
    ("GET", "/sign-in"),
    ("GET", "/sign-in/link"),
    ("POST", "/sign-in/link"),
    ("GET", "/sign-in/start"),
    ("GET", "/sign-in/callback"),
}


@pytest.fixture
def app(registry):
    return create_app(registry)


def closed_routes(app):
    """(method, template, a path that matches it). Signing out comes last, for it ends the session."""
    routes = [
        (method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods or ()
    ]
    assert set(routes) >= OPEN
    closed = [route for route in routes if route not in OPEN and route[0] != "HEAD"]
    closed.sort(key=lambda route: route[1] == "/sign-out")
    assert len(closed) > 80
    return [(method, path, re.sub(r"{[\w:]+}", "999", path)) for method, path in closed]


def roles_of(method, template):
    declared = {(route.method, API_PREFIX + route.path): route.roles for route in ROUTES.values()}
    declared |= {(page.method, page.path): ROUTES[page.operation].roles for page in PAGES if page.operation}
    declared["GET", f"{API_PREFIX}/openapi.json"] = tuple(Role)
    return declared[method, template]


def test_no_route_is_open_to_the_anonymous(registry, app):
    browser = Browser(registry, app=app)
    for method, _, path in closed_routes(app):
        reply = browser.request(method, path, params={"base_url": "x"}, follow_redirects=False)
        if path.startswith((API_PREFIX, "/link/")):
            assert reply.status_code == 401, path
        else:
            assert (reply.status_code, reply.headers["Location"][:8]) == (303, "/sign-in"), path
            assert browser.request(method, path, headers={"Accept": "*/*"}).status_code == 401, path
    assert list_acts(registry, OWNER) == []


@pytest.mark.parametrize("role", Role)
def test_no_route_lacks_its_role_check(registry, app, role):
    actor = person(registry, "Someone", role)
    token = tokens.add_token(registry, actor, tokens.TokenRequest(name="test", roles=[role])).token
    browser, script = Browser(registry, actor, app=app), Browser(registry, app=app)
    script.headers["Authorization"] = f"Bearer {token}"
    refusals = 0
    for method, template, path in closed_routes(app):
        if path.startswith("/link/"):
            assert script.request(method, path, params={"base_url": "x"}).status_code == 401, path
            continue
        if path.startswith(API_PREFIX):
            assert browser.request(method, path).status_code == 401, "the cookie must not open the API"
            reply = script.request(method, path)
        else:
            assert script.request(method, path, follow_redirects=False).status_code == 303
            reply = browser.submit(path) if method == "POST" else browser.get(path)
        may = actor.may(*roles_of(method, template))
        assert reply.status_code not in (401, 403) if may else reply.status_code == 403, (method, path)
        refusals += not may
    assert refusals > 20 or role == Role.ADMIN


def test_the_weightiest_forms_are_for_these_roles_and_admins_alone(registry, app):
    browsers = {role: Browser(registry, person(registry, role, role), app=app) for role in Role}
    forms = {
        "/agent-request": {"requester"},
        "/agents/1/approve": {"approver"},
        "/agents/1/revoke": {"approver"},
        "/hosts/approve": {"approver"},
        "/issuers/revoke-key": {"approver"},
        "/issuers": set(),
        "/callers": set(),
        "/gateways": set(),
        "/webhooks": set(),
        "/people/lock-out": set(),
    }
    for path, roles in forms.items():
        let_in = {role for role, browser in browsers.items() if browser.submit(path).status_code != 403}
        assert let_in == {"admin", *roles}, path


def test_no_form_is_taken_without_its_sessions_csrf_token(registry, app):
    admin = person(registry, "Admin", Role.ADMIN)
    browser, other = Browser(registry, admin, app=app), Browser(registry, admin, app=app)
    for method, _, path in closed_routes(app):
        if method == "POST" and not path.startswith((API_PREFIX, "/link/")):
            for csrf in ("", "é", other.csrf):
                assert browser.submit(path, csrf=csrf).status_code == 403, path


def test_a_route_added_later_is_closed_too(registry, app):
    app.add_api_route("/forgotten", lambda: "private")
    assert "private" not in Browser(registry, app=app).get("/forgotten").text
    assert "private" in Browser(registry, OWNER, app=app).get("/forgotten").text
