"""The one decision: given what a message holds, may it cross, and in what form?"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from passavant_policies.findings import Finding, Remedy
from passavant_policies.rules import Action, Rules, Ruling
from passavant_policies.snapshot import Party
from passavant_protocol.dialects import Operation


class Ground(StrEnum):
    """Why policy refuses."""

    CALL_FORBIDDEN = "call_forbidden"
    DATA_FORBIDDEN = "data_forbidden"
    DATA_IN_IDENTIFIER = "data_in_identifier"
    POLICY_ERROR = "policy_error"


class Objection(NamedTuple):
    ground: Ground
    message: str


class Decision(NamedTuple):
    rules: tuple[str, ...]  # those that decided the call itself
    rulings: list[Ruling]  # one for each finding, unless the call itself is forbidden
    objection: Objection | None
    held: bool = False  # it passes, with these rulings, only once a person has reviewed it


def decide(
    findings: Sequence[Finding], sender: Party, receiver: Party, rules: Rules, operation: Operation | None
) -> Decision:
    """Equal arguments give an equal decision, and no value is needed: only classes and paths.

    `operation` is None for a reply or a notification, whose call has been decided already.
    """
    decision = _decide(findings, sender, receiver, rules, operation, False)
    # Only a message can wait: it alone has a task for the caller to follow.
    if decision.objection and rules.reads_reviewed and operation in (Operation.SEND, Operation.STREAM):
        # If a reviewer could not let it pass either, it is what remains in the way that is told and recorded.
        reviewed = _decide(findings, sender, receiver, rules, operation, True)
        return reviewed._replace(held=not reviewed.objection)
    return decision


def object_to(what: str, ruling: Ruling, ground: Ground = Ground.DATA_FORBIDDEN) -> Objection:
    if ruling.failed:
        return Objection(Ground.POLICY_ERROR, f"{what}: {_cited(ruling)} could not be evaluated")
    why = f"forbidden by {_cited(ruling)}" if ruling.rules else "no rule permits it"
    return Objection(ground, f"{what}: {why}")


def _decide(
    findings: Sequence[Finding],
    sender: Party,
    receiver: Party,
    rules: Rules,
    operation: Operation | None,
    reviewed: bool,
) -> Decision:
    call = rules.may_call(sender, receiver, operation, reviewed) if operation else Ruling(Action.ALLOW)
    if call.action is Action.REFUSE:
        what = f"{sender.name} may not call {receiver.name}"
        return Decision(call.rules, [], object_to(what, call, Ground.CALL_FORBIDDEN))
    rulings = []
    objection = None
    for finding in findings:
        ruling = rules.ladder(sender, receiver, finding.data_class, finding.path, reviewed)
        if ruling.action is not Action.DISCLOSE and not ruling.failed:
            if finding.remedy is Remedy.LEAVE_OUT:
                ruling = Ruling(Action.REDACT, ruling.rules)
            elif finding.remedy is Remedy.NONE and ruling.action is not Action.REFUSE:
                ruling = Ruling(Action.REFUSE, ruling.rules)
                objection = objection or Objection(
                    Ground.DATA_IN_IDENTIFIER,
                    f"{_described(finding)} may not be disclosed to {receiver.name}, and can't be replaced "
                    f"there as {_cited(ruling)} would have it",
                )
            elif ruling.action is Action.TOKENIZE and not (operation and finding.restorable):
                ruling = Ruling(Action.REDACT, ruling.rules)
        if ruling.action is Action.REFUSE and not objection:
            objection = object_to(f"{_described(finding)} may not cross to {receiver.name}", ruling)
        rulings.append(ruling)
    return Decision(call.rules, rulings, objection)


def _described(finding: Finding) -> str:
    return f"{finding.data_class}{f' ({finding.cause})' if finding.cause else ''} at {finding.position}"


def _cited(ruling: Ruling) -> str:
    return f"rule {', '.join(ruling.rules)}" if ruling.rules else "the policy"
