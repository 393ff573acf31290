"""Browser sessions, and the owner's one-time links. Both are in the database, so replicas share them."""

import secrets
import time

from sqlmodel import col, delete

from passavant_registry.actors import OWNER, Actor
from passavant_registry.errors import Unauthenticated
from passavant_registry.keys import token_digest
from passavant_registry.people.persons import OWNER_NAME, actor_for, remember
from passavant_registry.people.tables import LinkRow, PersonRow, SessionRow
from passavant_registry.registry import Change, Registry

LINK_PATH = "/sign-in/link"
LINK_SECONDS = 3600


def sign_in_link(registry: Registry, ui_url: str) -> str:
    """It takes the home itself to make one, and it is only ever the owner's: no operation does this."""
    code = secrets.token_urlsafe(32)
    with registry.change(OWNER) as change:
        change.session.exec(delete(LinkRow).where(col(LinkRow.until) <= change.now))
        change.session.add(LinkRow(sha256=token_digest(code), until=change.now + LINK_SECONDS))
        change.record("person.link", OWNER.id)
    return f"{ui_url.rstrip('/')}{LINK_PATH}?code={code}"


def owner_has_signed_in(registry: Registry) -> bool:
    with registry.database.read() as session:
        return session.get(PersonRow, OWNER.id) is not None


def spend_link(registry: Registry, code: str, seconds: float) -> str:
    """Exchange a link's code for a session's secret."""
    with registry.change(OWNER) as change:
        link = change.session.get(LinkRow, token_digest(code))
        if not link or link.until <= change.now:
            raise Unauthenticated("this link has been used or has expired: passavant sign-in prints another")
        change.session.delete(link)
        remember(change, OWNER_NAME)
        return _start(change, "link", seconds)


def start_session(registry: Registry, actor: Actor, seconds: float) -> str:
    """A session's secret, for someone whom the provider has just vouched for."""
    with registry.change(actor) as change:
        return _start(change, "oidc", seconds)


def end_session(registry: Registry, actor: Actor, secret: str) -> None:
    with registry.change(actor) as change:
        change.session.exec(delete(SessionRow).where(col(SessionRow.sha256) == token_digest(secret)))
        change.record("person.sign_out", actor.id)


def session_actor(registry: Registry, secret: str) -> Actor:
    with registry.database.read() as session:
        found = session.get(SessionRow, token_digest(secret))
        actor = actor_for(session, found.person) if found and found.until > time.time() else None
    if not actor or not actor.roles:
        raise Unauthenticated("you are not signed in, or your session has ended")
    return actor


def csrf_token(registry: Registry, secret: str) -> str:
    """What a session's forms carry. It is bound to the session, and tells nothing of its secret."""
    return registry.keys.digest("csrf", token_digest(secret))


def _start(change: Change, method: str, seconds: float) -> str:
    secret = secrets.token_urlsafe(32)
    change.session.exec(delete(SessionRow).where(col(SessionRow.until) <= change.now))
    change.session.add(
        SessionRow(sha256=token_digest(secret), person=change.actor.id, until=change.now + seconds)
    )
    change.record("person.sign_in", change.actor.id, method=method)
    return secret
