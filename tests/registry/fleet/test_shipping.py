import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from passavant_audit.entries import Finding, Outcome
from passavant_audit.sources import Batch
from passavant_audit.tree import Tree
from passavant_registry.actors import OWNER
from passavant_registry.audit_sources import audit_sources
from passavant_registry.errors import Conflict, Forbidden, Invalid, NotFound
from passavant_registry.fleet.shipping import close_log, open_log, take_batch
from passavant_registry.history import list_acts
from passavant_registry.inbox import Dismissal, dismiss_destination, show_inbox
from passavant_registry.traffic import index
from passavant_registry.traffic.crossings import list_traffic, overview, task_timeline
from tests.registry.kit import Shipment, admit, intent

EMAILS = Finding("EMAIL", "message.parts.text", "redact", ("redact-everywhere",), 2)


def unknown(destination, caller="broker", **fields):
    refusal = {"agent": "", "verdict": "refused", "reason": "unknown_destination"}
    return intent(destination=destination, caller=caller, **refusal, **fields)


def stored(shipment, start=0):
    with audit_sources(shipment.registry.folder, shipment.registry.settings) as (sources, _):
        return [leaf for log in sources if log.name == shipment.signer.name for leaf in log.leaves(start)]


def test_repeats_overlaps_and_gaps_lose_and_double_nothing(replica):
    log = Shipment(replica())
    first, second, third = (log.batch(*(intent() for _ in range(size))) for size in (300, 10, 600))
    assert log.send(second) == 0
    with ThreadPoolExecutor() as pool:
        again = [pool.submit(take_batch, replica(), "edge", log.signer.name, first) for _ in range(3)]
    assert [each.result() for each in again] == [300] * 3
    assert log.send(Batch(0, first.leaves + second.leaves, second.checkpoint)) == 310
    assert log.send(first) == 310
    assert log.send(third) == 910
    leaves = first.leaves + second.leaves + third.leaves
    assert stored(log) == leaves
    assert stored(log, 700) == leaves[700:]
    assert sum(hour.allowed for hour in overview(log.registry, OWNER).hours) == 910


@pytest.mark.parametrize("tamper", ["edit", "drop", "reorder", "another key"])
def test_entries_that_the_checkpoint_does_not_cover_are_refused(registry, tamper):
    log = Shipment(registry)
    batch = log.batch(intent(task_id="a"), intent(task_id="b"))
    leaves, checkpoint = {
        "edit": ([leaf.replace(b"broker", b"nobody") for leaf in batch.leaves], batch.checkpoint),
        "drop": (batch.leaves[:1], batch.checkpoint),
        "reorder": (batch.leaves[::-1], batch.checkpoint),
        "another key": (batch.leaves, Shipment(registry, "other").signer.sign(log.tree)),
    }[tamper]
    with pytest.raises(Conflict):
        log.send(Batch(0, leaves, checkpoint))
    assert stored(log) == []
    assert list_acts(registry, OWNER)[0].action == "log.alarm"


def test_a_gateway_writes_only_its_own_logs(registry):
    log, _other = Shipment(registry), Shipment(registry, "other")
    with pytest.raises(Forbidden):
        take_batch(registry, "other", log.signer.name, log.batch(intent()))
    with pytest.raises(Forbidden):
        close_log(registry, "other", log.signer.name)
    with pytest.raises(Forbidden):
        open_log(registry, "other", log.signer.vkey, log.signer.sign(Tree()), 0)
    own = registry.keys.log_signer
    with pytest.raises(Invalid):
        open_log(registry, "other", own.vkey, own.sign(Tree()), 0)


