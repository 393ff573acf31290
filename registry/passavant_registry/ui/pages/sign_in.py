"""Signing in and out."""

import re
from urllib.parse import quote, unquote

from starlette.responses import Response

from passavant_registry.errors import NotFound
from passavant_registry.people import sessions
from passavant_registry.people.guard import SIGN_IN_PATH
from passavant_registry.people.oidc import CALLBACK_PATH, Provider
from passavant_registry.people.persons import show_me
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit

_ATTEMPT_SECONDS = 600
# Browsers read "//host" and "/\host" as another site, and skip tabs and line ends while they do.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,1000}")


@page(SIGN_IN_PATH, None)
def sign_in(visit: Visit) -> Response:
    return visit.render("sign_in", next=visit.request.query_params.get("next", ""))


@page(sessions.LINK_PATH, None)
def confirm_link(visit: Visit) -> Response:
    """Chat previews and mail scanners fetch links, so only pressing the button spends this one."""
    return visit.render("sign_in_link", code=visit.request.query_params.get("code", ""))


@action(sessions.LINK_PATH, None, back=sign_in)
def use_link(visit: Visit) -> Response:
    site = visit.site
    return _enter(
        visit, sessions.spend_link(site.registry, visit.field("code"), site.settings.session_seconds)
    )


@page(f"{SIGN_IN_PATH}/start", None)
def start(visit: Visit) -> Response:
    provider, request = _provider(visit), visit.request
    wanted, home = _own(request.query_params.get("next", "")), visit.site.settings.origin
    if request.url.hostname != home.host and "moved" not in request.query_params:
        # The provider sends people back to the UI's own name, so the cookie has to be set there.
        return visit.done(f"{home}{SIGN_IN_PATH}/start?moved=1&next={quote(wanted, safe='')}")
    attempt = provider.attempt()
    response = visit.done(provider.authorization_url(attempt))
    visit.site.attempt.set(response, f"{attempt.secret}.{quote(wanted, safe='')}", _ATTEMPT_SECONDS)
    return response


@page(CALLBACK_PATH, None)
def callback(visit: Visit) -> Response:
    site, provider = visit.site, _provider(visit)
    secret, _, wanted = site.attempt.read(visit.request).partition(".")
    actor = provider.identify(provider.attempt(secret), visit.request.query_params)
    session = sessions.start_session(site.registry, actor, site.settings.session_seconds)
    response = _enter(visit, session, _own(unquote(wanted)))
    site.attempt.clear(response)
    return response


@action("/sign-out", show_me, back=None)
def sign_out(visit: Visit) -> Response:
    sessions.end_session(visit.site.registry, visit.actor, visit.site.session.read(visit.request))
    response = visit.done(SIGN_IN_PATH, "You are signed out.")
    visit.site.session.clear(response)
    return response


def _enter(visit: Visit, session: str, path: str = "/") -> Response:
    response = visit.done(path)
    visit.site.session.set(response, session, visit.site.settings.session_seconds)
    return response


def _provider(visit: Visit) -> Provider:
    if not visit.site.provider:
        raise NotFound("no OIDC provider is set up here")
    return visit.site.provider


def _own(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"
