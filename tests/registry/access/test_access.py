import hashlib

import pytest

from passavant_registry.access import callers, hosts, policies
from passavant_registry.actors import OWNER, Actor, Role
from passavant_registry.agents.approvals import approve_agent
from passavant_registry.agents.forms import Approval
from passavant_registry.errors import Conflict, Forbidden, Invalid
from passavant_registry.fleet.snapshots import current_snapshot
from passavant_registry.inbox import show_inbox
from passavant_registry.models import Reasoned
from tests.registry.kit import APPROVER, REQUESTER, admit, ask, card

EDITOR = Actor("editor-1", frozenset({Role.POLICY_EDITOR}))
NO_CALLS = '@id("no-calls") forbid (principal, action == Action::"call", resource);'


def ask_host(registry, address, **terms):
    return hosts.request_host(registry, REQUESTER, hosts.HostRequest.parse({"address": address, **terms}))


def approve_host(registry, address, **fields):
    return hosts.approve_host(registry, APPROVER, address, hosts.HostApproval(**fields))


def test_a_host_has_one_spelling_and_passes_only_while_approved(registry):
    assert ask_host(registry, "API.Models.Example.").address == "api.models.example:443"
    assert current_snapshot(registry).hosts == ()
    with pytest.raises(Conflict, match="changed since"):
        approve_host(registry, "api.models.example:443", allow_private=True)
    approve_host(registry, "api.models.example:443")
    assert [(host.host, host.port) for host in current_snapshot(registry).hosts] == [
        ("api.models.example", 443)
    ]
    hosts.revoke_host(registry, APPROVER, "API.models.example", Reasoned())
    assert current_snapshot(registry).hosts == ()


@pytest.mark.parametrize(
    "address", ["*.example:443", "https://a.example", "0x7f.1:443", "10.0.0.1:443", "a:0", ""]
)
def test_bad_hosts_are_refused(registry, address):
    with pytest.raises(Invalid):
        ask_host(registry, address)


def test_a_passthrough_host_never_overlaps_an_agents_in_either_order(registry):
    ask_host(registry, "a.partner.example")
    admit(registry, "a")
    with pytest.raises(Conflict, match="agent a"):
        approve_host(registry, "a.partner.example")

    ask(registry, "b")
    ask_host(registry, "b.partner.example")
    approve_host(registry, "b.partner.example")
    with pytest.raises(Conflict, match="passthrough"):
        approve_agent(registry, OWNER, "b", Approval())


def test_another_port_of_an_agents_host_is_no_passthrough_host_but_on_loopback(registry):
    admit(registry, "a")
    with pytest.raises(Conflict, match="agent a"):
        ask_host(registry, "a.partner.example:8443")
    for address in ("b.partner.example:8443", "a.partner.example.org:443", "127.0.0.1:11434", "[::1]:11434"):
        ask_host(registry, address, allow_private=True)
        approve_host(registry, address)
    with pytest.raises(Conflict, match="8443 is a passthrough"):
        ask(registry, "b")
    for name, host in (("four", "127.0.0.1"), ("six", "[::1]")):
        admit(registry, name, document=card(f"http://{host}:9000/a2a"), allow_private=True)


def test_a_callers_token_is_kept_only_as_a_digest(registry):
    token = callers.add_caller(registry, OWNER, callers.CallerRequest(name="broker", labels=["eu"])).token
    [caller] = current_snapshot(registry).callers
    assert (caller.party.name, caller.party.zone, caller.party.labels) == ("broker", "local", ("eu",))
    assert caller.token_sha256 == hashlib.sha256(token.encode()).hexdigest()
    assert not any(token.encode() in file.read_bytes() for file in registry.folder.glob("*.db-wal"))
    with pytest.raises(Conflict):
        callers.add_caller(registry, OWNER, callers.CallerRequest(name="broker"))
    callers.revoke_caller(registry, OWNER, "broker")
    assert current_snapshot(registry).callers == ()
    assert callers.add_caller(registry, OWNER, callers.CallerRequest(name="broker")).token != token


def test_an_invalid_policy_never_replaces_a_working_one(registry):
    policies.publish_policy(registry, OWNER, policies.PolicyDraft(cedar=NO_CALLS))
    with pytest.raises(Invalid):
        policies.publish_policy(registry, OWNER, policies.PolicyDraft(cedar="permit (principal"))
    policy = current_snapshot(registry).policy
    assert (policy.version, policy.cedar) == (1, NO_CALLS)


def test_a_policy_takes_a_second_person(registry):
    for cedar in (NO_CALLS, ""):
        assert policies.publish_policy(registry, EDITOR, policies.PolicyDraft(cedar=cedar)).published is None
    assert current_snapshot(registry).policy.version == 0
    assert [policy.version for policy in show_inbox(registry, APPROVER).policies] == [1, 2]
    with pytest.raises(Forbidden):
        policies.approve_policy(registry, EDITOR, 2)
    policies.approve_policy(registry, APPROVER, 2)
    with pytest.raises(Conflict):
        policies.approve_policy(registry, APPROVER, 1)
    assert current_snapshot(registry).policy.version == 2
