"""What the workbench foretells is what a running gateway does."""

import json
import random
import signal
import time
from collections import Counter

from passavant_policies.rules import rules_for
from passavant_policies.workbench.explain import Trial, explain, params_of
from passavant_policies.workbench.grid import cell_of
from passavant_registry.access.policies import PolicyDraft
from passavant_registry.actors import OWNER
from passavant_registry.traffic.crossings import list_traffic
from passavant_registry.workbench import exceptions, replay
from passavant_registry.workbench.report import Report
from passavant_registry.workbench.standing import show_standing
from tests.policies.workbench.random_policies import AGENTS, CALLERS, policy_from
from tests.support.line import CARD, EMAIL, SECRET, Line, message
from tests.support.reviewer import HOLD_EMAIL, HOLD_EVERY_MESSAGE, send_on
from tests.support.running import eventually
from tests.support.stub_agent import StubAgent

VALUES = {"EMAIL": EMAIL, "CARD": CARD, "SECRET": SECRET}
POLICIES, CALLS = 12, 24


def random_parts(chance):
    values = chance.sample(list(VALUES.values()), chance.choice([0, 1, 1, 2]))
    return [
        chance.choice([{"text": f"Use {value} now. "}, {"data": {"note": value}}]) for value in values
    ] or ["Hi"]


def replayed(registry, cedar, stretches):
    steps = [replay.ReplayStep(draft=PolicyDraft(cedar=cedar), stretch=each) for each in stretches]
    return Report.total([replay.replay_stretch(registry, OWNER, step) for step in steps])


def test_grid_explain_replay_and_the_live_gateway_agree(own_gateway, request):
    gateway, chance, lines = own_gateway.start(), random.Random(7), {}
    tokens = {"anonymous": "", "broker": gateway.add_caller("broker", labels=["lending"])}
    for party in AGENTS:
        request.addfinalizer((stub := StubAgent()).close)
        card = json.dumps(stub.card())
        gateway.approve(party.name, card=card, ca_pem=stub.ca_pem, zone=party.zone, labels=party.labels)
        for caller in CALLERS:
            line = Line(gateway, stub, chance.choice(["proxy", "routes"]), party.name, tokens[caller.name])
            request.addfinalizer(line.client.close)
            lines[caller, party] = line
    calls = [(*chance.choice(list(lines)), random_parts(chance)) for _ in range(CALLS)]

    held = []

    def live():
        """Each call's verdict, and what crossed in which form, once all four views are seen to agree."""
        policy, fates = show_standing(gateway.registry, OWNER).under(), []
        replies = [lines[caller, agent].send(*parts) for caller, agent, parts in calls]
        entries = {entry["ref"]: entry for entry in gateway.entries()}
        for (caller, agent, parts), reply in zip(calls, replies, strict=True):
            intent = entries[reply.headers["passavant-verdict"].split('"')[1]]
            done = {(each["class"], each["path"]): each["action"] for each in intent.get("findings", ())}
            told = explain(policy, Trial(caller, agent, params_of(message(*parts))))
            assert told.verdict == intent["verdict"], policy.cedar
            assert {(each.data_class, each.path): each.action for each in told.findings} == done
            assert {key: cell_of(rules_for(policy), caller, agent, *key).action for key in done} == done
            if told.verdict == "held":
                held.append((reply.json()["result"]["task"]["id"], done))
            fates.append((intent["verdict"], {} if intent["verdict"] == "refused" else done))
        return fates

    before = live()
    eventually(lambda: len(list_traffic(gateway.registry, OWNER)) >= CALLS)
    recorded, verdicts = replay.plan_replay(gateway.registry, OWNER), set()
    for _ in range(POLICIES):
        cedar = policy_from(chance.choice) + chance.choice(["", HOLD_EMAIL, HOLD_EVERY_MESSAGE])
        foretold = replayed(gateway.registry, cedar, recorded)
        gateway.publish(cedar)
        after, shifts, moves = live(), Counter(), Counter()
        for (caller, agent, _), (was, old), (now, new) in zip(calls, before, after, strict=True):
            shifts.update([(caller.name, agent.name, was, now)] if was != now else [])
            changes = {(agent.name, key[0], old.get(key, "refuse"), action) for key, action in new.items()}
            moves.update(change for change in changes if change[2] != change[3])
        assert (
            sum(
                (Counter({(s.caller, s.agent, s.before, s.after): s.calls}) for s in foretold.shifts),
                Counter(),
            )
            == shifts
        )
        assert {(m.receiver, m.data_class, m.before, m.after): m.calls for m in foretold.moves} == moves
        before, verdicts = after, verdicts | {key[2:] for key in shifts}
    assert len(verdicts) >= 4 and held, "the policies changed too little to prove anything"

    # A released message crosses as was foretold, and is replayed as the one call that it is.
    gateway.publish(HOLD_EVERY_MESSAGE)
    held.clear()
    live()
    for hold, foretold in held[:3]:
        assert send_on(gateway, hold) == "sent"
        [sent] = [each for each in gateway.entries() if each.get("reviewed") and each["task_id"] == hold]
        assert {
            (each["class"], each["path"]): each["action"] for each in sent.get("findings", ())
        } == foretold
    rounds = POLICIES + 2
    eventually(lambda: len(list_traffic(gateway.registry, OWNER, limit=1_000)) == CALLS * rounds + 3)
    assert replayed(gateway.registry, "", replay.plan_replay(gateway.registry, OWNER)).calls == CALLS * rounds


def test_an_exception_and_monitor_mode_end_while_the_registry_is_down(own_gateway, agent):
    gateway = own_gateway.start()
    excepted = Line(gateway, agent, "routes")
    other = StubAgent()
    monitored = Line(gateway, other, "proxy")
    terms = {"until": (end := time.time() + 6), "reason": "A trial"}
    request = exceptions.ExceptionRequest(agent=excepted.name, data_class="EMAIL", **terms)
    exceptions.request_exception(gateway.registry, OWNER, request)
    exceptions.request_monitor(
        gateway.registry, OWNER, exceptions.MonitorRequest(agent=monitored.name, **terms)
    )
    gateway.settle()

    def verdicts():
        return [
            line.send(EMAIL).headers["passavant-verdict"].partition(";")[0] for line in (excepted, monitored)
        ]

    gateway.process.send_signal(signal.SIGSTOP)  # the registry's process; the gateway's workers run on
    try:
        assert verdicts() == ["allowed", "monitored"]
        time.sleep(end - time.time())
        assert verdicts() == ["redacted", "redacted"]
    finally:
        gateway.process.send_signal(signal.SIGCONT)
        other.close()
    for stub in (agent, other):
        assert [EMAIL.encode() in each.body for each in stub.received] == [True, False]
