"""One call from start to finish: inspect, decide, rewrite. It is pure, so it can run in any process."""

from collections import Counter
from typing import NamedTuple

import msgspec

from passavant_policies.classes import DataClass
from passavant_policies.decide import Ground, Objection, decide, object_to
from passavant_policies.inspect import Finding, Inspection, Remedy
from passavant_policies.rewrite import StandIns, rewrite
from passavant_policies.rules import Action, Rules, Ruling
from passavant_policies.snapshot import Party
from passavant_policies.walk import Walk
from passavant_protocol import shapes
from passavant_protocol.calls import Call
from passavant_protocol.dialects import Operation


class Tally(NamedTuple):
    """Findings that differ only in their values and list positions."""

    data_class: str
    path: str
    ruling: Ruling
    number: int


class Verdict(msgspec.Struct, frozen=True):
    rules: tuple[str, ...]  # those that decided the call itself
    objection: Objection | None = None
    tallies: tuple[Tally, ...] = ()
    as_text: tuple[str, ...] = ()  # the positions of files that cross as their redacted text
    personal_ids: bool = False  # an id holds a finding, so the ids are unfit for a log

    @property
    def altered(self) -> bool:
        return any(tally.ruling.action is not Action.DISCLOSE for tally in self.tallies)


def walk_call(call: Call) -> Walk:
    walk = Walk()
    walk.add([{"path": call.path, "query": call.query, "headers": call.headers}], shapes.ENVELOPE)
    if call.body:
        walk.add(call.body, call.shape)
    return walk


def judge_caller(
    caller: Party, agent: Party, operation: Operation, rules: Rules
) -> tuple[tuple[str, ...], Objection | None]:
    """The rules that decide whether the call may be made at all, and their objection if it may not."""
    ruling = rules.may_call(caller, agent, operation)
    if ruling.action is Action.ALLOW:
        return ruling.rules, None
    return ruling.rules, object_to(f"{caller.name} may not call {agent.name}", ruling, Ground.CALL_FORBIDDEN)


def judge(call: Call, walk: Walk, caller: Party, agent: Party, rules: Rules, key: bytes) -> Verdict:
    """Unless the verdict objects, `call` has been rewritten into what may cross."""
    permits, objection = judge_caller(caller, agent, call.method.operation, rules)
    if objection:
        return Verdict(permits, objection)

    inspection = Inspection(walk, rules.detector, base64_twice=call.shape is shapes.PARAMS_03_PROTO)
    findings = inspection.findings
    findings += _unreadable_parts(call)
    if not findings:
        return Verdict(permits)

    rulings, objection = decide(findings, caller, agent, rules)
    counts = Counter(
        (found.data_class, found.path, ruling) for found, ruling in zip(findings, rulings, strict=True)
    )
    tallies = tuple(Tally(*group, count) for group, count in counts.items())
    converted = [] if objection else rewrite(inspection, rulings, StandIns(key, agent.name))
    personal_ids = any(found.hit and found.remedy is Remedy.NONE for found in findings)
    as_text = tuple(map(inspection.position_of, converted))
    verdict = Verdict(permits, objection, tallies, as_text, personal_ids)
    if verdict.altered and call.body:
        call.protobuf = None  # a rewritten message is built from its known fields alone
    return verdict


def _unreadable_parts(call: Call) -> list[Finding]:
    if call.method.operation is Operation.UNKNOWN:
        return [Finding(DataClass.UNINSPECTABLE, "method", Remedy.NONE, "a method that is not A2A's")]
    if call.protobuf is not None:
        return [Finding(DataClass.UNINSPECTABLE, "protobuf", cause="fields that are not A2A's")]
    return []
