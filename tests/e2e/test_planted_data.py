"""Personal data planted in every place of every dialect reaches neither a remote agent nor the log."""

import gzip
import json
from copy import deepcopy
from urllib.parse import quote, urlsplit

import grpc
import pytest
from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2
from google.protobuf.json_format import ParseDict

from tests.support.line import CARD, EMAIL, SECRET, Line, message, reason_of, rpc
from tests.support.planting import FILE, FREE, assert_clean, plantings

PUSH = {"url": "http://127.0.0.1:9/in", "token": "t1"}
PUSH_03 = {**PUSH, "id": "p1", "authentication": {"schemes": ["Bearer"], "credentials": "c1"}}
PUSH_10 = {**PUSH, "id": "p1", "taskId": "t1", "authentication": {"scheme": "Bearer", "credentials": "c1"}}
IDS = {"messageId": "m1", "contextId": "c1", "taskId": "t1", "metadata": FREE, "extensions": ["urn:x"]}
MODES = {"acceptedOutputModes": ["text/plain"]}


def tagged_parts(tag):
    return [
        {tag: "text", "text": "Hello", "metadata": FREE},
        {tag: "data", "data": FREE},
        {tag: "file", "file": {"bytes": FILE, "name": "a.txt", "mimeType": "text/plain"}},
    ]


SEND_01 = {
    "id": "t1",
    "sessionId": "s1",
    "metadata": FREE,
    "message": {"role": "user", "parts": tagged_parts("type"), "metadata": FREE},
}
SEND_03 = {
    "message": {**IDS, "role": "user", "referenceTaskIds": ["t0"], "parts": tagged_parts("kind")},
    "configuration": MODES,
    "metadata": FREE,
}
SEND_03_PROTO = {
    "message": {
        **IDS,
        "role": "ROLE_USER",
        "content": [
            {"text": "Hello", "metadata": FREE},
            {"data": {"data": FREE}},
            {"file": {"fileWithBytes": FILE, "name": "a.txt", "mimeType": "text/plain"}},
        ],
    },
    "configuration": MODES,
    "metadata": FREE,
}
SEND_10 = {
    "message": {
        **IDS,
        "role": "ROLE_USER",
        "referenceTaskIds": ["t0"],
        "parts": [
            {"text": "Hello", "metadata": FREE, "filename": "a.txt", "mediaType": "text/plain"},
            {"data": FREE},
            {"data": "any value"},
            {"raw": FILE},
        ],
    },
    "configuration": MODES,
    "metadata": FREE,
}
BY_ID = {"id": "t1", "metadata": FREE}


def with_part(params, part, key="parts"):
    return {"message": {**params["message"], key: [part]}}


def hello(key="parts", **more):
    return {"message": {"messageId": "m1", key: [{"text": "Hello"}]}, **more}


JSONRPC = {
    "0.1": [
        ("tasks/send", SEND_01),
        ("tasks/sendSubscribe", hello(pushNotification=PUSH_03)),
        ("tasks/send", with_part(SEND_01, {"type": "file", "file": {"uri": "https://files.example/a"}})),
        ("tasks/pushNotification/set", {"id": "t1", "pushNotificationConfig": PUSH_03}),
    ],
    "0.3": [
        ("message/send", SEND_03),
        ("message/stream", hello(configuration={"pushNotificationConfig": PUSH_03})),
        ("tasks/get", BY_ID),
        ("tasks/cancel", BY_ID),
        ("tasks/resubscribe", BY_ID),
        ("tasks/pushNotificationConfig/set", {"taskId": "t1", "pushNotificationConfig": PUSH_03}),
        ("tasks/pushNotificationConfig/delete", {**BY_ID, "pushNotificationConfigId": "p1"}),
    ],
    "1.0": [
        ("SendMessage", SEND_10),
        ("SendStreamingMessage", hello(configuration={"taskPushNotificationConfig": PUSH_10})),
        ("SendMessage", with_part(SEND_10, {"url": "https://files.example/a"})),
        ("CancelTask", BY_ID),
        ("ListTasks", {"tenant": "", "contextId": "c1", "pageToken": "p2"}),
        ("CreateTaskPushNotificationConfig", PUSH_10),
        ("GetTaskPushNotificationConfig", {"taskId": "t1", "id": "p1"}),
    ],
}
PROTO_03 = [
    ("SendMessage", "/v1/message:send", SEND_03_PROTO),
    (
        "SendStreamingMessage",
        "/v1/message:stream",
        hello("content", configuration={"pushNotification": PUSH_03}),
    ),
    (
        "SendMessage",
        "/v1/message:send",
        with_part(SEND_03_PROTO, {"file": {"fileWithUri": "https://files.example/a"}}, "content"),
    ),
    ("CancelTask", "/v1/tasks/t1:cancel", {"name": "tasks/t1"}),
    (
        "CreateTaskPushNotificationConfig",
        "/v1/tasks/t1/pushNotificationConfigs",
        {"parent": "tasks/t1", "configId": "p1", "config": {"name": "n", "pushNotificationConfig": PUSH_03}},
    ),
]
PROTO_10 = [
    ("SendMessage", "/message:send", SEND_10),
    ("SendStreamingMessage", "/message:stream", JSONRPC["1.0"][1][1]),
    ("CancelTask", "/tasks/t1:cancel", BY_ID),
    ("CreateTaskPushNotificationConfig", "/tasks/t1/pushNotificationConfigs", PUSH_10),
]


