"""Local agents that call through a shared gateway, known by their tokens."""

import secrets
from datetime import datetime
from typing import Literal

import msgspec
from sqlmodel import Session, col, select

from passavant_policies.snapshot import Party
from passavant_registry.actors import EVERY_ROLE, Actor, Role
from passavant_registry.errors import Conflict, NotFound
from passavant_registry.keys import token_digest
from passavant_registry.models import Form, Labels, Name, Until, View, timestamp
from passavant_registry.operations import operation
from passavant_registry.registry import Registry
from passavant_registry.store.tables import CallerRow


class CallerRequest(Form):
    name: Name
    zone: Literal["local", "remote"] = "local"
    labels: Labels = []  # noqa: RUF012
    until: Until | None = None


class CallerView(View):
    name: str
    zone: str
    labels: list[str]
    created: datetime
    until: datetime | None
    revoked: bool


class NewCaller(CallerView):
    token: str  # shown this once; only its digest is kept


@operation("POST", "/callers", Role.ADMIN)
def add_caller(registry: Registry, actor: Actor, request: CallerRequest) -> NewCaller:
    """Make a caller's token. A revoked caller may be added again, with a new one."""
    token = f"pvc_{secrets.token_urlsafe(32)}"
    with registry.change(actor) as change:
        existing = change.session.get(CallerRow, request.name)
        if existing and not existing.revoked:
            raise Conflict(f"there is already a caller named {request.name}: revoke it to make a new token")
        caller = CallerRow(
            name=request.name,
            zone=request.zone,
            labels=request.labels,
            token_sha256=token_digest(token),
            created=change.now,
            until=timestamp(request.until),
        )
        change.session.merge(caller)
        change.reach_gateways()
        change.record("caller.add", caller.name, zone=caller.zone, labels=",".join(caller.labels))
    return NewCaller(**dict(CallerView.model_validate(caller)), token=token)


@operation("POST", "/callers/{name}/revoke", Role.APPROVER)
def revoke_caller(registry: Registry, actor: Actor, name: str) -> CallerView:
    """Stop accepting a caller's token."""
    with registry.change(actor) as change:
        caller = caller_named(change.session, name)
        if caller.revoked:
            raise Conflict(f"{name} is already revoked")
        caller.revoked = True
        change.reach_gateways()
        change.record("caller.revoke", name)
    return CallerView.model_validate(caller)


@operation("GET", "/callers", *EVERY_ROLE)
def list_callers(registry: Registry, actor: Actor) -> list[CallerView]:
    """Every caller, by name."""
    with registry.database.read() as session:
        callers = session.exec(select(CallerRow).order_by(col(CallerRow.name)))
        return [CallerView.model_validate(caller) for caller in callers]


def caller_named(session: Session, name: str) -> CallerRow:
    caller = session.get(CallerRow, name)
    if not caller:
        raise NotFound(f"there is no caller named {name}")
    return caller


def party_of(caller: CallerRow) -> Party:
    return msgspec.convert({"name": caller.name, "zone": caller.zone, "labels": caller.labels}, Party)
