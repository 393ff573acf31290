import json
import shutil
from base64 import b64decode
from contextlib import closing, suppress

import pytest

from passavant.home import Home
from passavant_audit.digests import digest, digest_key
from passavant_audit.entries import Finding, Outcome
from passavant_registry.actors import OWNER
from passavant_registry.errors import NotFound
from passavant_registry.records.collecting import collect
from passavant_registry.records.stories import Subject, tell_story
from passavant_registry.registry import Registry
from tests.audit.helpers import change_lines, contents, intent, naive_root, write

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def log(logs):
    finding = Finding("EMAIL", "message.parts.text", "redact", ("redact-everywhere",), 2)
    return write(
        logs,
        [
            intent(verdict="redacted", method="SendMessage", trace_id=TRACE, findings=(finding,)),
            intent(task_id="task-10", method="task-1"),
            Outcome(intent=0, ending="replied", task_id="task-1", context_id="talk", state="working"),
            intent(task_id="task-1", method="GetTask"),
            Outcome(intent=3, ending="unreachable"),
            intent(verdict="refused", reason="secret", context_id="talk", agent="a\x1b[2J\nb"),
            intent(task_id=digest(digest_key(logs), "ann@example.com")),
            intent(task_id='é"\u2028:1'),
        ],
    )


@pytest.mark.parametrize(
    ("term", "calls"),
    [
        ("task-1", [(0, 2), (3, 4)]),
        ("talk", [(0, 2), (5, None)]),
        (TRACE.upper(), [(0, 2)]),
        ("LOG:5", [(5, None)]),
        ("LOG:4", [(3, 4)]),
        ("LOG:99", []),
        ('é"\u2028:1', [(7, None)]),
        ("task", []),
        ("", []),
    ],
)
def test_calls_are_found_with_their_outcomes(cli, logs, log, term, calls):
    steps = []
    with closing(Registry(Home(cli.home).registry)) as registry, suppress(NotFound):
        collect(registry, logs)
        steps = tell_story(registry, OWNER, Subject(term=term.replace("LOG", log.name)))
    assert [(step["entry"]["index"], step["outcome"] and step["outcome"]["index"]) for step in steps] == calls


def test_show_tells_the_story_and_keeps_control_characters_off_the_terminal(cli, log):
    said = cli("audit", "show", "talk").stdout
    for part in (
        f"{log.name}:0",
        "broker -> bank",
        "2 EMAIL",
        "state working",
        "refused (secret)",
        r"\x1b[2J\nb",
    ):
        assert part in said
    assert "\x1b" not in said


def test_show_finds_an_id_that_is_stored_as_a_digest(cli, log):
    [call] = json.loads(cli("audit", "show", "ann@example.com", "--json").stdout)
    assert (call["log"], call["entry"]["index"], call["outcome"]) == (log.name, 6, None)
    assert "no entry" in cli("audit", "show", "bob@example.com", status=1).stderr


def test_jsonl_gives_every_entry_with_its_log(cli, log, tmp_path):
    printed = cli("audit", "export", "--format", "jsonl").stdout
    expected = [{"log": log.name, **json.loads(leaf)} for leaf in log.leaves()]
    assert [json.loads(line) for line in printed.splitlines()] == expected
    cli("audit", "export", "--format", "jsonl", "--out", tmp_path / "all.jsonl")
    assert (tmp_path / "all.jsonl").read_text() == printed


def test_an_exported_log_is_three_standard_files(cli, log, tmp_path):
    cli("audit", "export", "--format", "log", "--out", tmp_path / "out")
    files = contents(tmp_path / "out" / log.name)
    assert sorted(files) == ["checkpoint", "entries.jsonl", "vkey"]
    origin, size, root = files["checkpoint"].splitlines()[:3]
    assert (origin, size) == (files["vkey"].split(b"+")[0], b"8")
    assert b64decode(root) == naive_root(files["entries.jsonl"].splitlines())
    assert (
        "not empty" in cli("audit", "export", "--format", "log", "--out", tmp_path / "out", status=1).stderr
    )


def test_a_damaged_log_is_still_exported_but_not_as_a_success(cli, log, tmp_path):
    change_lines(log.segment(0), lambda lines: lines.__setitem__(0, b"rubbish\n"))
    before = contents(log.path)
    assert "could not be read whole" in cli("audit", "show", "task-1", status=1).stderr
    assert len(cli("audit", "export", status=1).stdout.splitlines()) == 7
    assert "entry 0" in cli("audit", "export", "--format", "log", "--out", tmp_path / "out", status=1).stdout
    assert contents(log.path) == before


def test_wrong_use_exits_2_and_harms_nothing(cli, log):
    before = contents(log.path)
    cli("audit", "export", "--format", "log", status=2)
    cli("audit", "export", "--out", log.segment(0), status=2)
    assert contents(log.path) == before


def test_an_export_with_a_gap_or_without_a_log_is_no_success(cli, log):
    change_lines(log.segment(0), lambda lines: lines.pop(2))
    assert "missing or out of order" in cli("audit", "export", status=1).stderr
    shutil.rmtree(log.path)
    assert log.name in cli("audit", "export", status=1).stderr


def test_an_export_goes_on_cleanly_after_a_torn_line(cli, logs, log, tmp_path):
    out = tmp_path / "all.jsonl"
    command = "audit", "export", "--cursor", tmp_path / "cursor", "--out", out
    cli(*command)
    write(logs, 2)
    out.write_bytes(out.read_bytes() + b'{"log":"gatew')
    cli(*command)
    assert [json.loads(line)["index"] for line in out.read_text().splitlines()] == list(range(10))


def test_the_options_that_choose_calls_find_an_id_that_is_stored_as_a_digest(cli, log):
    [record] = cli("audit", "export", "--task", "ann@example.com").stdout.splitlines()
    assert json.loads(record)["index"] == 6
    held = cli("audit", "legal-hold", "place", "case", "--task", "ann@example.com", "--reason", "notice")
    assert "task hmac:" in held.stdout
