"""An agent's life, as a table. Only an approved agent can be called."""

from enum import StrEnum

from passavant_registry.errors import Conflict


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    SUSPENDED = "suspended"
    EXPIRED = "expired"
    REVOKED = "revoked"


class Step(StrEnum):
    REQUEST = "requested"
    APPROVE = "approved"
    REJECT = "rejected"
    SUSPEND = "suspended"
    EXPIRE = "expired"
    REVOKE = "revoked"


# Asking for a new revision, or rejecting one, leaves an earlier approval as it stands.
NEXT_STATUS = {
    Status.PENDING: {
        Step.REQUEST: Status.PENDING,
        Step.APPROVE: Status.APPROVED,
        Step.REJECT: Status.REJECTED,
        Step.REVOKE: Status.REVOKED,
    },
    Status.APPROVED: {
        Step.REQUEST: Status.APPROVED,
        Step.APPROVE: Status.APPROVED,
        Step.REJECT: Status.APPROVED,
        Step.SUSPEND: Status.SUSPENDED,
        Step.EXPIRE: Status.EXPIRED,
        Step.REVOKE: Status.REVOKED,
    },
    Status.SUSPENDED: {
        Step.REQUEST: Status.SUSPENDED,
        Step.APPROVE: Status.APPROVED,
        Step.REJECT: Status.SUSPENDED,
        Step.REVOKE: Status.REVOKED,
    },
    Status.EXPIRED: {
        Step.REQUEST: Status.EXPIRED,
        Step.APPROVE: Status.APPROVED,
        Step.REJECT: Status.EXPIRED,
        Step.REVOKE: Status.REVOKED,
    },
    Status.REJECTED: {Step.REQUEST: Status.PENDING},
    Status.REVOKED: {Step.REQUEST: Status.PENDING, Step.APPROVE: Status.APPROVED},
}
CLOSED = (Status.REJECTED, Status.REVOKED)


def after(step: Step, status: str, name: str) -> Status:
    following = NEXT_STATUS[Status(status)].get(step)
    if following is None:
        raise Conflict(
            f"{name} is already {step}" if status == step else f"{name} is {status}, so it can't be {step}"
        )
    return following
