"""The team's policy, as versions that never change once written."""

import hashlib
from datetime import datetime

import msgspec
from sqlmodel import Session, col, func, select

from passavant_policies.snapshot import Policy
from passavant_protocol.errors import PassavantError
from passavant_registry.actors import EVERY_ROLE, Actor, Role
from passavant_registry.errors import Conflict, Invalid, NotFound
from passavant_registry.models import Form, Limit, Position, Text, View
from passavant_registry.operations import operation
from passavant_registry.registry import Change, Registry
from passavant_registry.store.tables import PolicyRow


class PolicyDraft(Form):
    cedar: str = ""
    defaults: bool = True  # whether the default pack applies as well
    classes: str = ""  # the team's own classes, as YAML
    reason: Text = ""


class PolicyView(View):
    version: int = 0
    cedar: str = ""
    defaults: bool = True
    classes: str = ""
    reason: str = ""
    author: str = ""
    proposed: datetime | None = None
    approved_by: str = ""
    published: datetime | None = None  # None while it waits for a second person

    def policy(self) -> Policy:
        return Policy(self.version, self.cedar, self.defaults, self.classes)


@operation("POST", "/policies", Role.POLICY_EDITOR)
def publish_policy(registry: Registry, actor: Actor, draft: PolicyDraft) -> PolicyView:
    """Validate and store a new version. It waits for a second person, unless the home's owner wrote it."""
    validate(draft)
    with registry.change(actor) as change:
        version = propose(change, draft)
    return PolicyView.model_validate(version)


@operation("POST", "/policies/{version}/approve", Role.POLICY_EDITOR, Role.APPROVER)
def approve_policy(registry: Registry, actor: Actor, version: Position) -> PolicyView:
    """Put in force a version that someone else wrote."""
    with registry.change(actor) as change:
        proposed = change.session.get(PolicyRow, version)
        if not proposed:
            raise NotFound(f"there is no policy version {version}")
        if (current := policy_in_force(change.session).version) >= version:
            raise Conflict(f"version {current} is already in force: to go back, publish the older text again")
        _put_in_force(change, proposed)
    return PolicyView.model_validate(proposed)


@operation("GET", "/policy", *EVERY_ROLE)
def current_policy(registry: Registry, actor: Actor) -> PolicyView:
    """The version in force. Version 0 is the default pack alone."""
    with registry.database.read() as session:
        return policy_in_force(session)


@operation("GET", "/policies", *EVERY_ROLE)
def list_policies(registry: Registry, actor: Actor, limit: Limit = 50) -> list[PolicyView]:
    """Versions, newest first."""
    with registry.database.read() as session:
        versions = session.exec(select(PolicyRow).order_by(col(PolicyRow.version).desc()).limit(limit))
        return [PolicyView.model_validate(version) for version in versions]


def validate(draft: PolicyDraft) -> None:
    from passavant_policies.rules import Rules  # loads Cedar and the detectors

    try:
        Rules(Policy(0, draft.cedar, draft.defaults, draft.classes))
    except PassavantError as error:
        raise Invalid(str(error)) from None


def propose(change: Change, draft: PolicyDraft) -> PolicyRow:
    number = (change.session.exec(select(func.max(PolicyRow.version))).one() or 0) + 1
    version = PolicyRow(version=number, author=change.actor.id, proposed=change.now, **dict(draft))
    change.session.add(version)
    if change.may_act_alone:
        _put_in_force(change, version)
    else:
        change.record("policy.propose", str(number), draft.reason, digest=_digest(version))
    return version


def policy_in_force(session: Session) -> PolicyView:
    published = select(PolicyRow).where(col(PolicyRow.published).is_not(None))
    version = session.exec(published.order_by(col(PolicyRow.version).desc()).limit(1)).first()
    return PolicyView.model_validate(version) if version else PolicyView()


def policies_waiting(session: Session) -> list[PolicyView]:
    later = select(PolicyRow).where(PolicyRow.version > policy_in_force(session).version)
    return [PolicyView.model_validate(row) for row in session.exec(later.order_by(col(PolicyRow.version)))]


def _put_in_force(change: Change, version: PolicyRow) -> None:
    alone = change.check_four_eyes(version.author)
    version.approved_by, version.published = change.actor.id, change.now
    change.reach_gateways()
    change.record(
        "policy.publish", str(version.version), version.reason, alone=alone, digest=_digest(version)
    )


def _digest(version: PolicyRow) -> str:
    return hashlib.sha256(msgspec.json.encode([version.cedar, version.defaults, version.classes])).hexdigest()
