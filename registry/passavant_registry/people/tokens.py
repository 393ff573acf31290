"""API tokens. A token acts as the person who made it, so it is never a second pair of eyes for them."""

import secrets
import time
from datetime import datetime

from pydantic import Field
from sqlmodel import col, select

from passavant_registry.actors import EVERY_ROLE, Actor, Role
from passavant_registry.errors import Conflict, Forbidden, NotFound, Unauthenticated
from passavant_registry.keys import token_digest
from passavant_registry.models import Form, Name, View
from passavant_registry.operations import operation
from passavant_registry.people.persons import actor_for
from passavant_registry.people.tables import TokenRow
from passavant_registry.registry import Registry

DEFAULT_DAYS = 30
MAX_DAYS = 366
TOKENS_LISTED = 1_000


class TokenRequest(Form):
    name: Name
    roles: list[Role] = Field(min_length=1)
    days: int = Field(DEFAULT_DAYS, ge=1, le=MAX_DAYS)


class TokenView(View):
    id: str  # in the log, beside each act done with it
    name: str
    person: str
    roles: list[Role]
    created: datetime
    until: datetime
    revoked: bool


class NewToken(TokenView):
    token: str  # shown this once; only its digest is kept


@operation("POST", "/tokens", *EVERY_ROLE)
def add_token(registry: Registry, actor: Actor, request: TokenRequest) -> NewToken:
    """Make a token that acts as you, with some of your roles. A token can't make another."""
    if actor.token:
        raise Forbidden("a token can't make a token, which would outlive it: sign in to make one")
    for role in request.roles:
        actor.require(role)
    token = f"pva_{secrets.token_urlsafe(32)}"
    with registry.change(actor) as change:
        row = TokenRow(
            id=f"t-{secrets.token_hex(6)}",
            sha256=token_digest(token),
            name=request.name,
            person=actor.id,
            roles=sorted(set(request.roles)),
            created=change.now,
            until=change.now + request.days * 86_400,
        )
        change.session.add(row)
        change.record("token.add", row.id, roles=",".join(row.roles), days=request.days)
    return NewToken(**dict(TokenView.model_validate(row)), token=token)


@operation("GET", "/tokens", *EVERY_ROLE)
def list_tokens(registry: Registry, actor: Actor) -> list[TokenView]:
    """Your tokens, or everyone's for an auditor or admin. Those that last longest come first."""
    tokens = select(TokenRow).order_by(col(TokenRow.revoked), col(TokenRow.until).desc())
    if not actor.may(Role.AUDITOR):
        tokens = tokens.where(TokenRow.person == actor.id)
    with registry.database.read() as session:
        return [TokenView.model_validate(row) for row in session.exec(tokens.limit(TOKENS_LISTED))]


@operation("POST", "/tokens/{token_id}/revoke", *EVERY_ROLE)
def revoke_token(registry: Registry, actor: Actor, token_id: str) -> TokenView:
    """Stop accepting one of your tokens. An admin may revoke anyone's."""
    with registry.change(actor) as change:
        row = change.session.get(TokenRow, token_id)
        if not row or not (row.person == actor.id or actor.may(Role.ADMIN)):
            raise NotFound("you have no token with this id")
        if row.revoked:
            raise Conflict("this token is already revoked")
        row.revoked = True
        change.record("token.revoke", row.id)
    return TokenView.model_validate(row)


def token_actor(registry: Registry, token: str) -> Actor:
    with registry.database.read() as session:
        row = session.exec(select(TokenRow).where(TokenRow.sha256 == token_digest(token))).first()
        if not row or row.revoked or row.until <= time.time():
            raise Unauthenticated("this takes an API token that is neither expired nor revoked")
        maker = actor_for(session, row.person)
    return Actor(maker.id, frozenset(filter(maker.may, map(Role, row.roles))), token=row.id)
