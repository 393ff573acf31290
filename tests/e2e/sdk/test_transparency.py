"""With nothing to redact, a client sees through the gateway what it sees directly."""

import pytest

from tests.e2e.sdk import conversations as talk
from tests.e2e.sdk.paths import each_path

EXTENSION = "https://example.org/extensions/test/v1"


def assert_same(conversation, stage, path):
    directly = talk.comparable(conversation(stage.direct(path)))
    assert talk.comparable(conversation(stage.through(path))) == directly


@pytest.mark.parametrize("conversation", [talk.send, talk.stream, talk.multi_turn, talk.cancel])
@each_path()
def test_any_client_talks_to_any_agent(stage, path, conversation):
    assert_same(conversation, stage, path)


@pytest.mark.parametrize(
    "conversation",
    [talk.send_file, talk.message_for_a_reply, talk.get, talk.subscribe, talk.agents_own_error],
)
@each_path(lambda path: path.one_sdk)
def test_the_other_operations(stage, path, conversation):
    assert_same(conversation, stage, path)


@each_path(lambda path: not path.legacy)
def test_tasks_are_listed(stage, path):
    assert_same(talk.list_tasks, stage, path)


@each_path(lambda path: path.one_sdk and path.tls)
def test_an_extension_reaches_the_agent_and_the_log(stage, path):
    [task] = stage.through(path)("send", "hello", extension=EXTENSION)
    assert stage.agent(path).heard()[-1]["extensions"] == [EXTENSION]
    [(intent, _)] = stage.calls(talk.task_of(task), 1)
    assert intent["extensions"] == [EXTENSION]


@each_path(lambda path: not path.legacy and path.tls)
def test_a_tenant_reaches_the_agent_and_the_log(stage, path):
    [task] = talk.get(stage.through(path, tenant="north"))
    assert stage.agent(path, tenant="north").heard()[-1]["tenant"] == "north"
    assert [intent["tenant"] for intent, _ in stage.calls(talk.task_of(task), 2)] == ["north", "north"]


@each_path(lambda path: path.one_sdk and path.door == "proxy")
def test_a_token_in_the_variables_names_the_caller(stage, path):
    events = talk.stream(stage.through(path, caller="broker"))
    [(intent, _)] = stage.calls(talk.task_of(events[0]), 1)
    assert intent["caller"] == "broker"
