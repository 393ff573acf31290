"""Entries, logs and a tree written straight from RFC 6962, for the audit tests."""

import asyncio
from hashlib import sha256

from passavant_audit.entries import Intent
from passavant_audit.folder import LogFolder
from passavant_audit.holdings import in_home
from passavant_audit.leaves import decode
from passavant_audit.log import Log
from passavant_audit.verify import verify_all


def naive_root(leaves):
    if len(leaves) <= 1:
        return sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + naive_root(leaves[:split]) + naive_root(leaves[split:])).digest()


def intent(**fields):
    return Intent(**{"door": "proxy", "caller": "broker", "verdict": "allowed", "agent": "bank", **fields})


def write(logs, entries):
    """Open a log, add the entries (or that many intents) and close it."""

    async def run():
        log = Log.open(logs)
        for entry in [intent() for _ in range(entries)] if isinstance(entries, int) else entries:
            log.note(entry)
        await log.close()
        return LogFolder(logs / log.name)

    return asyncio.run(run())


def stored(logs, log):
    return [decode(leaf) for leaf in LogFolder(logs / log.name).leaves()]


def reports(logs, copies=(), pins=()):
    return verify_all(in_home(logs, copies, pins))


def change_lines(path, change):
    lines = path.read_bytes().splitlines(keepends=True)
    change(lines)
    path.write_bytes(b"".join(lines))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
