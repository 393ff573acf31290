"""Personal data reaches no SDK's server, and the log follows each task to its end."""

import json
import re
from base64 import b64decode

from tests.e2e.sdk import conversations as talk
from tests.e2e.sdk.paths import each_path

EMAIL, IBAN, CARD = "maria.keller@example.org", "GB82WEST12345698765432", 4111111111111111


@each_path()
def test_text_and_data_arrive_redacted(stage, path):
    data = {"data": {"payee": {"iban": IBAN}, "paid_with": CARD, "term": 25}}
    events = stage.through(path)("stream", f"Write to {EMAIL} today.", data)
    assert talk.state_of(events[-1]) == "completed"

    text, data = stage.agent(path).heard()[-1]["parts"]
    assert re.fullmatch(r"Write to \[EMAIL_\w+\] today\.", text["text"])
    assert re.fullmatch(r"\[IBAN_\w+\]", data["data"]["payee"]["iban"])
    assert re.fullmatch(r"\[CARD_\w+\]", data["data"]["paid_with"])
    assert data["data"]["term"] == 25

    [(intent, outcome)] = stage.calls(talk.task_of(events[0]), 1)
    assert intent["verdict"] == "redacted"
    assert {finding["class"] for finding in intent["findings"]} == {"EMAIL", "IBAN", "CARD"}
    assert not re.search(f"{EMAIL}|{IBAN}|{CARD}", json.dumps([intent, outcome]))


def agree_on_files(path):
    """In 0.3's protobuf, Python's SDKs encode a file's bytes once more than JavaScript's do."""
    one_language = path.client.split("-")[0] == path.agent.split("-")[0]
    return one_language or not path.legacy or path.binding == "JSONRPC"


@each_path(agree_on_files)
def test_a_file_arrives_redacted(stage, path):
    table = talk.file(f"email,rate\n{EMAIL},4.25\n", f"for {EMAIL} only.csv", "text/csv")
    [task] = stage.through(path)("send", "see the file", table)
    assert talk.state_of(task) == "completed"

    _, file = stage.agent(path).heard()[-1]["parts"]
    assert re.fullmatch(rb"email,rate\n\[EMAIL_\w+\],4\.25\n", b64decode(file["file"]))
    assert EMAIL not in json.dumps(file)


@each_path()
def test_the_log_has_each_task_and_its_final_state(stage, path):
    call = stage.through(path)
    continued = talk.multi_turn(call)
    calls = stage.calls(talk.task_of(continued[0]), 2)
    assert [outcome["state"] for _, outcome in calls] == ["input-required", "completed"]
    assert {outcome["context_id"] for _, outcome in calls} == {talk.core(continued[0])["contextId"]}

    cancelled = stage.calls(talk.task_of(talk.cancel(call)[0]), 2)
    assert [outcome["state"] for _, outcome in cancelled] == ["canceled", "canceled"]

    for intent, outcome in calls + cancelled:
        assert (intent["agent"], intent["door"]) == (stage.agent(path).name, path.door)
        assert (intent["binding"], intent["protocol_version"]) == (
            path.binding,
            "0.3" if path.legacy else "1.0",
        )
        assert (intent["verdict"], outcome["ending"]) == ("allowed", "replied")
