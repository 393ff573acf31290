"""The audit log's cost for a call, beside a bare append and sync, and its speed at a million entries.

python benchmarks/audit.py [ENTRIES]
"""

import asyncio
import os
import resource
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import uvloop

from passavant_audit.entries import Finding, Intent, Outcome
from passavant_audit.export import export_jsonl, export_logs
from passavant_audit.holdings import in_home, readable
from passavant_audit.leaves import encode
from passavant_audit.log import Log
from passavant_audit.search import find
from passavant_audit.verify import verify_all

CALLS = 3200
FINDINGS = (Finding("EMAIL", "params.message.parts.text", "redact", ("redact-everywhere",), 1),)
ID = str(uuid.uuid4())


def intent():
    return Intent(
        door="proxy",
        caller="broker",
        verdict="redacted",
        agent="underwriter",
        card_digest="ab" * 32,
        card_version="1.4.0",
        protocol_version="1.0",
        binding="JSONRPC",
        method="SendMessage",
        trace_id="cd" * 16,
        snapshot=12,
        policy_version=3,
        rules=("local-callers-may-call",),
        findings=FINDINGS,
    )


def outcome(index):
    return Outcome(intent=index, ending="replied", status=200, task_id=ID, context_id=ID, state="completed")


async def make_calls(log, calls, connections):
    async def connection():
        for _ in range(calls // connections):
            log.note(outcome(await log.record(intent())))

    await asyncio.gather(*(connection() for _ in range(connections)))


def bare_sync(path):
    """CPU seconds for the least that any durable log does for a call."""
    lines = encode(intent(), 0) + b"\n" + encode(outcome(0), 1) + b"\n"
    with path.open("wb", buffering=0) as file:
        began = time.process_time()
        for _ in range(CALLS):
            file.write(lines)
            os.fsync(file.fileno())
        return (time.process_time() - began) / CALLS


@contextmanager
def timed(label, entries=0):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    rate = f"  {entries / wall:>10,.0f} entries/s" if entries else ""
    print(f"{label:<28}{wall:7.3f} s ({cpu:.3f} s CPU){rate}")


async def main(scratch, entries):
    floor = bare_sync(scratch / "bare")
    print(f"{'bare append and fsync':<28}{floor * 1e6:7.0f} µs CPU a call")
    for connections in (1, 32):
        log = Log.open(scratch / f"at-{connections}")
        began = time.process_time()
        await make_calls(log, CALLS, connections)
        await log.close()
        cost = (time.process_time() - began) / CALLS
        label = f"record and note, {connections} at once"
        print(f"{label:<28}{cost * 1e6:7.0f} µs CPU a call, {cost / floor:.2f}x")

    logs = scratch / "large"
    log = Log.open(logs)
    with timed("append, 250 at once", entries):
        await make_calls(log, entries // 2, 250)
        await log.close()
    with timed("start-up"):
        log = Log.open(logs)
    await log.close()
    holdings = in_home(logs, [], [])
    with timed("verify", log.size):
        [report] = verify_all(holdings)
    assert report.verified == log.size, report
    with timed("export jsonl", log.size), Path(os.devnull).open("wb") as out:
        export_jsonl(readable(holdings), out)
    with timed("export log", log.size):
        export_logs(readable(holdings), scratch / "export")
    with timed("show the last call", log.size):
        assert find(readable(holdings), f"{log.name}:{log.size - 1}", "")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{'peak memory':<28}{peak:7.0f} MB at {log.size:,} entries")


if __name__ == "__main__":
    # Beside the code, since the system's temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent, prefix=".audit-") as folder:
        uvloop.run(main(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000))
