"""API tokens, and those who have signed in."""

from starlette.responses import Response

from passavant_registry.actors import Role
from passavant_registry.people import persons, tokens
from passavant_registry.ui.paging import Paging
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit


@page("/tokens", tokens.list_tokens)
def list_tokens(visit: Visit, made: tokens.NewToken | None = None) -> Response:
    return visit.render(
        "tokens",
        tokens=visit.query(Paging).of(visit(tokens.list_tokens)),
        made=made,
        roles=list(filter(visit.actor.may, Role)),
        days=tokens.DEFAULT_DAYS,
        max_days=tokens.MAX_DAYS,
    )


@action("/tokens", tokens.add_token, back=list_tokens)
def add_token(visit: Visit) -> Response:
    return list_tokens(visit, visit(tokens.add_token, visit.form(tokens.TokenRequest)))


@action("/tokens/revoke", tokens.revoke_token, back=list_tokens)
def revoke_token(visit: Visit) -> Response:
    token = visit(tokens.revoke_token, visit.field("which"))
    return visit.done("/tokens", f"The token {token.name} is no longer accepted.")


@page("/people", persons.list_people)
def list_people(visit: Visit) -> Response:
    return visit.render("people", people=visit.query(Paging).of(visit(persons.list_people)))


@action("/people/lock-out", persons.lock_out, back=list_people)
def lock_out(visit: Visit) -> Response:
    visit(persons.lock_out, visit.field("which"))
    return visit.done("/people", "Their sessions have ended, and their tokens are revoked.")
