"""Evidence, the ledger and erasure, through a running gateway."""

import json

from passavant_registry.actors import OWNER
from passavant_registry.people import tokens
from tests.registry.records.kit import files_holding, ring_keys
from tests.support.line import EMAIL, Line

UNMARKED = "the blue folder was lost"


def test_evidence_is_what_crossed_without_credentials_or_redacted_values(line):
    reply = line.send(f"Write to {EMAIL} about {UNMARKED}", headers={"Authorization": "Bearer open-sesame"})
    request, answer = json.loads(
        line.gateway("audit", "evidence", line.intent(reply)["ref"], "--json").stdout
    )
    assert request["text"].endswith(line.agent.received[0].body.decode())
    assert UNMARKED in request["text"] and EMAIL not in request["text"] and "sesame" not in request["text"]
    assert json.loads(answer["text"]) == reply.json()


def test_a_value_is_traced_and_erased_while_serving_and_after_a_crash(own_gateway, agent, tmp_path):
    gateway = own_gateway.start()
    line = Line(gateway, agent, "routes", zone="local")
    token = tokens.add_token(gateway.registry, OWNER, tokens.TokenRequest(name="t", roles=["auditor"])).token
    gateway.env["PASSAVANT_API_TOKEN"] = token
    remote = "--url", gateway.ui

    def holders(value, *options, status=0):
        answer = json.loads(gateway("audit", "who-has", value, "--json", *options, status=status).stdout)
        return [each["name"] for each in answer["recipients"]]

    line.send(f"Write to {EMAIL}")
    assert holders(EMAIL.upper()) == [line.name]
    former = ring_keys(gateway.registry)
    line.send(f"Write again to {EMAIL}")  # still on its way when the erasure begins
    erased = json.loads(gateway("audit", "erase", EMAIL, "--yes", "--json", *remote).stdout)
    assert (erased["destroyed"], erased["not_heard"]) == ({"evidence": 2, "fingerprint": 2}, [])
    assert holders(EMAIL, "--deep", status=1) == []
    files = [path for path in gateway.home.rglob("*") if path.is_file()]
    assert files_holding(files, [*former, EMAIL.encode()]) == []

    key = gateway("audit", "bundle", "--out", tmp_path / "b.zip", "--evidence", *remote).stdout.split()[-1]
    assert "evidence 2" in gateway("audit", "verify", tmp_path / "b.zip", "--key", key).stdout
    gateway("audit", "verify", "--key", key, *remote)
    assert gateway("audit", "export", "--agent", line.name, *remote).stdout.count('"kind":"intent"') == 2

    line.send(f"Today it is {UNMARKED}")
    gateway.process.kill()
    gateway.process.wait()
    assert "nothing was erased" in gateway("audit", "erase", UNMARKED, status=1).stderr
    assert holders("Blue-Folder  was LOST", "--deep") == [line.name]
    gateway("audit", "verify")
