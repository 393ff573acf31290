"""Those who have signed in. The log knows them by an id; their names are kept beside it."""

from collections.abc import Set
from datetime import datetime

from sqlmodel import Session, col, delete, select, update

from passavant_registry.actors import EVERY_ROLE, OWNER, Actor, Role
from passavant_registry.errors import NotFound
from passavant_registry.models import View, storable
from passavant_registry.operations import operation
from passavant_registry.people.tables import LinkRow, PersonRow, SessionRow, TokenRow
from passavant_registry.registry import Change, Registry

OWNER_NAME = "Home owner"
_NAME_CHARACTERS = 100


class PersonView(View):
    id: str
    name: str
    roles: list[Role]
    signed_in: datetime | None


@operation("GET", "/me", *EVERY_ROLE)
def show_me(registry: Registry, actor: Actor) -> PersonView:
    """Whom this token acts as, and with which roles."""
    return show_person(registry, actor, actor.id).model_copy(update={"roles": sorted(actor.roles)})


@operation("GET", "/people/{person}", *EVERY_ROLE)
def show_person(registry: Registry, actor: Actor, person: str) -> PersonView:
    """The person behind an id in the log."""
    with registry.database.read() as session:
        return PersonView.model_validate(person_with(session, person))


@operation("GET", "/people", Role.AUDITOR)
def list_people(registry: Registry, actor: Actor) -> list[PersonView]:
    """All who have signed in, with the roles that they held the last time."""
    with registry.database.read() as session:
        people = session.exec(select(PersonRow).order_by(col(PersonRow.name), col(PersonRow.id)))
        return [PersonView.model_validate(person) for person in people]


@operation("POST", "/people/{person}/lock-out", Role.ADMIN)
def lock_out(registry: Registry, actor: Actor, person: str) -> PersonView:
    """End a person's sessions and revoke their tokens. The provider decides if they can sign in again."""
    with registry.change(actor) as change:
        found = PersonView.model_validate(person_with(change.session, person))
        change.session.exec(delete(SessionRow).where(col(SessionRow.person) == person))
        change.session.exec(update(TokenRow).where(col(TokenRow.person) == person).values(revoked=True))
        if person == OWNER.id:
            change.session.exec(delete(LinkRow))
        change.record("person.lock_out", person)
    return found


def admit(registry: Registry, subject: str, name: str, roles: Set[Role]) -> Actor:
    """Take the provider's word on someone. Their roles bind their earlier sessions and tokens from now on."""
    # Some providers' subjects are e-mail addresses, so the id is a keyed digest.
    actor = Actor("p-" + registry.keys.digest("person", storable(subject))[:16], frozenset(roles))
    with registry.change(actor) as change:
        known = change.session.get(PersonRow, actor.id)
        if set(known.roles if known else ()) != roles:
            change.record("person.roles", actor.id, roles=",".join(sorted(roles)))
        if known or roles:
            remember(change, name)
    return actor


def remember(change: Change, name: str) -> None:
    change.session.merge(
        PersonRow(
            id=change.actor.id,
            name=storable(name[:_NAME_CHARACTERS]) or change.actor.id,
            roles=sorted(change.actor.roles),
            signed_in=change.now,
        )
    )


def person_with(session: Session, person: str) -> PersonRow:
    if found := session.get(PersonRow, person):
        return found
    if person == OWNER.id:
        return PersonRow(id=OWNER.id, name=OWNER_NAME, roles=sorted(OWNER.roles))
    raise NotFound("nobody with this id has signed in")


def actor_for(session: Session, person: str) -> Actor:
    return Actor(person, frozenset(map(Role, person_with(session, person).roles)))
