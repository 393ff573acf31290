"""A held message: kept, sent once and as shown, or not at all, and its task followed to the end."""

import asyncio
import json
import os
import re
import signal
import time
from base64 import b64encode
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from sqlmodel import update

from passavant_registry.actors import OWNER
from passavant_registry.errors import NotFound
from passavant_registry.holds.tables import HoldRow
from passavant_registry.models import Reasoned
from passavant_registry.records import erasure, stories
from passavant_registry.workbench import exceptions
from tests.support import reviewer
from tests.support.line import CARD, EMAIL, SECRET, Line, message, reason_of, rpc
from tests.support.running import eventually
from tests.support.stub_agent import TASK, StubAgent

TOKENIZE_CARDS = """
@id("cards-as-tokens")
permit (principal, action == Action::"tokenize", resource) when { context.class == "CARD" };
"""


async def tasks(request, received):
    """An agent whose one task is at work when it is sent, and done when it is asked for."""
    body = received.json
    if "Push" in body["method"]:
        result = body["params"]
    elif body["method"] == "SendMessage":
        result = {"task": TASK | {"status": {"state": "TASK_STATE_WORKING"}}}
    else:
        artifact = {"artifactId": "a", "parts": [{"data": {"id": TASK["id"]}}]}
        result = TASK | {"status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [artifact]}
    return web.json_response({"jsonrpc": "2.0", "id": body["id"], "result": result})


@pytest.fixture
def held(gateway, agent):
    """A line on which an e-mail address needs a reviewer."""
    agent.answer = tasks
    gateway.publish(reviewer.HOLD_EMAIL + TOKENIZE_CARDS)
    return Line(gateway, agent, "routes")


@pytest.fixture
def receiver():
    async def acknowledge(request, received):
        return web.Response()

    stub = StubAgent()
    stub.answer = acknowledge
    yield stub
    stub.close()


def hold(line, text=f"Write to {EMAIL}", **params):
    return line.post(rpc(message=message(text), **params)).json()["result"]["task"]["id"]


def get(line, task):
    return line.post(rpc("GetTask", id=task)).json()["result"]


def status(line, task):
    now = get(line, task)["status"]
    return now["state"].removeprefix("TASK_STATE_").lower(), now["message"]["parts"][0]["text"]


def overdue(gateway, task):
    with gateway.registry.database.write() as session:
        session.exec(update(HoldRow).where(HoldRow.id == task).values(deadline=0))


def test_it_crosses_only_once_released_and_as_it_was_shown(gateway, agent, door):
    agent.answer = tasks
    line = Line(gateway, agent, door)
    gateway.publish(reviewer.HOLD_EMAIL)
    reply = line.send(f"Write to {EMAIL} about {CARD}", headers={"Authorization": "Bearer callers-own"})
    task = reply.json()["result"]["task"]["id"]
    assert reply.headers["passavant-verdict"].startswith("held;")
    assert (line.intent(reply)["verdict"], line.intent(reply)["task_id"]) == ("held", task)
    assert status(line, task)[0] == "working"
    assert not agent.received

    shown = reviewer.read(gateway, task)
    assert "callers-own" not in shown.model_dump_json()
    [part] = shown.message.parts
    assert EMAIL in part.text and CARD not in part.text
    assert reviewer.send_on(gateway, task) == "sent"
    [received] = agent.received
    rest = shown.message.rest.partition("\n\n")[2]
    assert received.json == json.loads(rest.replace("(part 1)", part.text))
    assert received.json["params"]["configuration"] == {"returnImmediately": True}
    assert received.headers["authorization"] == "Bearer callers-own"

    done = get(line, task)
    assert agent.received[1].json["params"] == {"id": TASK["id"]}
    assert (done["id"], done["contextId"]) == (task, task)
    assert done["artifacts"][0]["parts"] == [{"data": {"id": TASK["id"]}}]  # content is never swapped


def test_the_story_is_told_by_either_id(held):
    gateway = held.gateway
    remote = {"id": "6e0f4f3a-7a53-4c0e-8f0b-2b1d7c9a5e44", "status": {"state": "TASK_STATE_COMPLETED"}}

    async def answer(request, received):
        return web.json_response({"jsonrpc": "2.0", "id": 7, "result": {"task": remote}})

    held.agent.answer = answer
    task = hold(held)
    reviewer.send_on(gateway, task)

    def told(term):
        steps = []
        with suppress(NotFound):
            steps = stories.tell_story(gateway.registry, OWNER, stories.Subject(term=term))
        return any(step["outcome"] and step["outcome"].get("state") == "completed" for step in steps) and {
            step["entry"].get("action") or step["entry"]["verdict"] for step in steps
        }

    acts = {"hold.place", "hold.read", "hold.release", "hold.send"}
    assert eventually(lambda: told(task)) == {"held", "allowed", *acts}
    assert told(remote["id"]) == told(task)
    assert f"hold.release  {task}" in gateway("audit", "show", remote["id"]).stdout
    assert EMAIL not in json.dumps(gateway.entries())


def test_a_repeated_message_is_the_same_hold_and_another_under_its_id_is_refused(held):
    body = rpc(message=message(f"Write to {EMAIL} about {CARD}"))
    [task] = {held.post(body).json()["result"]["task"]["id"] for _ in range(2)}
    reviewer.send_on(held.gateway, task)
    assert held.post(body).json()["result"]["task"]["status"]["state"] == "TASK_STATE_COMPLETED"
    body["params"]["message"]["parts"] = [{"text": f"Forget {EMAIL}"}]
    assert reason_of(held.post(body)) == "malformed"
    assert [each.json["method"] for each in held.agent.received] == ["SendMessage", "GetTask"]


def test_another_caller_can_neither_see_nor_cancel_it(held):
    task = hold(held)
    other = Line(held.gateway, held.agent, "routes", held.name, held.gateway.add_caller("holds-stranger"))
    for method in ("GetTask", "CancelTask"):
        assert "review" not in other.post(rpc(method, id=task)).text
    assert [each.json["params"] for each in held.agent.received] == [{"id": task}] * 2  # as any unknown id
    assert status(held, task)[0] == "working"


def test_a_waiting_task_takes_no_further_turn_and_an_ended_one_no_cancellation(held):
    task = hold(held)
    for ids in ({"taskId": task}, {"contextId": task}):
        assert reason_of(held.post(rpc(message=message("Hello", **ids)))) == "held"
    reviewer.reject(held.gateway, task, "the applicant did not consent")
    assert status(held, task) == (
        "rejected",
        "passavant: a reviewer rejected this message, and it was not sent.",
    )
    assert reason_of(held.post(rpc("CancelTask", id=task))) == "held"
    assert not held.agent.received


def test_a_waiting_stream_is_kept_alive_and_ends_at_the_deadline(held):
    with held.stream(f"Write to {EMAIL}") as reply:
        lines = filter(None, reply.iter_lines())
        task = json.loads(next(lines).removeprefix("data:"))["result"]["task"]["id"]
        assert next(lines) == ": keep-alive"
        overdue(held.gateway, task)
        *_, last = [line for line in lines if line.startswith("data:")]
    assert "TASK_STATE_REJECTED" in last and "deadline" in last
    assert not held.agent.received


def test_an_erased_message_is_never_sent(held):
    task = hold(held, "Write to oskar.lind@brev.example")
    erased = erasure.erase(
        held.gateway.registry, OWNER, erasure.Erasure(value="oskar.lind@brev.example", confirm=True)
    )
    assert erased.destroyed == {"hold": 1}
    eventually(lambda: status(held, task) == ("rejected", "passavant: this message was erased."))
    assert not held.agent.received


@pytest.mark.parametrize(
    ("policy", "why"),
    [
        ("", "policy would now redact it"),
        ('@id("never") forbid (principal, action in Action::"cross", resource);', "forbidden by rule never"),
        (
            reviewer.HOLD_EMAIL
            + '@id("shut") forbid (principal, action == Action::"call", resource) '
            + 'when { context.operation == "send" };',
            "forbidden by rule shut",
        ),
    ],
)
def test_a_held_call_does_not_outlive_the_policy_that_allowed_it(held, policy, why):
    task = hold(held)
    held.gateway.publish(policy)
    assert reviewer.send_on(held.gateway, task) == "failed"
    assert why in reviewer.read(held.gateway, task).trouble
    assert not held.agent.received


def test_a_held_call_does_not_outlive_its_callers_revocation(held):
    gateway = held.gateway
    task = hold(Line(gateway, held.agent, "routes", held.name, gateway.add_caller("holds-leaver")))
    gateway("caller", "revoke", "holds-leaver")
    gateway.settle()
    assert reviewer.send_on(gateway, task) == "failed"
    assert "no longer an approved caller" in reviewer.read(gateway, task).trouble
    assert not held.agent.received


def test_the_agents_message_or_error_is_the_result_with_tokens_restored(held):
    async def answer(request, received):
        text = received.json["params"]["message"]["parts"][0]["text"]
        result = (
            {"error": {"code": -32602, "message": text}}
            if "fail" in text
            else {"result": {"message": message(text)}}
        )
        return web.json_response({"jsonrpc": "2.0", "id": 7, **result})

    held.agent.answer = answer
    for cue, state in (("Charge", "completed"), ("fail", "failed")):
        task = hold(held, text := f"{cue} {CARD} and write to {EMAIL}")
        reviewer.send_on(held.gateway, task)
        assert status(held, task)[0] == state
        assert status(held, task)[1].endswith(text)
    assert not any(CARD.encode() in each.everything for each in held.agent.received)


def test_a_remote_callers_result_is_screened_and_its_task_is_its_own(gateway, agent):
    async def answer(request, received):
        said = {"state": "TASK_STATE_COMPLETED", "message": message(f"Ask {EMAIL}")}
        result = {"message": said["message"]} if b"greet" in received.body else TASK | {"status": said}
        return web.json_response({"jsonrpc": "2.0", "id": 7, "result": result})

    agent.answer = answer
    name = gateway.approve(card=json.dumps(agent.card()), zone="local")
    gateway("agent", "publish", name)
    line, other = (
        Line(gateway, agent, "routes", name, gateway.add_caller(f"holds-{each}", zone="remote"))
        for each in "ab"
    )
    partners = '@id("partners") permit (principal, action == Action::"call", resource);'
    gateway.publish(partners + reviewer.HOLD_EVERY_MESSAGE)
    for cue in ("greet", "work"):
        task = hold(line, cue)
        reviewer.send_on(gateway, task)
        assert re.fullmatch(r"Ask \[EMAIL_\w+\]", status(line, task)[1])
        assert reason_of(other.post(rpc("GetTask", id=task))) == "not_yours"
    assert line.client.get(f"{line.rest_url}/tasks/{task}").json()["result"]["id"] == task
    assert agent.received[-1].target == f"/rest/tasks/{TASK['id']}"


def test_a_registered_callback_is_told_of_a_rejection(gateway, agent, receiver):
    line = Line(gateway, agent, "routes", zone="local")
    gateway.publish(reviewer.HOLD_EVERY_MESSAGE)
    task = hold(line, configuration={"taskPushNotificationConfig": {"url": f"{receiver.url}/inline"}})
    for name in ("kept", "dropped"):
        config = {"taskId": task, "id": name, "url": f"{receiver.url}/{name}", "token": name}
        assert line.post(rpc("CreateTaskPushNotificationConfig", **config)).json()["result"] == config
    assert line.post(rpc("GetTaskPushNotificationConfig", taskId=task, id=name)).json()["result"] == config
    line.post(rpc("DeleteTaskPushNotificationConfig", taskId=task, id=name))
    listed = line.post(rpc("ListTaskPushNotificationConfigs", taskId=task)).json()["result"]["configs"]
    assert [each["id"] for each in listed] == [task, "kept"]

    reviewer.reject(gateway, task)
    eventually(lambda: len(receiver.received) == 2)
    assert [each.target for each in receiver.received] == ["/inline", "/kept"]
    told = receiver.received[1]
    assert told.headers["x-a2a-notification-token"] == "kept"
    assert (told.json["task"]["id"], told.json["task"]["status"]["state"]) == (task, "TASK_STATE_REJECTED")
    assert not agent.received


def test_the_agent_is_given_the_callback_sealed_and_its_notifications_bear_the_held_id(
    gateway, agent, receiver
):
    agent.answer = tasks
    line = Line(gateway, agent, "routes", zone="local")
    gateway.publish(reviewer.HOLD_EVERY_MESSAGE)
    task = hold(line, configuration={"taskPushNotificationConfig": {"url": receiver.url, "token": "ours"}})
    reviewer.release(gateway, task)
    [finished] = eventually(lambda: receiver.received)  # before the agent could know whom to tell
    assert (finished.json["task"]["id"], finished.json["task"]["status"]["state"]) == (
        task,
        "TASK_STATE_COMPLETED",
    )
    assert not any(word in each.everything for each in agent.received for word in (b"ours", b"held-"))

    config = agent.received[1].json["params"]
    assert config["taskId"] == TASK["id"]
    update = {"taskId": TASK["id"], "contextId": TASK["contextId"], "status": {"state": "TASK_STATE_FAILED"}}
    assert gateway.http.post(config["url"], json={"statusUpdate": update}).status_code == 200
    assert receiver.received[1].json == {"statusUpdate": update | {"taskId": task, "contextId": task}}


def test_a_callback_that_could_not_be_served_refuses_the_message(held):
    push = {"taskPushNotificationConfig": {"url": f"{held.agent.url}/outside"}}
    held.assert_refused(held.post(rpc(message=message(EMAIL), configuration=push)), "callback_refused")


def test_version_01_is_answered_in_its_own_words(held):
    said = {"role": "user", "parts": [{"type": "text", "text": EMAIL}]}
    reply = held.post(
        rpc("tasks/send", id="chosen", sessionId="s", message=said), headers={"A2A-Version": ""}
    )
    task = reply.json()["result"]
    assert (task["sessionId"], task["status"]["message"]["parts"][0]["type"]) == ("s", "text")
    reviewer.reject(held.gateway, task["id"])
    assert held.post(rpc("tasks/get", id=task["id"])).json()["result"]["status"]["state"] == "failed"


def test_a_crash_after_the_claim_never_sends_it_again(own_gateway, agent):
    async def never(request, received):
        await asyncio.Event().wait()

    agent.answer = never
    gateway = own_gateway.start("--workers=2", start_new_session=True)
    line = Line(gateway, agent, "routes")
    gateway.publish(reviewer.HOLD_EMAIL)
    task = hold(line)
    reviewer.release(gateway, task)
    eventually(lambda: agent.received)
    os.killpg(gateway.process.pid, signal.SIGKILL)
    gateway.process.wait()

    gateway.start(
        "--workers=2", ports=[urlsplit(url).port for url in (gateway.proxy, gateway.routes, gateway.ui)]
    )
    assert status(line, task)[0] == "working"
    overdue(gateway, task)
    eventually(lambda: status(line, task)[0] == "failed")
    assert "which the agent may have got" in status(line, task)[1]
    assert len(agent.received) == 1


def test_the_commands_list_show_release_and_reject(held):
    gateway = held.gateway
    first, second = hold(held, f"Write to {EMAIL}\n\x1b[2Jpart 2, text"), hold(held)
    assert {first, second} <= {each["id"] for each in json.loads(gateway("hold", "list", "--json").stdout)}
    shown = gateway("hold", "show", first)
    assert f"  | Write to {EMAIL}\n  | <U+001B>[2Jpart 2, text" in shown.stdout
    gateway("hold", "release", first, input="n\n", status=1)
    assert gateway(*shown.stderr.removeprefix("Next: passavant ").split()).stdout == f"{first}: released\n"
    assert gateway("hold", "reject", second).stdout == f"{second}: rejected\n"
    assert "no longer waits" in gateway("hold", "release", second, status=1).stderr


def test_a_file_larger_than_the_registrys_other_requests_is_held_and_sent_whole(held):
    content = b64encode(b"Rates held steady through the quarter.\n" * 180_000).decode()
    file = {"raw": content, "filename": "notes.txt", "mediaType": "text/plain"}
    task = held.send(EMAIL, file).json()["result"]["task"]["id"]
    assert reviewer.read(held.gateway, task).message.parts[1].content == content
    assert reviewer.send_on(held.gateway, task) == "sent"
    assert held.agent.received[0].json["params"]["message"]["parts"][1] == file


@pytest.mark.parametrize("params", [{}, {"message": "Hello"}, {"message": {"parts": 3}, "configuration": 4}])
def test_a_malformed_send_is_refused_or_held_but_never_a_fault(held, params):
    held.gateway.publish(reviewer.HOLD_EVERY_MESSAGE)
    reply = held.post(rpc(**params))
    if "configuration" not in params:
        held.assert_refused(reply, "malformed")
    else:
        assert '"parts": 3' in reviewer.read(held.gateway, reply.json()["result"]["task"]["id"]).message.rest


def test_a_refusal_names_what_no_reviewer_could_let_pass(held):
    for cedar in (reviewer.HOLD_EMAIL, reviewer.HOLD_EVERY_MESSAGE):
        held.gateway.publish(cedar)
        assert "SECRET at message.parts[0].text" in held.send(f"{EMAIL} has {SECRET}").text


def test_monitor_mode_does_not_outlive_its_end_in_a_held_message(held, agent):
    gateway = held.gateway
    request = exceptions.MonitorRequest(agent=held.name, until=time.time() + 600, reason="A trial")
    monitor = exceptions.request_monitor(gateway.registry, OWNER, request)
    gateway.publish(reviewer.HOLD_EVERY_MESSAGE)
    task = hold(held, f"Use {SECRET}")
    exceptions.end_exception(gateway.registry, OWNER, monitor.number, Reasoned())
    assert (reviewer.send_on(gateway, task), agent.received) == ("failed", [])
