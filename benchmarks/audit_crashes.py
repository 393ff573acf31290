"""Kill `passavant serve` under load, again and again, and look for a call that an agent got unrecorded.

python benchmarks/audit_crashes.py [ROUNDS]

Rounds take turns: a plain `kill -9`, one on a disk that takes no more, and one with the registry frozen.
The disk is filled by a limit on the size of the workers' files, which needs Linux.
"""

import os
import random
import resource
import secrets
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.line import Line
from tests.support.running import Running, eventually
from tests.support.stub_agent import StubAgent

CALLERS = 8


def fill_the_disk(gateway, chance):
    """The limit falls inside an entry of the longest log, and so tears a write."""
    newest = [max(log.glob("*.jsonl")) for log in (gateway.home / "logs").glob("gateway-*")]
    limit = max(segment.stat().st_size for segment in newest) + chance.randrange(3_000)
    for worker in psutil.Process(gateway.process.pid).children():
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (limit, limit))


def freeze_the_registry(gateway, chance):
    gateway.process.send_signal(signal.SIGSTOP)


def one_round(gateway, line, fault, chance):
    stop, before = threading.Event(), len(line.agent.received)

    def call():
        while not stop.is_set():
            with suppress(httpx.TransportError):
                line.send("Hello", headers={"traceparent": f"00-{secrets.token_hex(16)}-{'1' * 16}-01"})

    callers = [threading.Thread(target=call) for _ in range(CALLERS)]
    for caller in callers:
        caller.start()
    try:
        eventually(lambda: len(line.agent.received) > before + CALLERS)
        if fault:
            fault(gateway, chance)
        time.sleep(chance.uniform(0.05, 0.8))
    finally:
        processes = psutil.Process(gateway.process.pid).children(recursive=True)
        os.killpg(gateway.process.pid, signal.SIGKILL)
        stop.set()
        gateway.process.wait()
        eventually(lambda: not any(map(_alive, processes)))
        for caller in callers:
            caller.join()


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def survive(folder, rounds):
    """Returns how many calls the agent received, and how many of them no intent records."""
    gateway, agent, name, chance = Running(folder / "home"), StubAgent(), None, random.Random(rounds)
    for number in range(rounds):
        gateway.start(start_new_session=True)
        line = Line(gateway, agent, "routes", name)
        name = line.name
        one_round(gateway, line, (None, fill_the_disk, freeze_the_registry)[number % 3], chance)
        line.client.close()
    agent.close()
    gateway("audit", "verify")
    gateway("audit", "export", "--format", "log", "--out", folder / "export")
    recorded = {entry.get("trace_id") for entry in gateway.entries() if entry.get("verdict") == "allowed"}
    received = [request.headers["traceparent"].split("-")[1] for request in agent.received]
    return len(received), len(set(received) - recorded)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 100
        received, unrecorded = survive(Path(scratch), rounds)
    print(f"{rounds} rounds: the agent received {received:,} calls, and {unrecorded} of them are unrecorded")
    sys.exit(bool(unrecorded))
