import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from passavant_audit.entries import VERDICTS, Act, Finding, Outcome
from passavant_audit.exports import records, table
from passavant_audit.exports.records import FORMATS, export
from passavant_audit.selection import Selection
from tests.audit.helpers import intent, write

FINDING = Finding("EMAIL", "message.parts.text", "redact", ("redact-everywhere",), 2)


@pytest.fixture
def log(logs):
    return write(
        logs,
        [
            intent(
                verdict="redacted", method="SendMessage", trace_id="ab" * 16, findings=(FINDING,), time=1e9
            ),
            intent(agent='Zürich, "AG"', card_version="1.10", policy_version=0, time=2e9),
            Outcome(0, "replied", status=200, task_id="t1", context_id="c1", total_ms=1.5),
            Outcome(1, "unreachable", error_code=-32001),
            Act(actor="gateway", action="log.alarm", details={"size": 3}),
            Outcome(99, "replied"),
            intent(returning="push", caller="", agent="", reason="secret"),
            *(intent(verdict=verdict) for verdict in VERDICTS),
            intent(verdict="of a later release", time=1e308),
        ],
    )


def indexes(log, cursor=None, **fields):
    lines = b"".join(export([log], FORMATS["jsonl"], {} if cursor is None else cursor, Selection(**fields)))
    return [json.loads(line)["index"] for line in lines.splitlines()]


@pytest.mark.parametrize("remembered", [0, 100])
def test_a_filter_takes_a_call_s_intent_and_outcome_together(log, monkeypatch, remembered):
    monkeypatch.setattr(records, "_OPEN_CALLS", remembered)
    for fields in ({"task": "t1"}, {"context": "c1"}, {"data_class": "EMAIL"}, {"before": 1e9 + 1}):
        assert indexes(log, **fields) == [0, 2], fields
    assert indexes(log, since=2e9, before=3e9) == [1, 3]
    assert indexes(log, cursor={log.name: 2}, trace="ab" * 16) == [2]


def test_an_export_that_is_cut_off_resumes_without_a_gap(log, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_ENTRIES", 3)
    chunks = export([log], FORMATS["jsonl"], cursor := {})
    next(chunks), next(chunks)  # the second may not have been written
    assert indexes(log, cursor) == list(range(3, 14))
    assert indexes(log, cursor) == []


def test_the_command_adds_to_its_file_from_a_cursor(cli, logs, log, tmp_path):
    command = (
        "audit",
        "export",
        "--format",
        "csv",
        "--cursor",
        tmp_path / "cursor",
        "--out",
        tmp_path / "all.csv",
    )
    cli(*command)
    write(logs, 2)
    cli(*command)
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, restkey="too many", restval="too few"))
    assert [row["index"] for row in rows] == [str(index) for index in range(16)]
    assert not any("too many" in row or "too few" in row.values() for row in rows)
    assert (rows[0]["time_utc"], rows[0]["findings"]) == (
        "2001-09-09 01:46:40",
        "EMAIL x2 redact at message.parts.text",
    )
    assert (rows[3]["agent"], rows[3]["card_version"], rows[3]["ending"]) == (
        'Zürich, "AG"',
        "'1.10",
        "unreachable",
    )
    assert (rows[2]["task_id"], rows[2]["total_ms"], rows[4]["details"]) == ("t1", "1.5", "size=3")
    (tmp_path / "cursor").write_text("rubbish")
    assert "not a cursor" in cli(*command, status=1).stderr


@given(st.text('=+-@\t\r\n ;,"a1\u2028\0'))
def test_no_cell_runs_as_a_formula_whichever_separator_the_spreadsheet_takes(text):
    call = intent(agent=text, task_id=text, method=text, rules=(text,), index=1)
    line = table.line("log", b"", call, call).decode()
    assert len(line.splitlines()) == 1
    for separator in ",;":
        [row] = csv.reader(io.StringIO(line), delimiter=separator)
        assert not any(re.match(r"\s*[=+\-@]|[\t\r]", cell) for cell in row)


def test_ocsf_passes_the_schema_s_validator(cli, log):
    events = [json.loads(line) for line in cli("audit", "export", "--format", "ocsf").stdout.splitlines()]
    schemas = OcsfJsonSchemaEmbedded(get_ocsf_schema(version="1.8.0"))
    validator = Draft202012Validator(
        schemas.get_class_schema("api_activity", events[0]["metadata"]["profiles"])
    )
    for event, leaf in zip(events, log.leaves(), strict=True):
        validator.validate(event)
        assert event["type_uid"] == 600300 + event["activity_id"]
        assert event["unmapped"]["passavant"] == json.loads(leaf)
    assert (events[0]["time"], events[0]["disposition_id"], events[3]["status_id"]) == (1e12, 11, 2)
    assert not validator.is_valid({**events[0], "unknown": 1})
