import json
import random
import subprocess
import sys
from contextlib import contextmanager

import pytest

from passavant_audit.folder import SEGMENT_ENTRIES
from passavant_audit.leaves import encode
from passavant_audit.verify import Report
from tests.audit.helpers import change_lines, contents, intent, reports, write

# Prints each record once it is acknowledged, as a gateway would release its call.
GATEWAY = """
import asyncio, os, pathlib, sys, uuid, uvloop
from passavant_audit.entries import Intent, Outcome
from passavant_audit.log import Log

async def call(log):
    while True:
        task = uuid.uuid4().hex
        index = await log.record(Intent(door="proxy", caller="a", verdict="allowed", task_id=task))
        os.write(1, f"{index} {task}\\n".encode())
        log.note(Outcome(intent=index, ending="replied"))
        await asyncio.sleep(float(sys.argv[2]))

async def main():
    log = Log.open(pathlib.Path(sys.argv[1]))
    await asyncio.gather(*(call(log) for _ in range(8)))

uvloop.run(main())
"""


@contextmanager
def gateway(logs, acknowledged, *, calls, pause=0):
    """Runs until it has acknowledged that many calls and the block ends, then dies by SIGKILL."""
    with subprocess.Popen([sys.executable, "-c", GATEWAY, logs, str(pause)], stdout=subprocess.PIPE) as child:
        try:
            acknowledged.update(child.stdout.readline().decode().split() for _ in range(calls))
            yield
        finally:
            child.kill()
        acknowledged.update(line.decode().split() for line in child.stdout)


def exported_tasks(out):
    [path] = out.glob("*/entries.jsonl")
    return {
        str(entry["index"]): entry.get("task_id") for entry in map(json.loads, path.read_bytes().splitlines())
    }


def test_kill_9_loses_no_acknowledged_record(logs, cli, tmp_path):
    acknowledged, chance = {}, random.Random(1)
    for _ in range(8):
        with gateway(logs, acknowledged, calls=chance.randrange(1, 1500)):
            pass
        assert [report.problem for report in reports(logs)] == [None]
    assert len(acknowledged) > SEGMENT_ENTRIES
    cli("audit", "export", "--format", "log", "--out", tmp_path / "out")
    assert acknowledged.items() <= exported_tasks(tmp_path / "out").items()
    cli("audit", "verify", tmp_path / "out")


def test_verify_and_export_are_right_while_a_gateway_writes(logs, cli, tmp_path):
    acknowledged = {}
    with gateway(logs, acknowledged, calls=50, pause=0.05):
        before = dict(acknowledged)
        cli("audit", "export", "--format", "log", "--out", tmp_path / "out")
        for _ in range(200):
            assert [report.problem for report in reports(logs)] == [None]
    assert before.items() <= exported_tasks(tmp_path / "out").items()


def test_a_torn_last_line_is_dropped_and_whole_ones_are_kept(logs):
    folder = write(logs, 3)
    change_lines(
        folder.segment(0), lambda lines: lines.extend([encode(intent(), 3) + b"\n", b'{"kind":"int'])
    )
    assert reports(logs) == [Report(folder.name, verified=3, uncovered=1, pinned=True)]
    write(logs, 1)
    assert reports(logs) == [Report(folder.name, verified=5, pinned=True)]


@pytest.mark.parametrize("size", [SEGMENT_ENTRIES - 1, SEGMENT_ENTRIES, SEGMENT_ENTRIES + 1])
def test_a_log_reopens_around_the_end_of_a_segment(logs, size):
    folder = write(logs, size)
    write(logs, 2)
    assert reports(logs) == [Report(folder.name, verified=size + 2, pinned=True)]


@pytest.mark.parametrize("content", [None, b"", SEGMENT_ENTRIES.to_bytes(8) + bytes(32)])
def test_saved_frontiers_and_hashes_are_only_hints(logs, content):
    folder = write(logs, SEGMENT_ENTRIES + 2)
    for path in [*folder.path.glob("*.tree"), *folder.path.glob("*.hashes")]:
        path.unlink() if content is None else path.write_bytes(content)
    write(logs, 1)
    assert reports(logs) == [Report(folder.name, verified=SEGMENT_ENTRIES + 3, pinned=True)]


DAMAGE = {
    "edited": lambda log: log.segment(0).write_bytes(log.segment(0).read_bytes().replace(b"bank", b"tank")),
    "cut short": lambda log: change_lines(log.segment(0), list.pop),
    "torn within the checkpoint": lambda log: log.segment(0).write_bytes(log.segment(0).read_bytes()[:-9]),
    "rubbish added": lambda log: change_lines(log.segment(0), lambda lines: lines.append(b"rubbish\n")),
    "no checkpoint": lambda log: (log.path / "checkpoint").unlink(),
    "no entries": lambda log: log.segment(0).unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_log_is_kept_as_it_is_and_a_new_one_begins(logs, damage):
    old = write(logs, 3)
    DAMAGE[damage](old)
    before = contents(old.path)
    new = write(logs, 1)
    assert write(logs, 1).name == new.name
    assert contents(old.path) == before
    assert {report.log: bool(report.problem) for report in reports(logs)} == {old.name: True, new.name: False}


def test_an_edit_in_an_earlier_segment_is_not_signed_over(logs):
    folder = write(logs, SEGMENT_ENTRIES + 2)
    change_lines(folder.segment(0), lambda lines: lines.insert(9, lines.pop(9).replace(b"bank", b"tank")))
    write(logs, 1)
    assert [report.problem.text for report in reports(logs)] == ["entry 9 was edited"]
