import pytest

from passavant_registry.access import policies
from passavant_registry.access.policies import PolicyDraft, Rollback
from passavant_registry.actors import OWNER, Actor, Role
from passavant_registry.errors import Conflict, Invalid
from passavant_registry.fleet.snapshots import current_snapshot
from passavant_registry.history import list_acts
from passavant_registry.inbox import show_inbox
from passavant_registry.models import Reasoned
from passavant_registry.workbench.false_positives import FalsePositive, mark_false_positive
from tests.registry.kit import APPROVER

EDITOR = Actor("editor-1", frozenset({Role.POLICY_EDITOR}))
CASES = "- {name: mail is redacted, agent: a, message: ines@courriel.example, expect: redacted}"
OPEN = 'permit (principal, action == Action::"disclose", resource);'


def publish(registry, *texts, actor=OWNER):
    return [policies.publish_policy(registry, actor, PolicyDraft(cedar=f"// {text}")) for text in texts]


def in_force(registry):
    return current_snapshot(registry).policy.cedar.removeprefix("// ")


def test_failing_cases_block_publication(registry):
    policies.publish_policy(registry, OWNER, PolicyDraft(cases=CASES))
    with pytest.raises(Invalid, match="mail is redacted: expected redacted, got allowed"):
        policies.publish_policy(registry, OWNER, PolicyDraft(cedar=OPEN, cases=CASES))
    with pytest.raises(Invalid, match="cases:1"):
        policies.publish_policy(registry, OWNER, PolicyDraft(cases="- agent: a"))
    assert [(each.version, each.cases) for each in policies.list_policies(registry, OWNER)] == [(1, CASES)]


def test_a_version_never_undoes_one_that_its_author_did_not_see(registry):
    edited = policies.current_policy(registry, EDITOR).draft()
    publish(registry, "first", "second", actor=EDITOR)
    policies.approve_policy(registry, APPROVER, 1)
    with pytest.raises(Conflict, match="outdated"):
        policies.approve_policy(registry, APPROVER, 2)
    with pytest.raises(Conflict, match="would undo version 1"):
        policies.publish_policy(registry, EDITOR, edited)
    assert (in_force(registry), show_inbox(registry, APPROVER).policies) == ("first", [])


def test_a_rejected_version_leaves_the_inbox_for_good(registry):
    publish(registry, "first", actor=EDITOR)
    assert policies.reject_policy(registry, APPROVER, 1, Reasoned()).status == "rejected"
    assert show_inbox(registry, APPROVER).policies == []
    for attempt in (
        lambda: policies.approve_policy(registry, APPROVER, 1),
        lambda: policies.roll_back_policy(registry, OWNER, Rollback(version=1)),
    ):
        with pytest.raises(Conflict, match="rejected"):
            attempt()


def test_rolling_back_again_goes_further_back(registry):
    publish(registry, "first", "second", "third")
    seen = []
    for _ in range(3):
        policies.roll_back_policy(registry, OWNER, Rollback())
        seen.append(in_force(registry))
    assert seen == ["second", "first", ""]
    with pytest.raises(Conflict, match="no earlier version"):
        policies.roll_back_policy(registry, OWNER, Rollback())


def test_one_person_undoes_the_latest_change_and_no_other(registry):
    publish(registry, "first", "second", "third")
    assert policies.roll_back_policy(registry, EDITOR, Rollback(version=1)).status == "waiting"
    assert policies.roll_back_policy(registry, EDITOR, Rollback()).status == "in force"
    assert list_acts(registry, OWNER)[0].details.items() >= {"alone": True, "restores": 2}.items()
    for again in (Rollback(), Rollback(version=3)):
        assert policies.roll_back_policy(registry, EDITOR, again).status == "waiting"
    assert in_force(registry) == "second"


def test_under_strict_four_eyes_even_a_rollback_waits(replica):
    publish(replica(), "first")
    assert policies.roll_back_policy(replica(four_eyes="strict"), OWNER, Rollback()).status == "waiting"


def test_a_false_positive_takes_a_second_person_and_stays_out_of_the_log(registry):
    publish(registry, "first")
    marked = FalsePositive(text="help@firm.example", reason="help@firm.example is ours")
    version = mark_false_positive(registry, EDITOR, marked)
    assert (version.status, version.cedar) == ("waiting", "// first")
    policies.approve_policy(registry, APPROVER, version.version)
    assert "help@firm.example" in current_snapshot(registry).policy.classes
    leaves = [bytes(leaf) for (leaf,) in registry.database.glance("SELECT leaf FROM act")]
    assert len(leaves) >= 3
    assert not any(b"firm.example" in leaf for leaf in leaves)
