"""Each SDK's client shows its user why a call was refused."""

import re

import pytest

from passavant_registry.actors import OWNER
from passavant_registry.agents import approvals, forms
from tests.e2e.sdk import conversations as talk
from tests.e2e.sdk.paths import each_path
from tests.e2e.sdk.processes import ClientError

KEY = "AKIA" + "Q3ZT7WN5KD2XV6RB"


def own_dialect_or_1x_speaking_03(path):
    return path.one_sdk or (path.client.endswith("-1") and path.agent == "node-0.3")


@pytest.mark.parametrize("operation", ["send", "stream"])
@each_path(own_dialect_or_1x_speaking_03)
def test_a_secret_is_refused_with_the_reason(stage, path, operation):
    before = stage.agent(path).heard()
    with pytest.raises(ClientError, match=r"passavant refused this call: .*SECRET") as raised:
        stage.through(path)(operation, f"Use the key {KEY} for the bureau.")
    assert KEY not in str(raised.value)
    assert stage.agent(path).heard() == before
    assert stage.entry(re.search(r"audit entry ([\w:-]+)", str(raised.value))[1])["verdict"] == "refused"


@pytest.fixture
def revoke(stage, path):
    name = stage.agent(path).name
    yield lambda: stage.gateway.revoke(name)
    approvals.approve_agent(stage.gateway.registry, OWNER, name, forms.Approval())
    stage.gateway.settle()


@each_path(lambda path: path.tls and own_dialect_or_1x_speaking_03(path))
def test_a_revocation_ends_an_open_stream_with_the_reason(stage, path, revoke):
    call = stage.through(path)
    events = call.begin("stream", "wait")
    task = talk.task_of(next(events))
    assert talk.state_of(next(events)) == "working"
    revoke()
    with pytest.raises(ClientError, match=r"passavant ended this call: .* no longer approved"):
        next(events)
    [(_, outcome)] = stage.calls(task, 1)
    assert (outcome["ending"], outcome["state"]) == ("revoked", "working")

    # Node's gRPC client connects afresh, and gRPC's libraries don't show why a CONNECT was refused.
    connects = path.binding == "GRPC" and path.client.startswith("node")
    shown = "No connection established" if connects else "passavant refused this call: .*unknown_destination"
    before = stage.agent(path).heard()
    with pytest.raises(ClientError, match=shown):
        call("send", "hello")
    assert stage.agent(path).heard() == before
