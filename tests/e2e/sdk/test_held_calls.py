"""Each SDK's client follows a held message by the protocol's own means."""

from urllib.parse import urlsplit

import pytest

from tests.e2e.sdk import conversations as talk
from tests.e2e.sdk.conftest import Line
from tests.e2e.sdk.paths import each_path
from tests.e2e.sdk.processes import Client
from tests.support import reviewer
from tests.support.line import EMAIL
from tests.support.running import eventually
from tests.support.sdk_agent import SdkAgent


def one_door(path):
    speaks = path.one_sdk or (path.client.endswith("-1") and path.agent == "node-0.3")
    return speaks and path.tls and (path.door == "routes" or path.binding == "GRPC")


@pytest.fixture(scope="module", autouse=True)
def holding(stage):
    stage.gateway.publish(reviewer.HOLD_EVERY_MESSAGE)
    yield
    stage.gateway.publish()


def once_stopped(call, task):
    def stopped():
        [now] = call("get", task=task)
        return talk.state_of(now) not in ("submitted", "working") and talk.core(now)

    return eventually(stopped)


def texts(holder):
    return [part["text"] for part in holder["parts"]]


@each_path(one_door)
def test_a_held_stream_carries_on_with_the_agents_task(stage, path):
    before = stage.agent(path).heard()
    events = stage.through(path).begin("stream", "one", "two")
    waiting = next(events)
    task = talk.task_of(waiting)
    assert talk.state_of(waiting) == "working"
    assert "review" in texts(talk.core(waiting)["status"]["message"])[0]
    assert stage.agent(path).heard() == before

    reviewer.release(stage.gateway, task)
    rest = list(events)
    assert {talk.task_of(event) for event in rest} == {task}
    artifacts = [talk.core(event)["artifact"] for event in rest if "artifact" in talk.core(event)]
    assert texts(artifacts[-1]) == ["one", "two"]
    assert talk.state_of(rest[-1]) == "completed"
    assert len(stage.agent(path).heard()) == len(before) + 1


@each_path(one_door)
def test_a_conversation_goes_on_under_the_held_ids(stage, path):
    call = stage.through(path)
    [waiting] = call("send", "ask")
    task, context = talk.task_of(waiting), talk.core(waiting)["contextId"]
    assert call("get", task=task) == [talk.core(waiting)]
    assert reviewer.send_on(stage.gateway, task) == "sent"
    asked = once_stopped(call, task)
    assert (asked["id"], asked["contextId"], talk.state_of(asked)) == (task, context, "input-required")

    [waiting] = call("send", "the first", task=task, context=context)
    assert reviewer.send_on(stage.gateway, talk.task_of(waiting)) == "sent"
    eventually(lambda: talk.state_of(call("get", task=talk.task_of(waiting))[0]) == "completed")
    done = once_stopped(call, task)  # it is the same task to the agent
    assert (done["contextId"], texts(done["artifacts"][0])) == (context, ["the first"])


@each_path(one_door)
def test_a_message_for_a_reply_a_rejection_and_a_cancellation_end_the_task(stage, path):
    call = stage.through(path)
    greeted, rejected, canceled, running = (
        talk.task_of(call("send", cue)[0]) for cue in ("greet", "one", "two", "wait")
    )
    assert reviewer.send_on(stage.gateway, greeted) == "answered"
    answer = once_stopped(call, greeted)
    assert (talk.state_of(answer), texts(answer["status"]["message"])) == ("completed", ["hello"])

    before, events = stage.agent(path).heard(), call.begin("subscribe", task=rejected)
    next(events)
    reviewer.reject(stage.gateway, rejected)
    [ending] = events
    assert talk.state_of(ending) == "rejected"
    assert "a reviewer rejected" in texts(talk.core(ending)["status"]["message"])[0]
    assert talk.state_of(call("cancel", task=canceled)[0]) == "canceled"
    assert stage.agent(path).heard() == before

    assert reviewer.send_on(stage.gateway, running) == "sent"
    [task] = call("cancel", task=running)
    assert (talk.task_of(task), talk.state_of(task)) == (running, "canceled")


def test_an_sdk_client_completes_a_held_call_with_the_gateway_restarted_in_between(own_gateway):
    gateway = own_gateway.start()
    ports = [urlsplit(url).port for url in (gateway.proxy, gateway.routes, gateway.ui)]
    with SdkAgent() as agent, Client("python-1", gateway.variables()) as client:
        gateway.approve(**agent.terms)
        gateway.publish(reviewer.HOLD_EMAIL)
        call = Line(client, url=agent.url, binding="JSONRPC", tls=False)
        [waiting] = call("send", f"Write to {EMAIL}")
        task = talk.task_of(waiting)

        gateway.stop()
        assert not any(
            EMAIL.encode() in file.read_bytes() for file in gateway.home.rglob("*") if file.is_file()
        )
        gateway.start(ports=ports)
        events = call.begin("subscribe", task=task)
        assert talk.state_of(next(events)) == "working"
        assert not agent.received
        assert EMAIL in gateway("hold", "release", task, "--yes").stdout
        assert talk.state_of(list(events)[-1]) == "completed"
        assert texts(once_stopped(call, task)["artifacts"][0]) == [f"Write to {EMAIL}"]
        assert len(agent.received) == 1