def assert_nothing_leaked(line, *, at_least):
    assert len(line.agent.received) >= at_least, "refusing everything is not the way to pass"
    logs = b"".join(path.read_bytes() for path in (line.gateway.home / "logs").rglob("*.jsonl"))
    assert line.name.encode() in logs
    metrics = line.gateway.http.get(f"{line.gateway.ui}/metrics").content
    for received in line.agent.received:
        assert_clean(received.everything)
    for data in (logs, metrics, line.gateway.output.read_bytes()):
        assert b"ines.moreau" not in data
        assert CARD.encode() not in data


@pytest.mark.parametrize("version", JSONRPC)
def test_jsonrpc(line, version):
    for method, params in JSONRPC[version]:
        for planted in plantings(rpc(method, **params)):
            reply = line.post(planted, headers={"A2A-Version": version})
            assert "(fault;" not in reply.text
    assert_nothing_leaked(line, at_least=25)


@pytest.mark.parametrize("calls", [PROTO_03, PROTO_10], ids=["0.3", "1.0"])
def test_rest(line, calls):
    for _, path, body in calls:
        for planted in plantings(body):
            reply = line.client.post(line.rest_url + path, json=planted)
            assert "(fault;" not in reply.text
            assert EMAIL not in reply.text
    assert_nothing_leaked(line, at_least=25)


@pytest.mark.parametrize(
    ("calls", "module"), [(PROTO_03, a2a_v0_3_pb2), (PROTO_10, a2a_pb2)], ids=["0.3", "1.0"]
)
def test_grpc(gateway, agent, calls, module):
    line = Line(gateway, agent.add_grpc(), "proxy")
    service = module.DESCRIPTOR.services_by_name["A2AService"]
    with grpc.insecure_channel(agent.grpc_address, [("grpc.http_proxy", gateway.proxy)]) as channel:
        for name, _, body in calls:
            request_type = getattr(module, service.methods_by_name[name].input_type.name)
            for planted in plantings(body, unknown_fields=False):
                request = ParseDict(planted, request_type()).SerializeToString()
                try:
                    list(
                        channel.unary_stream(f"/{service.full_name}/{name}")(
                            request, metadata=[("x-note", EMAIL)]
                        )
                    )
                except grpc.RpcError as error:
                    assert reason_of(error.details()) != "fault"
                    assert EMAIL not in error.details()
    assert_nothing_leaked(line, at_least=20)


def test_path_query_and_headers(line):
    value = quote(EMAIL)
    for prefix in ("", "/v1"):
        for path in (
            f"/tasks/{value}",
            f"/tasks/t1/pushNotificationConfigs/{CARD}",
            f"/{value}/tasks/t1",
            f"/tasks?contextId={value}",
            f"/tasks?pageToken={value}",
            f"/tasks?status={value}&pageSize={CARD}",
            f"/tasks/t1?other={value}",
            f"/tasks/t1?{value}",
        ):
            line.client.get(line.rest_url + prefix + path)
    line.send("Hello", params={"who": EMAIL})
    for name in (
        "User-Agent",
        "A2A-Version",
        "A2A-Extensions",
        "traceparent",
        "tracestate",
        "Cookie",
        "X-Customer",
    ):
        line.send("Hello", headers={name: EMAIL})
    line.send("Hello", headers={f"X-{CARD}": "1", "Content-Type": f"application/json; who={EMAIL}"})
    assert_nothing_leaked(line, at_least=12)


def test_other_spellings_of_a_body(line):
    body = json.dumps(rpc(message=message("PLACE")))
    escaped = "".join(f"\\u{ord(character):04x}" for character in EMAIL)
    for text in (
        body.replace('"text": "PLACE"', f'"text": "{EMAIL}", "text": "harmless"'),
        body.replace('"text": "PLACE"', f'"text": "harmless", "text": "{EMAIL}"'),
        body.replace("PLACE", escaped),
        body.replace('"text": "PLACE"', f'"data": [{CARD}, {CARD}.0, {CARD[0]}.{CARD[1:]}e15]'),
        body.replace('"text": "PLACE"', f'"text": "{EMAIL[:8]}"}}, {{"text": "{EMAIL[8:]}"'),
        "\ufeff" + body.replace("PLACE", EMAIL),
    ):
        assert "result" in line.post(text.encode()).json()
        assert CARD[1:] not in line.agent.received[-1].body.decode()
    plain = body.replace("PLACE", EMAIL)
    assert "result" in line.post(gzip.compress(plain.encode()), headers={"Content-Encoding": "gzip"}).json()
    assert "[EMAIL_" in line.agent.received[-1].json["params"]["message"]["parts"][0]["text"]
    assert reason_of(line.post(f"[{plain}]".encode())) == "malformed"
    assert reason_of(line.post(plain.encode("utf-16"))) == "malformed"
    assert_nothing_leaked(line, at_least=7)


def test_a_clean_request_crosses_as_it_was(line):
    for method, params in (JSONRPC["0.1"][0], JSONRPC["0.3"][0], JSONRPC["1.0"][0]):
        body = {**rpc(method, **deepcopy(params)), "vendor": {"kept": [1, None, True]}}
        assert line.post(body).headers["passavant-verdict"].startswith("allowed")
        assert line.agent.received[-1].json == body
        assert line.agent.received[-1].target == urlsplit(line.agent.interfaces[0]["url"]).path


def test_a_refusal_names_the_class_and_the_path_but_not_the_value(line):
    reply = line.send("Hello", {"data": {"note": f"use {SECRET}"}})
    line.assert_refused(reply, "data_forbidden")
    assert "SECRET at message.parts[1].data.note" in reply.json()["error"]["message"]
    assert SECRET not in reply.text
