"""A policy version, parsed once, answering who may call whom and what may cross."""

from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import cedarpy

from passavant_policies.cedar import SCHEMA, compile_policy
from passavant_policies.classes import DataClass
from passavant_policies.snapshot import Party, Policy

if TYPE_CHECKING:
    from passavant_policies.detect import Detector


class Action(StrEnum):
    ALLOW = "allow"
    DISCLOSE = "disclose"
    TOKENIZE = "tokenize"
    MASK = "mask"
    REDACT = "redact"
    REFUSE = "refuse"


class Ruling(NamedTuple):
    action: Action
    rules: tuple[str, ...] = ()  # the permits that allow it, or the forbids that refuse it
    failed: bool = False  # a rule could not be evaluated


_LADDER = (Action.DISCLOSE, Action.TOKENIZE, Action.MASK, Action.REDACT)
_UNSAFE = (DataClass.SECRET, DataClass.UNINSPECTABLE)
_CACHED_RULINGS = 65_536
_MOST_RULES_NAMED = 5


class Rules:
    """Raises PolicyError for a policy that must not be put in force."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        own_classes = sorted(self.detector.class_names) if policy.classes else []
        self.class_names = (*map(str, DataClass), *own_classes)
        self._program = compile_policy(policy, self.class_names)
        self.may_call = lru_cache(_CACHED_RULINGS)(self._may_call)
        self.reads_reviewed = "reviewed" in self._program.reads
        self.may_tokenize = lru_cache(_CACHED_RULINGS)(self._may_tokenize)
        self._climb = lru_cache(_CACHED_RULINGS)(self._first_permitted_rung)

    @cached_property
    def detector(self) -> "Detector":
        from passavant_policies.detect import Detector  # the registry rarely needs its model

        return Detector(self.policy.classes)

    def may_pass(self, caller: Party, host_port: str) -> Ruling:
        return self._ask(caller, "passthrough", Party(host_port), {})

    def ladder(
        self, sender: Party, receiver: Party, data_class: str, path: str = "", reviewed: bool = False
    ) -> Ruling:
        """What becomes of a value of this class on its way from `sender` to `receiver`."""
        return self._climb(
            sender, receiver, data_class, path if "path" in self._program.reads else "", reviewed
        )

    def _may_call(
        self, caller: Party, agent: Party, operation: str = "send", reviewed: bool = False
    ) -> Ruling:
        return self._ask(caller, "call", agent, {"operation": operation, "reviewed": reviewed})

    def _may_tokenize(self, caller: Party, agent: Party) -> bool:
        """False only if no message between the two can hold a token."""
        if self._program.reads & {"path", "reviewed"}:
            return self._program.reaches_tokenize
        return any(self.ladder(caller, agent, name).action is Action.TOKENIZE for name in self.class_names)

    def _first_permitted_rung(
        self, sender: Party, receiver: Party, data_class: str, path: str, reviewed: bool
    ) -> Ruling:
        context = {"class": data_class, "path": path, "reviewed": reviewed}
        forbids: dict[str, None] = {}
        for rung in _LADDER:
            ruling = self._ask(sender, rung, receiver, context)
            if rung is Action.DISCLOSE and data_class in _UNSAFE and not _is_forbidden(ruling):
                ruling = self._ask(sender, "disclose_unsafe", receiver, context)
            if ruling.failed:
                return ruling
            if ruling.action is Action.ALLOW:
                return Ruling(rung, ruling.rules)
            forbids |= dict.fromkeys(ruling.rules)
        return Ruling(Action.REFUSE, tuple(forbids))

    def _ask(self, principal: Party, action: str, resource: Party, context: Mapping[str, object]) -> Ruling:
        request = {
            "principal": _uid(principal),
            "action": {"type": "Action", "id": str(action)},
            "resource": _uid(resource),
            "context": dict(context),
        }
        answer = cedarpy.is_authorized(
            request, self._program.policies, _entities(principal, resource), SCHEMA
        )
        # Cedar skips a forbid that fails to evaluate, and would then allow.
        if answer.diagnostics.errors or answer.decision is cedarpy.Decision.NoDecision:
            return Ruling(Action.REFUSE, self._program.named_in(answer.diagnostics.errors), failed=True)
        reasons = answer.diagnostics.reasons
        if answer.allowed and action == "disclose_unsafe":  # no broad permit opens it
            reasons = [reason for reason in reasons if reason in self._program.naming_unsafe]
        names = tuple(sorted(self._program.names[reason] for reason in reasons)[:_MOST_RULES_NAMED])
        return Ruling(Action.ALLOW if answer.allowed and names else Action.REFUSE, names)


rules_for = lru_cache(maxsize=4)(Rules)


def _is_forbidden(ruling: Ruling) -> bool:
    return ruling.failed or (ruling.action is Action.REFUSE and bool(ruling.rules))


def _uid(party: Party) -> dict[str, str]:
    return {"type": "Agent", "id": party.name}


def _entities(principal: Party, resource: Party) -> list[dict[str, Any]]:
    parties = [principal, resource]
    if principal.name == resource.name:  # one entity to Cedar, so it is remote if either is
        parties = [principal if principal.zone == "remote" and resource.zone == "local" else resource]
    return [
        {
            "uid": _uid(party),
            "attrs": {"name": party.name, "zone": party.zone, "labels": party.labels, "signed": party.signed},
            "parents": [],
        }
        for party in parties
    ]
