"""The one decision: given what a message holds, may it cross, and in what form?"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from passavant_policies.inspect import Finding, Remedy
from passavant_policies.rules import Action, Rules, Ruling
from passavant_policies.snapshot import Party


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
    rulings: list[Ruling]  # one for each finding
    objection: Objection | None


def decide(findings: Sequence[Finding], sender: Party, receiver: Party, rules: Rules) -> Decision:
    """Equal arguments give an equal decision, and no value is needed: only classes and paths."""
    rulings = []
    objection = None
    for finding in findings:
        ruling = rules.ladder(sender, receiver, finding.data_class, finding.path)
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
        if ruling.action is Action.REFUSE and not objection:
            objection = object_to(f"{_described(finding)} may not cross to {receiver.name}", ruling)
        rulings.append(ruling)
    return Decision(rulings, objection)


def object_to(what: str, ruling: Ruling, ground: Ground = Ground.DATA_FORBIDDEN) -> Objection:
    if ruling.failed:
        return Objection(Ground.POLICY_ERROR, f"{what}: {_cited(ruling)} could not be evaluated")
    why = f"forbidden by {_cited(ruling)}" if ruling.rules else "no rule permits it"
    return Objection(ground, f"{what}: {why}")


def _described(finding: Finding) -> str:
    return f"{finding.data_class}{f' ({finding.cause})' if finding.cause else ''} at {finding.position}"


def _cited(ruling: Ruling) -> str:
    return f"rule {', '.join(ruling.rules)}" if ruling.rules else "the policy"
