import base64
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from passavant_registry.access.callers import CallerRequest, add_caller
from passavant_registry.actors import OWNER, Actor, Role
from passavant_registry.errors import Invalid
from passavant_registry.webhooks import (
    RETRY_SECONDS,
    WebhookRequest,
    add_webhook,
    deliver_next,
    list_webhooks,
)
from tests.registry.kit import admit, ask, eventually, serving


@pytest.fixture
def hook(registry, partner):
    partner.pages["/hook/s3cret"] = ""
    request = WebhookRequest(name="chat", url=f"{partner.url}/hook/s3cret", allow_private=True)
    return add_webhook(registry, OWNER, request)


def events(partner):
    return [json.loads(body)["type"] for *_, body in partner.requests]


def deliver(registry):
    while deliver_next(registry):
        pass


def test_events_are_signed_and_fit_for_slack(registry, partner, hook):
    ask(registry, actor=Actor("<!channel>", frozenset({Role.REQUESTER})), purpose="For jane@example.com")
    add_caller(registry, OWNER, CallerRequest(name="broker"))
    with serving(registry):
        [(_, headers, body)] = eventually(lambda: partner.requests)
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = hmac.digest(base64.b64decode(hook.secret.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"
    assert json.loads(body)["text"] == "passavant: agent.request rates, by &lt;!channel&gt;"
    assert b"jane" not in body
    assert "s3cret" not in list_webhooks(registry, OWNER)[0].model_dump_json()


def test_a_failed_delivery_is_retried_later_and_in_order(registry, partner, hook, monkeypatch):
    partner.pages["/hook/s3cret"] = (500, {}, "")
    admit(registry)
    deliver(registry)
    assert "500" in list_webhooks(registry, OWNER)[0].error

    partner.pages["/hook/s3cret"] = ""
    later = time.time() + 2
    monkeypatch.setattr(time, "time", lambda: later)
    deliver(registry)
    assert events(partner) == ["agent.request", "agent.request", "agent.approve"]
    assert partner.requests[0][1]["webhook-id"] == partner.requests[1][1]["webhook-id"]
    assert list_webhooks(registry, OWNER)[0].error == ""


def test_an_event_that_is_never_taken_does_not_block_the_rest(registry, partner, hook, monkeypatch):
    partner.pages["/hook/s3cret"] = (400, {}, "")
    admit(registry)
    now = time.time()
    for day in range(len(RETRY_SECONDS) + 1):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * 86_400)
        deliver(registry)
    assert events(partner) == ["agent.request"] * (len(RETRY_SECONDS) + 1) + ["agent.approve"]


def test_replicas_deliver_each_event_once(replica, partner, hook):
    replicas = [replica() for _ in range(3)]
    for name in "abc":
        admit(replicas[0], name)
    with ThreadPoolExecutor() as pool:
        list(pool.map(deliver, replicas))
    assert events(partner) == ["agent.request", "agent.approve"] * 3


def test_a_private_address_has_to_be_allowed(registry, partner):
    with pytest.raises(Invalid, match="--allow-private"):
        add_webhook(registry, OWNER, WebhookRequest(name="chat", url=partner.url))
