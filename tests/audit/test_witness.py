"""Whoever holds a gateway's folder and key, against a registry that has seen the log."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from passavant.commands.audit import home_logs
from passavant.home import Home
from passavant_audit import folder as folders
from passavant_audit import slots
from passavant_audit.checkpoints import Signer
from passavant_audit.folder import SEGMENT_ENTRIES
from passavant_audit.tree import Tree
from passavant_audit.verify import verify_all
from passavant_registry.actors import OWNER
from passavant_registry.audit_sources import pin_own_log
from passavant_registry.errors import Unavailable
from passavant_registry.fleet.gateways import OWN_GATEWAY, own_gateway_token
from passavant_registry.fleet.shipping import close_log, note_contact, notice_silence, open_log
from passavant_registry.history import list_acts
from passavant_registry.records.collecting import collect
from passavant_registry.records.logs import Explanation, dismiss_alarm, list_logs
from passavant_registry.registry import SQLITE_FILE, Registry
from passavant_registry.settings import RegistrySettings
from tests.audit.helpers import intent, reports, write
from tests.registry.kit import Shipment


@pytest.fixture
def registry(cli):
    with closing(Registry(Home(cli.home).registry, RegistrySettings(missing_seconds=1e-6))) as opened:
        own_gateway_token(opened)
        yield opened


def signer_of(log):
    return Signer.parse((log.path / "key").read_text())


def witnessed(registry, logs, entries):
    log = write(logs, entries)
    open_log(registry, OWN_GATEWAY, log.vkey, signer_of(log).sign(Tree()), log.size())
    assert collect(registry, logs) == []
    return log


def problems(cli):
    with home_logs(Home(cli.home)) as holdings:
        return {report.log: report.problem.text for report in verify_all(holdings) if report.problem}


CHANGES = {
    "edit": lambda leaves: [*leaves[:4], leaves[4].replace(b"bank", b"shop"), *leaves[5:]],
    "drop": lambda leaves: leaves[:4] + leaves[5:],
    "reorder": lambda leaves: [*leaves[:4], leaves[5], leaves[4], *leaves[6:]],
    "cut short": lambda leaves: leaves[:-1],
    "roll back": lambda leaves: leaves[:3],
    "empty": lambda leaves: [],
}


@pytest.mark.parametrize("signed_again", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_tampering_is_caught_even_under_the_gateway_s_own_key(cli, registry, logs, change, signed_again):
    log = witnessed(registry, logs, 10)
    assert problems(cli) == {}
    leaves, tree = CHANGES[change](list(log.leaves())), Tree()
    log.segment(0).write_bytes(b"".join(leaf + b"\n" for leaf in leaves))
    if signed_again:
        tree.extend(leaves)
        log.segment(0, "hashes").unlink()
        (log.path / "checkpoint").write_text(signer_of(log).sign(tree))
    assert list(problems(cli)) == [log.name]


def test_rewriting_the_registry_s_copy_too_fails_for_want_of_its_cosignature(cli, registry, logs):
    log, tree = witnessed(registry, logs, 3), Tree()
    log.segment(0).write_bytes(b"")
    (log.path / "checkpoint").write_text(note := signer_of(log).sign(tree))
    with closing(sqlite3.connect(registry.folder / SQLITE_FILE)) as database, database:
        database.execute("DELETE FROM block")
        database.execute("UPDATE log SET size = 0, tree = ?, checkpoint = ?", (tree.to_bytes(), note))
    assert "not cosigned" in problems(cli)[log.name]


def test_a_gateway_that_finds_its_log_deleted_raises_the_alarm(cli, registry, logs):
    log = witnessed(registry, logs, 3)
    shutil.rmtree(log.path)
    witnessed(registry, logs, 1)
    assert {each.name: each.alarm for each in list_logs(registry, OWNER) if each.alarm} == {
        log.name: "its gateway found it damaged or missing"
    }
    assert "missing" in problems(cli)[log.name]


def test_a_log_that_goes_silent_fails_verify_until_it_is_heard_from_or_explained(cli, registry):
    far = Shipment(registry)
    name = far.signer.name
    far.ship(intent())
    for answer in (
        lambda: note_contact(registry, far.gateway, name, 1),
        lambda: dismiss_alarm(registry, OWNER, name, Explanation(reason="Its node was lost.")),
    ):
        notice_silence(registry)
        assert "went silent" in problems(cli)[name]
        answer()
        assert problems(cli) == {}
    notice_silence(registry)
    assert problems(cli) == {}


def test_a_pruned_log_goes_on_and_still_verifies_whole(cli, registry, logs, monkeypatch):
    monkeypatch.setattr(folders, "KEPT_SEGMENTS", 1)
    log = witnessed(registry, logs, 4 * SEGMENT_ENTRIES + 5)
    log.prune(2 * SEGMENT_ENTRIES + 9)
    assert len(list(log.path.glob("*.jsonl"))) == 3
    log.prune(log.size())
    assert len(list(log.path.glob("*.jsonl"))) == 2
    assert write(logs, 1).name == log.name
    assert problems(cli) == {}
    exported = [json.loads(line) for line in cli("audit", "export", "--agent", "bank").stdout.splitlines()]
    assert [entry["index"] for entry in exported] == list(range(4 * SEGMENT_ENTRIES + 6))
    [alone] = reports(logs)
    assert (alone.problem, alone.pruned) == (None, 3 * SEGMENT_ENTRIES)
    kept = log.segment(3 * SEGMENT_ENTRIES)
    kept.write_bytes(kept.read_bytes().replace(b"bank", b"shop", 1))
    assert problems(cli) == {log.name: f"entry {3 * SEGMENT_ENTRIES} was edited"}
    assert reports(logs)[0].problem


def test_after_signing_keys_rotate_old_entries_still_verify_under_the_new_key(cli, registry, logs, tmp_path):
    old, former = witnessed(registry, logs, [intent(task_id="t")]), registry.keys.log_signer.vkey
    key = cli("audit", "rotate", "--signing").stdout.split()[-1]
    assert not (old.path / "key").exists() and key != former
    assert write(logs, [intent(task_id="t")]).name != old.name
    assert len(json.loads(cli("audit", "show", "t", "--json").stdout)) == 2
    cli("audit", "export", "--format", "log", "--out", tmp_path / "out")
    assert cli("audit", "verify", tmp_path / "out", "--key", key).stdout.count("ok ") == 4
    with pytest.raises(Unavailable, match="was rotated"):
        Shipment(registry)


def test_deleting_the_registry_s_own_log_is_caught_even_once_its_database_is_made_anew(cli, registry, logs):
    pin_own_log(registry, logs)
    witnessed(registry, logs, 3)
    assert problems(cli) == {}
    name = registry.keys.log_signer.name
    registry.close()
    for path in registry.folder.glob(f"{SQLITE_FILE}*"):
        path.unlink()
    assert "the whole log is missing" in problems(cli)[name]
    Registry(registry.folder).close()
    assert "cut short" in problems(cli)[name]


def test_an_exported_log_signed_again_with_its_own_key_contradicts_its_closing(cli, registry, logs, tmp_path):
    log, out, tree = witnessed(registry, logs, 5), tmp_path / "out", Tree()
    close_log(registry, OWN_GATEWAY, log.name)
    cli("audit", "export", "--format", "log", "--out", out)
    tree.extend(leaves := CHANGES["edit"](list(log.leaves())))
    (out / log.name / "entries.jsonl").write_bytes(b"".join(leaf + b"\n" for leaf in leaves))
    (out / log.name / "checkpoint").write_text(signer_of(log).sign(tree))
    checked = cli("audit", "verify", out, "--key", registry.keys.log_signer.vkey, status=1)
    assert "don't match its closing" in checked.stdout


def test_an_export_verifies_though_a_new_log_has_not_opened_yet(cli, registry, logs, tmp_path):
    witnessed(registry, logs, 2)
    slots.rotate(logs)
    cli("audit", "export", "--format", "log", "--out", tmp_path / "out")
    cli("audit", "verify", tmp_path / "out", "--key", registry.keys.log_signer.vkey)


def test_an_act_is_shown_as_its_leaf_has_it_whatever_its_columns_say(registry):
    before = list_acts(registry, OWNER)
    with registry.database.write() as session:
        session.connection().exec_driver_sql("UPDATE act SET actor = 'someone', subject = 'else'")
    assert before and list_acts(registry, OWNER) == before
