"""Input that could be taken for something else."""

import re
from pathlib import Path

import pytest

import passavant_registry
from passavant_registry.acts import ACTS
from passavant_registry.agents.forms import Approval, Rejection
from passavant_registry.errors import Invalid
from passavant_registry.fleet.gateways import GatewayRequest
from passavant_registry.webhooks import WebhookRequest

HOOK = {"name": "chat", "url": "https://chat.example/hook"}


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (WebhookRequest, {**HOOK, "events": ["agent.suspnd"]}, "did you mean agent.suspend"),
        (WebhookRequest, {**HOOK, "events": ["agents"]}, "did you mean agent"),
        (Approval, {"until": "20310630"}, "such as 2031-06-30"),
        (Approval, {"until": "30/06/2031"}, "such as 2031-06-30"),
        (Rejection, {"reason": " \n"}, "say why"),
        (GatewayRequest, {"name": "edge", "public_urls": ["https://a.example/?b"]}, "without a query"),
    ],
)
def test_a_slip_is_refused_with_its_cause(kind, fields, message):
    with pytest.raises(Invalid, match=message):
        kind.parse(fields)


def test_a_webhook_can_ask_for_every_act_that_is_logged():
    source = "".join(file.read_text() for file in Path(passavant_registry.__file__).parent.rglob("*.py"))
    logged = set(re.findall(r'\.record\(\s*"([a-z_.]+)"', source))
    assert len(logged) > 40
    assert logged <= ACTS.keys()
