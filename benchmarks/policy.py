"""What 1,000 rules cost a call and a publication, and how long a million calls take to replay.

python benchmarks/policy.py [CALLS]
"""

import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from passavant_audit.entries import Finding, Outcome
from passavant_policies.classes import DataClass
from passavant_registry.access import callers, policies
from passavant_registry.actors import OWNER
from passavant_registry.registry import Registry
from passavant_registry.workbench.replay import ReplayStep, plan_replay, replay_stretch
from passavant_registry.workbench.report import Report
from tests.registry.kit import Shipment, admit, intent
from tests.support.line import EMAIL, Line
from tests.support.running import Running
from tests.support.stub_agent import StubAgent

RULES, AGENTS, CALLERS, WARM_CALLS = 1_000, 100, 20, 500
CLASSES = list(DataClass)[:12]
PATHS = ["message.parts[].text", *(f"message.parts[].data.field_{letter}" for letter in "abcd")]


def many_rules(salt=""):
    """Nine in ten name an agent, and the rest a label, so that every request is asked of those."""
    rules = []
    for n in range(RULES):
        resource = f'resource == Agent::"agent-{n % AGENTS}"' if n % 10 else "resource"
        narrowed = f'context.path == "{PATHS[n % 5]}"' if n % 10 else f'resource.labels.contains("team-{n}")'
        effect, action = (
            ("forbid", 'in Action::"cross"') if n % 7 == 0 else ("permit", '== Action::"disclose"')
        )
        rules.append(
            f'@id("rule-{n}{salt}") {effect} (principal, action {action}, {resource})\n'
            f'when {{ context.class == "{CLASSES[n % 11]}" && {narrowed} }};'
        )
    return "\n".join(rules)


def live(folder):
    gateway, agent = Running(folder / "home").start(), StubAgent()
    line = Line(gateway, agent, "routes")

    def call_ms():
        start = time.perf_counter()
        assert line.send(f"Write to {EMAIL}").status_code == 200
        return (time.perf_counter() - start) * 1000

    def cpu_ms():
        server = psutil.Process(gateway.process.pid)
        return 1000 * sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(recursive=True)))

    try:
        costs = {"": [], many_rules(): []}
        for _ in range(3):
            for cedar, seen in costs.items():
                gateway.publish(cedar)
                call_ms()
                before = cpu_ms()
                for _ in range(WARM_CALLS):
                    call_ms()
                seen.append((cpu_ms() - before) / WARM_CALLS)
        few, many = map(statistics.median, costs.values())
        print(f"CPU a warm call: {few:.2f} ms by default, {many:.2f} with {RULES} rules ({many / few:.2f}x)")

        waits, done = [], threading.Event()

        def keep_calling():
            while not done.is_set():
                waits.append(call_ms())

        start = time.perf_counter()
        policies.publish_policy(gateway.registry, OWNER, policies.PolicyDraft(cedar=many_rules("-new")))
        stored = time.perf_counter()
        (calling := threading.Thread(target=keep_calling)).start()
        gateway.settle()
        reached = time.perf_counter()
        done.set()
        calling.join()
        print(
            f"publishing {RULES} new rules: {stored - start:.2f} s, in force {reached - stored:.2f} s later; "
            f"the slowest of {len(waits)} calls meanwhile took {max(waits):.0f} ms"
        )
    finally:
        gateway.stop()
        agent.close()


def replay(folder, calls):
    registry, chance = Registry(folder / "registry"), random.Random(1)
    for n in range(AGENTS):
        admit(registry, f"agent-{n}")
    for n in range(CALLERS):
        callers.add_caller(registry, OWNER, callers.CallerRequest(name=f"caller-{n}"))
    # Each agent has three callers, and a call has up to three findings, of any class at any path.
    findings = [Finding(name, path, "redact", ("default-redact",), 1) for name in CLASSES for path in PATHS]
    edge = Shipment(registry)
    for first in range(0, calls, 2_000):
        entries = []
        for n in range(first, min(first + 2_000, calls)):
            agent = chance.randrange(AGENTS)
            parties = {
                "caller": f"caller-{(agent + chance.randrange(3)) % CALLERS}",
                "agent": f"agent-{agent}",
            }
            found = tuple(chance.sample(findings, chance.randrange(4)))
            entries.append(intent(**parties, operation="send", policy_version=0, findings=found))
            entries.append(Outcome(intent=2 * n, ending="replied", status=200))
        edge.ship(*entries)

    draft, start, cpu = policies.PolicyDraft(cedar=many_rules()), time.perf_counter(), time.process_time()
    steps = (ReplayStep(draft=draft, stretch=stretch) for stretch in plan_replay(registry, OWNER))
    report = Report.total([replay_stretch(registry, OWNER, step) for step in steps])
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    assert report.calls == calls
    print(f"replaying {calls:,} calls under {RULES} rules: {seconds:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        live(Path(scratch))
        replay(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
