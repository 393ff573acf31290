"""Cases, the explanations that they rest on, and the shipped packs."""

import json

import pytest

from passavant_policies.rules import rules_for
from passavant_policies.snapshot import ANONYMOUS, Party, Policy
from passavant_policies.workbench.cases import run_cases
from passavant_policies.workbench.explain import Trial, explain, params_of
from passavant_policies.workbench.lint import lint
from passavant_policies.workbench.packs import pack_names, read_pack
from passavant_policies.yaml_tree import YamlError

EMAIL = "ines.moreau@courriel.example"
CASE = f"- agent: partner\n  message: Write to {EMAIL}\n"


@pytest.mark.parametrize("name", pack_names())
def test_a_pack_passes_its_cases_and_they_need_it(name):
    pack = read_pack(name)
    policy = Policy(cedar=pack.cedar, defaults=name != "default")
    assert [result for result in run_cases(policy, pack.cases) if result.failures] == []
    assert lint(rules_for(policy), None) == []
    assert any(result.failures for result in run_cases(Policy(defaults=name != "default"), pack.cases))


@pytest.mark.parametrize(
    ("expectations", "failure"),
    [
        ("expect: allowed", "expected allowed, got redacted (redact EMAIL)"),
        (
            "expect: redacted\n  findings: {EMAIL: mask}",
            "got redact at message.parts[0].text, by rule default-",
        ),
        ("expect: redacted\n  findings: {email: none}", "expected none for EMAIL"),
        ("expect: redacted\n  findings: {PHONE: redact}", "none was found"),
        ("expect: redacted\n  shows: moreau", '"moreau" would not cross'),
        ("expect: redacted\n  hides: Write", '"Write" would cross'),
        ("expect: redacted\n  hides: moraeu", "is not in the message"),
        ("expect: redacted\n  reply: yes", "got allowed"),
    ],
)
def test_a_case_fails_for_each_unmet_expectation(expectations, failure):
    [result] = run_cases(Policy(), f"{CASE}  {expectations}")
    [told] = result.failures
    assert failure in told


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (CASE, "cases:1: a case needs `expect`"),
        (f"{CASE}  expected: refused", 'cases:3: expected: unknown: did you mean "expect"?'),
        (f"{CASE}  expect: blocked", "use allowed, redacted, held, refused"),
        (f"{CASE}  expect: held\n  findings: {{EMIAL: mask}}", 'did you mean "EMAIL"?'),
        (f"{CASE}  expect: held\n---\n{CASE}  expect: [", "cases:7"),
        (f"{CASE}  expect: held\n  caller: {{name: a, zone: dmz}}", "zone: unknown"),
        (f"{CASE}  expect: held\n  caller: [a]", "expected keys such as name"),
        (f"{CASE}  expect: held\n  caller: broker.", "caller: expected a name"),
        ("- just text", "expected keys such as name"),
        ("tests: []", "expected `cases:` alone"),
    ],
)
def test_a_case_that_cant_be_understood_is_an_error_and_never_a_pass(text, told):
    with pytest.raises(YamlError) as error:
        run_cases(Policy(), text)
    assert told in str(error.value)


MESSAGE = {"parts": [{"data": {"contact": EMAIL}}]}


@pytest.mark.parametrize(
    "pasted",
    [
        {"contact": EMAIL},
        MESSAGE,
        {"message": MESSAGE},
        {"method": "SendMessage", "params": {"message": MESSAGE}},
    ],
)
def test_data_a_message_and_a_whole_request_are_explained_alike(pasted):
    seen = explain(Policy(), Trial(ANONYMOUS, Party("partner"), params_of(json.dumps(pasted))))
    [found] = seen.findings
    assert (found.path, found.value, found.rules) == (
        "message.parts[].data.contact",
        EMAIL,
        ("default-redact",),
    )
    [passage] = seen.passages
    assert (
        "".join(run.crossing for run in passage.runs)
        == seen.crossing["message"]["parts"][0]["data"]["contact"]
    )
    assert EMAIL not in json.dumps(seen.crossing)


def test_a_message_that_the_gateway_would_not_take_fails_its_case():
    [result] = run_cases(Policy(), '- {agent: a, message: "half a pair \\ud800", expect: allowed}')
    assert "not valid Unicode" in result.failures[0]


def test_a_file_is_parsed_in_another_process(monkeypatch):
    monkeypatch.setattr("passavant_policies.attachments.read_file", None)
    params = params_of('{"rate": 4.10}', f"name,email\nx,{EMAIL}\n".encode(), "people.csv")
    seen = explain(Policy(), Trial(ANONYMOUS, Party("partner"), params))
    assert [(found.position, found.value) for found in seen.findings] == [("message.parts[1].raw", EMAIL)]