def test_a_timeline_joins_calls_and_outcomes_across_batches_and_gateways(registry):
    one, other = Shipment(registry), Shipment(registry, "other")
    one.ship(intent(method="SendMessage", verdict="redacted", findings=(EMAILS,)), intent(task_id="t2"))
    assert list_traffic(registry, OWNER)[1].outcome is None
    one.ship(Outcome(intent=0, ending="replied", task_id="t1", state="input-required"))
    other.ship(
        intent(method="CancelTask", task_id="t1"), Outcome(intent=0, ending="replied", state="canceled")
    )

    timeline = task_timeline(registry, OWNER, "t1")
    assert [(call.gateway, call.method, call.outcome.state) for call in timeline] == [
        ("edge", "SendMessage", "input-required"),
        ("other", "CancelTask", "canceled"),
    ]
    assert timeline[0].entry == f"{one.signer.name}:0"
    assert timeline[0].findings[0].data_class == "EMAIL"
    assert [call.task_id for call in list_traffic(registry, OWNER, verdict="redacted")] == ["t1"]
    assert len(list_traffic(registry, OWNER, before=timeline[1].time.timestamp() - 1e-5)) == 2
    with pytest.raises(NotFound):
        task_timeline(registry, OWNER, "t3")


def test_tasks_whose_checksums_collide_are_kept_apart(registry):
    assert index.id_key("plumless") == index.id_key("buckeroo")
    Shipment(registry).ship(intent(task_id="plumless"), intent(task_id="buckeroo"))
    assert [call.task_id for call in task_timeline(registry, OWNER, "buckeroo")] == ["buckeroo"]


def test_the_overview_counts_what_crossed_and_what_did_not(registry):
    log = Shipment(registry)
    log.ship(
        intent(verdict="redacted", findings=(EMAILS,)), intent(method="card"), intent(time=time.time() - 3e5)
    )
    log.ship(intent(verdict="redacted", findings=(EMAILS,)), intent(verdict="refused", findings=(EMAILS,)))
    sums = overview(registry, OWNER)
    assert len(sums.hours) == 24
    assert [
        sum(getattr(h, verdict) for h in sums.hours) for verdict in ("allowed", "redacted", "refused")
    ] == [0, 2, 1]
    assert [(flow.action, flow.count) for flow in sums.flows] == [("redact", 4), ("refuse", 2)]


def test_odd_entries_never_stop_shipping_or_the_pages(registry):
    log = Shipment(registry)
    batch = log.batch(
        b'{"kind":"from a later release"}',
        b"\xff not JSON",
        intent(
            agent="a\0b" * 3_000, task_id="\0", time=1e300, findings=(Finding("X", "", "mask", (), 10**30),)
        ),
        Outcome(intent=10**30, ending="replied"),
        unknown("https://\0:443"),
    )
    assert log.send(batch) == 5
    assert stored(log) == batch.leaves
    assert len(list_traffic(registry, OWNER)) == 2
    assert overview(registry, OWNER).flows
    assert show_inbox(registry, OWNER).destinations


def test_unknown_destinations_wait_in_the_inbox_until_approved_or_dismissed(registry):
    log, rates = Shipment(registry), "https://rates.partner.example:443"
    log.ship(unknown(rates), unknown(rates, "judge"), unknown("models.example:443"))
    log.ship(unknown(rates))
    assert [(d.destination, d.count, d.callers) for d in show_inbox(registry, OWNER).destinations] == [
        (rates, 3, ["broker", "judge"]),
        ("models.example:443", 1, ["broker"]),
    ]
    admit(registry)
    assert (
        dismiss_destination(registry, OWNER, Dismissal(destination="models.example:443")).destinations == []
    )


def test_callers_cannot_grow_the_inbox_without_end(registry, monkeypatch):
    monkeypatch.setattr(index, "MAX_SIGHTINGS", 5)
    Shipment(registry).ship(*(unknown(f"h{n:02}.example:443", time=1_000.0 + n) for n in range(40)))
    assert [d.destination[:3] for d in show_inbox(registry, OWNER).destinations] == [
        f"h{n}" for n in range(35, 40)
    ]


def test_a_reply_is_no_call_and_monitored_data_counts_as_disclosed(registry):
    reply = intent(verdict="redacted", returning="reply", findings=(EMAILS,))
    Shipment(registry).ship(intent(verdict="monitored", findings=(EMAILS,)), reply)
    sums = overview(registry, OWNER)
    assert (sum(hour.monitored for hour in sums.hours), sum(hour.redacted for hour in sums.hours)) == (1, 0)
    assert [(flow.agent, flow.action) for flow in sums.flows] == [("broker", "redact"), ("rates", "disclose")]
