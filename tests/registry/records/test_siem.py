import json

import pytest

from passavant_registry.errors import Unavailable
from passavant_registry.records.logs import list_logs
from passavant_registry.records.siem import deliver_entries
from tests.registry.kit import Shipment, intent
from tests.registry.records.kit import AUDITOR


def test_every_entry_reaches_the_siem_through_an_outage_and_a_restart(replica, partner, monkeypatch):
    monkeypatch.setenv("SIEM_TOKEN", "Splunk 1234")
    settings = {
        "siem_url": f"{partner.url}/raw",
        "siem_allow_private": True,
        "siem_authorization": "env:SIEM_TOKEN",
    }
    registry = replica(**settings)
    Shipment(registry).ship(*(intent() for _ in range(1_500)), b"no entry", intent())
    partner.pages["/raw"] = (503, {}, "")
    with pytest.raises(Unavailable, match="answered 503"):
        deliver_entries(registry)
    partner.requests.clear()
    partner.pages["/raw"] = "{}"
    assert deliver_entries(registry)
    while deliver_entries(replica(**settings)):
        pass
    events = [json.loads(line) for _, _, body in partner.requests for line in body.splitlines()]
    logs = list_logs(registry, AUDITOR)
    assert [log.delivered for log in logs] == [log.size for log in logs]
    everything = [f"{log.name}:{index}" for log in logs for index in range(log.size) if index != 1_500]
    assert sorted(event["metadata"]["uid"] for event in events) == sorted(everything)
    assert {headers["Authorization"] for _, headers, _ in partner.requests} == {"Splunk 1234"}
