import time

import pytest

from passavant_audit.entries import Finding, Outcome
from passavant_registry.access import callers, policies
from passavant_registry.access.policies import PolicyDraft
from passavant_registry.actors import OWNER
from passavant_registry.workbench import replay
from passavant_registry.workbench.report import Report
from tests.registry.kit import Shipment, admit, intent

TEXT = "message.parts[].text"
PHONES = 'permit (principal, action == Action::"disclose", resource) when { context.class == "PHONE" };'
NO_CARDS = '@id("no-cards") forbid (principal, action in Action::"cross", resource)'
NO_CARDS += 'when { context.class == "CARD" };'


@pytest.fixture
def edge(registry):
    for name in ("rates", "valuer"):
        admit(registry, name)
    callers.add_caller(registry, OWNER, callers.CallerRequest(name="broker"))
    return Shipment(registry)


def call(*classes, path=TEXT, **fields):
    findings = tuple(Finding(name, path, "redact", (), 2) for name in classes)
    return intent(**{"operation": "send", "policy_version": 0, "findings": findings, **fields})


def replayed(registry, cedar="", **draft):
    plan = replay.plan_replay(registry, OWNER)
    steps = (replay.ReplayStep(draft=PolicyDraft(cedar=cedar, **draft), stretch=each) for each in plan)
    return Report.total([replay.replay_stretch(registry, OWNER, step) for step in steps])


def told(report):
    return [line for _, line in report.headlines()]


def test_new_disclosures_come_first_and_every_recent_call_counts_once(registry, edge, monkeypatch):
    monkeypatch.setattr(replay, "STRETCH_ENTRIES", 7)
    edge.ship(call("CARD", time=time.time() - 40 * 86_400))
    edge.ship(*(call("CARD", "PHONE") for _ in range(212)), Outcome(intent=1, ending="replied"))
    edge.ship(call("PHONE"), call("PHONE", agent="valuer"), call("EMAIL"), call())
    edge.ship(call("PHONE", verdict="refused", reason="malformed"), intent(method="card", operation="card"))
    report = replayed(registry, PHONES + NO_CARDS)
    assert told(report) == ["2 agents would newly see PHONE", "212 more calls would be refused"]
    assert (report.calls, report.unknowns) == (216, [])
    assert [(move.receiver, move.calls) for move in report.moves] == [("rates", 1), ("valuer", 1)]
    assert (report.shifts[0].calls, report.shifts[0].rules) == (212, "no-cards")
    assert told(replayed(registry)) == ["Nothing would change"]


def test_what_a_refused_call_holds_is_new_when_it_passes(registry, edge):
    policies.publish_policy(registry, OWNER, PolicyDraft(cedar=PHONES + NO_CARDS))
    edge.ship(call("CARD", "PHONE", verdict="refused", reason="data_forbidden"))
    assert told(replayed(registry, PHONES))[:2] == [
        "1 agent would newly see PHONE",
        "1 refused call would pass",
    ]


def test_replies_and_passthrough_connections_are_replayed_too(registry, edge):
    passage = 'permit (principal, action == Action::"passthrough", resource);'
    policies.publish_policy(registry, OWNER, PolicyDraft(cedar=passage))
    edge.ship(
        call("EMAIL", returning="reply", operation=""),
        intent(agent="", destination="models.example:443", verdict="uninspected", method="CONNECT"),
    )
    report = replayed(
        registry, 'forbid (principal, action == Action::"disclose", resource == Agent::"broker");'
    )
    assert told(report) == ["1 more call would be refused", "1 agent would no longer see EMAIL"]
    assert report.moves[0].receiver == "broker"


@pytest.mark.parametrize(
    ("recorded", "draft", "why"),
    [
        (call(), {"classes": "classes: {BADGE: {words: [x1]}}"}, "nobody was looking for BADGE"),
        (call(), {"classes": "allowed: [help@firm.example]"}, "might find more or less"),
        (call(verdict="refused", reason="call_forbidden"), {}, "refused unread"),
        (call("PHONE", path="*"), {"cedar": PHONES.replace("context.class", "context.path")}, "shortened"),
        (call(agent="gone"), {}, "no longer registered"),
    ],
)
def test_replay_says_what_it_cant_know(registry, edge, recorded, draft, why):
    edge.ship(recorded)
    [unknown] = replayed(registry, **draft).unknowns
    assert (why in unknown.why, unknown.calls) == (True, 1)


def test_a_held_call_counts_once_whether_or_not_it_was_released(registry, edge):
    edge.ship(call("CARD", verdict="held"), call("CARD", reviewed=True), call("CARD", verdict="held"))
    assert told(replayed(registry, NO_CARDS)) == ["2 more calls would be refused"]
