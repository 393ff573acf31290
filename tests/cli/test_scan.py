import json

import pytest

from tests.policies.files.samples import EMAIL, pdf, saved, word


def test_standard_input_shows_findings_and_what_would_cross(cli):
    out = cli("scan", input=f"Write to {EMAIL} today").stdout
    assert out.startswith(f"EMAIL  redact    Write to {EMAIL} today\n")
    assert "1 finding under the default policy" in out
    assert "\nWrite to [EMAIL_" in out
    assert not cli.home.exists()


def test_content_stays_text_in_a_terminal(cli):
    out = cli("scan", input=f"\x1b]0;title\x07[bold]\u202e {EMAIL}\rover").stdout
    assert out.replace("\n", "").isprintable()
    assert "[bold]" in out


@pytest.mark.parametrize(
    ("make", "verdict", "classes"),
    [
        (lambda: pdf("Rates rose."), "unchanged", []),
        (lambda: saved(word(EMAIL)), "text", ["EMAIL"]),
        (lambda: f"a;b\n1;{EMAIL}".encode("utf-16"), "rewritten", ["EMAIL"]),
        (lambda: b'{"password": "hunter2-Xy81"}', "refused", ["SECRET"]),
    ],
)
def test_the_json_report_gives_the_verdict(cli, tmp_path, make, verdict, classes):
    (file := tmp_path / "sample.csv").write_bytes(make())
    report = json.loads(cli("scan", "--json", file).stdout)
    assert (report["verdict"], [finding["class"] for finding in report["findings"]]) == (verdict, classes)
    assert ("[EMAIL_" in (report["crossing"] or "")) == (classes == ["EMAIL"])


def test_a_file_that_cannot_be_read_exits_with_its_cause(cli, tmp_path):
    (file := tmp_path / "a.pdf").write_bytes(pdf("x", encrypt="secret"))
    assert "an encrypted PDF" in cli("scan", file, status=1).stderr
    assert "No such file" in cli("scan", tmp_path / "missing", status=1).stderr


def test_jsonl_gives_character_offsets_for_each_line(cli, tmp_path):
    texts = [f"😀é\u2028 {EMAIL}", ""]
    lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\r\n" for text in texts)
    (file := tmp_path / "a.jsonl").write_text(lines, "utf-8-sig")
    assert [json.loads(line) for line in cli("scan", "--jsonl", file).stdout.splitlines()] == [
        {"spans": [{"start": 4, "end": 4 + len(EMAIL), "type": "EMAIL"}]},
        {"spans": []},
    ]


@pytest.mark.parametrize("line", ["{", '{"text": 1}'])
def test_jsonl_names_a_bad_line_and_prints_nothing(cli, line):
    done = cli("scan", "--jsonl", input=f'{{"text": ""}}\n{line}\n', status=1)
    assert "line 2 " in done.stderr
    assert not done.stdout


def test_a_teams_own_classes_are_found(cli, tmp_path):
    (classes := tmp_path / "classes.yaml").write_text(r"classes: {BADGE: {patterns: ['EMP-\d{6}']}}")
    assert "\nBadge [BADGE_" in cli("scan", "--classes", classes, input="Badge EMP-123456").stdout


def test_the_policy_published_in_the_home_applies(cli, tmp_path):
    (classes := tmp_path / "classes.yaml").write_text(r"classes: {BADGE: {patterns: ['EMP-\d{6}']}}")
    cli("policy", "publish", classes)
    out = cli("scan", input="Badge EMP-123456").stdout
    assert "under version 1 of the policy" in out
    assert "\nBadge [BADGE_" in out
