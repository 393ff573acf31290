import json
import shutil
from dataclasses import dataclass

import pytest

from passavant_audit.checkpoints import Signer
from passavant_audit.entries import Act
from passavant_audit.exports.folders import export_logs
from passavant_audit.folder import SEGMENT_ENTRIES, LogFolder
from passavant_audit.holdings import in_home, readable
from passavant_audit.leaves import encode
from passavant_audit.sources import Pin
from passavant_audit.tree import Tree
from tests.audit.helpers import change_lines, contents, intent, reports, write


def sign(signer, leaves):
    tree = Tree()
    tree.extend(leaves)
    return signer.sign(tree)


def sign_again(log, signer=None):
    """What someone who holds the gateway's files can do."""
    signer = signer or Signer.parse((log.path / "key").read_text())
    (log.path / "vkey").write_text(signer.vkey)
    (log.path / "checkpoint").write_text(sign(signer, log.leaves()))


def edit(old, new, at=4):
    return lambda lines: lines.insert(at, lines.pop(at).replace(old, new))


@dataclass
class Stored:
    """A log as a registry keeps it."""

    name: str
    vkey: str
    note: str
    rows: list

    def checkpoint(self):
        return self.note

    def leaves(self, start=0):
        return iter(self.rows[start:])

    def hashes(self):
        return iter(())


def copy_of(log):
    return Stored(log.name, log.vkey, log.checkpoint(), list(log.leaves()))


LINE_CHANGES = {
    "entry 4 was edited": edit(b"allowed", b"refused"),
    "entry 3 was edited": edit(b'"index":3', b'"index":7', at=3),
    "entry 2 was edited": edit(b'"kind"', b"\xff", at=2),
    "entry 9 was edited": edit(b",", b", ", at=9),
    "entry 4 was removed": lambda lines: lines.pop(4),
    "entries 0 to 2 were removed": lambda lines: lines.__delitem__(slice(3)),
    "entry 4 is out of order": lambda lines: lines.insert(4, lines.pop(5)),
    "entry 5 is out of order": lambda lines: lines.insert(4, lines[4]),
    "a line was inserted before entry 4": lambda lines: lines.insert(4, b"\n"),
    "its line end is now CRLF": edit(b"\n", b"\r\n"),
    "cut short at entry 9": list.pop,
    "cut short at entry 0": list.clear,
    "entry 10, which no checkpoint covers yet, is damaged": lambda lines: lines.append(lines[0]),
}
FILE_CHANGES = {
    "its checkpoint is missing": lambda log: (log.path / "checkpoint").unlink(),
    "not a signed note": lambda log: (log.path / "checkpoint").write_bytes(b"\xff"),
    "signature is false": lambda log: change_lines(log.path / "checkpoint", edit(b"10", b"9", at=1)),
    "its vkey is missing": lambda log: (log.path / "vkey").unlink(),
    "its key was swapped": lambda log: sign_again(log, Signer.generate("gateway")),
    "the whole log is missing": lambda log: shutil.rmtree(log.path),
}


@pytest.mark.parametrize("expected", [*LINE_CHANGES, *FILE_CHANGES])
def test_tampering_fails_and_is_located(logs, cli, expected):
    log = write(logs, 10)
    if expected in LINE_CHANGES:
        change_lines(log.segment(0), LINE_CHANGES[expected])
    else:
        FILE_CHANGES[expected](log)
    [line] = cli("audit", "verify", status=1).stdout.splitlines()
    assert line.startswith(f"FAILED  {log.name}: ")
    assert expected in line


def test_a_sound_log_passes_untouched_and_its_unsigned_end_is_counted(logs, cli):
    log = write(logs, 10)
    change_lines(log.segment(0), lambda lines: lines.extend(encode(intent(), at) + b"\n" for at in (10, 11)))
    before = contents(log.path)
    assert (
        "10 entries verified; no checkpoint covers the newest 2 entries yet" in cli("audit", "verify").stdout
    )
    assert json.loads(cli("audit", "verify", "--json").stdout)["logs"][0]["uncovered"] == 2
    assert contents(log.path) == before


