import time

import pytest

from passavant_policies.rules import rules_for
from passavant_policies.snapshot import ANONYMOUS, Party
from passavant_registry.access import policies
from passavant_registry.actors import OWNER, Actor, Role
from passavant_registry.agents.catalogue import list_agents
from passavant_registry.errors import Conflict, Forbidden, Invalid, NotFound
from passavant_registry.fleet.snapshots import current_snapshot
from passavant_registry.inbox import show_inbox
from passavant_registry.models import Reasoned
from passavant_registry.workbench import exceptions
from passavant_registry.workbench.exceptions import ExceptionRequest, MonitorRequest
from tests.registry.kit import APPROVER, SECOND_APPROVER, admit, callable_agents

EDITOR = Actor("editor-1", frozenset({Role.POLICY_EDITOR}))
DAY = 86_400


@pytest.fixture(autouse=True)
def rates(registry):
    admit(registry)


def terms(**more):
    return {"agent": "rates", "until": int(time.time()) + DAY, "reason": "A trial", **more}


def ask(registry, actor=OWNER, **more):
    request = ExceptionRequest.parse(terms(**{"data_class": "email", **more}))
    return exceptions.request_exception(registry, actor, request)


def answer(registry, path="", later=0):
    policy = current_snapshot(registry).policy.at(time.time() + later)
    return rules_for(policy).ladder(ANONYMOUS, Party("rates"), "EMAIL", path).action


def test_an_exception_waits_for_another_person_then_applies_until_its_end(registry):
    number = ask(registry, APPROVER, path="message.parts[].data.to").number
    assert [each.number for each in show_inbox(registry, EDITOR).exceptions] == [number]
    for actor in (APPROVER, EDITOR):
        with pytest.raises(Forbidden):
            exceptions.approve_exception(registry, actor, number)
    assert answer(registry, "message.parts[].data.to") == "redact"
    serial = current_snapshot(registry).serial
    assert exceptions.approve_exception(registry, SECOND_APPROVER, number).owner == APPROVER.id
    assert current_snapshot(registry).serial > serial
    assert answer(registry, "message.parts[].data.to") == "disclose"
    assert answer(registry, "message.parts[].text") == "redact"
    assert answer(registry, "message.parts[].data.to", later=DAY) == "redact"


def test_an_ended_exception_stays_ended(registry):
    number = ask(registry).number
    assert exceptions.end_exception(registry, EDITOR, number, Reasoned()).status == "ended"
    assert answer(registry) == "redact"
    with pytest.raises(Conflict, match="is ended"):
        exceptions.approve_exception(registry, APPROVER, number)


@pytest.mark.parametrize(
    ("wrong", "error", "told"),
    [
        ({"reason": " "}, Invalid, "reason"),
        ({"until": None}, Invalid, "until"),
        ({"until": "2020-01-01"}, Invalid, "future"),
        ({"until": "2199-01-01"}, Invalid, "at most 366 days"),
        ({"agent": "rate"}, NotFound, 'did you mean "rates"'),
        ({"caller": "nobody"}, NotFound, "no caller"),
        ({"data_class": "EMIAL"}, Invalid, 'did you mean "EMAIL"'),
        ({"data_class": 'EMAIL" || true || "'}, Invalid, "no class"),
        ({"path": 'a" || true || "'}, Invalid, "path"),
        ({"action": "redact"}, Conflict, "does that already"),
        ({"data_class": "CARD"}, Invalid, "rule no-cards forbids it"),
    ],
)
def test_an_exception_that_is_endless_or_would_do_nothing_is_refused(registry, wrong, error, told):
    cedar = '@id("no-cards") forbid (principal, action in Action::"cross", resource)'
    cedar += 'when { context.class == "CARD" };'
    policies.publish_policy(registry, OWNER, policies.PolicyDraft(cedar=cedar))
    with pytest.raises(error, match=told):
        ask(registry, **wrong)
    assert exceptions.list_exceptions(registry, OWNER) == []


def test_an_exception_that_outlives_its_class_breaks_no_snapshot(registry):
    policies.publish_policy(registry, OWNER, policies.PolicyDraft(classes="classes: {BADGE: {words: [x1]}}"))
    ask(registry, data_class="BADGE")
    policies.publish_policy(registry, OWNER, policies.PolicyDraft())
    assert answer(registry) == "redact"


def test_monitor_mode_takes_an_approver_and_an_end_and_shows_in_listings(registry):
    with pytest.raises(Invalid, match="at most 92 days"):
        exceptions.request_monitor(
            registry, EDITOR, MonitorRequest.parse(terms(until=time.time() + 99 * DAY))
        )
    asked = exceptions.request_monitor(registry, EDITOR, MonitorRequest.parse(terms()))
    assert callable_agents(registry)["rates"].monitored_until is None
    exceptions.approve_exception(registry, APPROVER, asked.number)
    assert callable_agents(registry)["rates"].monitored_until == asked.until.timestamp()
    assert list_agents(registry, EDITOR).items[0].monitored_until == asked.until
    assert [each.agent for each in show_inbox(registry, EDITOR).monitored] == ["rates"]
    exceptions.end_exception(registry, EDITOR, asked.number, Reasoned())
    assert callable_agents(registry)["rates"].monitored_until is None
