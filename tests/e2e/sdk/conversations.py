"""Conversations that any client can hold with the scripted agent. Each returns all that the client saw."""

import json
import re
from base64 import b64encode

import pytest

from tests.e2e.sdk.processes import ClientError

PARTS = (
    'Quelle est la météo à Zürich ? 晴れ 🌤 "quoted" \\ \t\n',
    {"data": {"rates": [4.25, -0.5, 1e-7, 30], "fixed": True, "terms": {"years": 25, "note": ""}}},
)


def file(text, name="notes.txt", type="text/plain"):
    return {"file": b64encode(text.encode()).decode(), "name": name, "type": type}


def core(event):
    """The task, message or update, out of the wrapper that 1.0 puts round it."""
    return next(iter(event.values())) if len(event) == 1 else event


def task_of(event):
    return core(event).get("taskId") or core(event)["id"]


def state_of(event):
    return core(event)["status"]["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")


def send(call):
    [task] = call("send", *PARTS)
    assert state_of(task) == "completed"
    assert core(task)["artifacts"][0]["parts"][0]["text"] == PARTS[0]
    return [task]


def stream(call):
    events = call("stream", *PARTS)
    assert len([event for event in events if "artifact" in core(event)]) == len(PARTS)
    assert state_of(events[-1]) == "completed"
    return events


def send_file(call):
    [task] = call("send", "see the file", file("Rates held steady.\r\nÉté calme.\n"))
    assert state_of(task) == "completed"
    return [task]


def message_for_a_reply(call):
    events = call("send", "greet") + call("stream", "greet")
    assert [core(event)["parts"][0]["text"] for event in events] == ["hello", "hello"]
    return events


def multi_turn(call):
    asked = call("stream", "ask")
    assert state_of(asked[-1]) == "input-required"
    [task] = call("send", "the first", task=task_of(asked[0]), context=core(asked[0])["contextId"])
    assert (task_of(task), state_of(task)) == (task_of(asked[0]), "completed")
    return [*asked, task]


def cancel(call):
    events = call.begin("stream", "wait")
    begun = [next(events), next(events)]  # they arrive while the task still runs
    assert state_of(begun[-1]) == "working"
    [task] = call("cancel", task=task_of(begun[0]))
    assert state_of(task) == "canceled"
    return [*begun, *events, task]


def get(call):
    [sent] = call("send", *PARTS)
    [task] = call("get", task=task_of(sent))
    assert (task_of(task), state_of(task)) == (task_of(sent), "completed")
    return [task]


def list_tasks(call):
    [sent] = call("send", *PARTS)
    [page] = call("list", context=core(sent)["contextId"])
    assert [task["id"] for task in page["tasks"]] == [task_of(sent)]
    return [page]


def subscribe(call):
    [sent] = call("send", "pulse", blocking=False)
    events = call.begin("subscribe", task=task_of(sent))
    # How many pulses it sees, and whether the first finds the task at work, is a matter of timing.
    next(events)
    pulse = next(events)
    call("cancel", task=task_of(sent))
    *_, last = events
    assert (state_of(pulse), state_of(last)) == ("working", "canceled")
    return [pulse, last]


def agents_own_error(call):
    with pytest.raises(ClientError, match=r"(?i)not ?found|404") as raised:
        call("get", task="no-such-task")
    return [re.sub(r"url '\S+/v1/", "url '/v1/", str(raised.value))]  # one SDK quotes the address it called


def comparable(events):
    """Without what differs from one call to the next. Ids are numbered, so that a mix-up still shows."""
    ids = {}
    text = json.dumps(events, indent=1, sort_keys=True, ensure_ascii=False)
    text = re.sub(
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", lambda m: f"id-{ids.setdefault(m[0], len(ids))}", text
    )
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)", "TIME", text)