def test_no_log_at_all_proves_nothing(cli, tmp_path):
    assert "no audit log" in cli("audit", "verify", status=1).stderr
    assert "no audit log" in cli("audit", "verify", tmp_path, status=1).stderr


def test_false_hashes_cannot_blame_a_sound_entry(logs):
    log = write(logs, 10)
    change_lines(log.segment(0), edit(b"allowed", b"refused"))
    log.segment(0, "hashes").write_bytes(bytes(320))
    assert reports(logs)[0].problem.text.startswith("one of entries 0 to 9 was edited")


def test_a_removed_segment_is_located(logs):
    write(logs, 2 * SEGMENT_ENTRIES + 1).segment(SEGMENT_ENTRIES).unlink()
    assert reports(logs)[0].problem.text == "entries 4096 to 8191 were removed"


def test_a_log_cannot_pass_itself_off_as_another(logs):
    log = write(logs, 1)
    shutil.copytree(log.path, logs / "gateway-other")
    assert "belongs to another log" in reports(logs)[1].problem.text


@pytest.mark.parametrize(
    ("change", "expected"), [(list.pop, "cut short at entry 9"), (edit(b"bank", b"tank"), "forked")]
)
def test_history_signed_again_fails_against_what_the_registry_saw(logs, change, expected):
    log = write(logs, 10)
    copy, pin = copy_of(log), Pin(log.name, log.vkey, log.checkpoint())
    change_lines(log.segment(0), change)
    sign_again(log)
    assert reports(logs)[0].problem is None
    for [report] in (reports(logs, pins=[pin]), reports(logs, copies=[copy])):
        assert expected in report.problem.text
        assert "the registry" in report.problem.text


def test_a_lagging_copy_is_fine_and_is_read_only_once(logs):
    log = write(logs, 3)
    copy = copy_of(log)
    write(logs, 2)
    assert [(report.verified, report.problem) for report in reports(logs, [copy])] == [(5, None)]
    assert [type(each) for each in readable(in_home(logs, [copy], []))] == [LogFolder]
    del copy.rows[1]
    assert reports(logs, [copy])[0].problem.text == "in the registry's copy, entry 1 was removed"


def test_a_copy_stands_in_only_for_a_log_written_elsewhere(logs):
    log = write(logs, 3)
    copy = copy_of(log)
    shutil.rmtree(logs)
    logs.mkdir()
    assert reports(logs, [copy], [Pin(copy.name, copy.vkey)])[0].verified == 3
    assert "missing" in reports(logs, [copy], [Pin(copy.name, copy.vkey, local=True)])[0].problem.text


@pytest.fixture
def export(logs, tmp_path):
    """A gateway's log, and a registry's that records its opening."""
    log, signer = write(logs, 10), Signer.generate("registry")
    rows = [encode(Act(actor="a", action="log.open", subject=log.name, details={"vkey": log.vkey}), 0)]
    export_logs([log, Stored(signer.name, signer.vkey, sign(signer, rows), rows)], tmp_path / "out")
    return tmp_path / "out" / log.name, signer.vkey


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (edit(b"bank", b"tank"), "one of entries 0 to 9 was edited"),
        (lambda lines: lines.pop(4), "entry 4 was removed"),
        (lambda lines: lines.append(encode(intent(), 10)), "entry 10 was added after the checkpoint"),
    ],
)
def test_a_changed_export_fails(cli, export, change, expected):
    change_lines(export[0] / "entries.jsonl", change)
    assert expected in cli("audit", "verify", export[0].parent, status=1).stdout


def test_the_registrys_key_vouches_for_a_whole_export(cli, export, tmp_path):
    folder, key = export
    assert "taken from the log itself" in cli("audit", "verify", folder).stdout
    assert "taken from" not in cli("audit", "verify", folder.parent, "--key", key).stdout
    cli("audit", "verify", folder.parent, "--key", "nonsense", status=2)
    export_logs([planted := write(tmp_path / "elsewhere", 1)], tmp_path / "planted")
    shutil.move(tmp_path / "planted" / planted.name, folder.parent)
    shutil.rmtree(folder)
    said = cli("audit", "verify", folder.parent, "--key", key, status=1).stdout
    assert f"{planted.name}: none of the given keys" in said
    assert f"{folder.name}: the whole log is missing" in said
