"""What a worker counts. Labels are registered names and closed sets, never a caller's text."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

from passavant_audit.entries import Intent, Outcome

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()

_calls = Counter(
    "passavant_calls", "Requests by verdict", ["door", "agent", "verdict", "reason"], registry=REGISTRY
)
_findings = Counter("passavant_findings", "Values found", ["class", "action"], registry=REGISTRY)
_outcomes = Counter("passavant_outcomes", "How released calls ended", ["agent", "ending"], registry=REGISTRY)
_added = Histogram(
    "passavant_added_seconds",
    "From a request's arrival to its release, the log's sync included",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10),
    registry=REGISTRY,
)
snapshot_serial = Gauge("passavant_snapshot_serial", "Of the snapshot in force", registry=REGISTRY)
snapshot_expiry = Gauge(
    "passavant_snapshot_expiry_seconds", "Unix time at which it expires", registry=REGISTRY
)
open_calls = Gauge("passavant_open_calls", "Calls, streams and tunnels under way", registry=REGISTRY)


@cache
def _child(counter: Counter, *labels: str) -> Counter:
    return counter.labels(*labels)


def count_intent(intent: Intent) -> None:
    _child(_calls, intent.door, intent.agent, intent.verdict, intent.reason).inc()
    for finding in intent.findings:
        _child(_findings, finding.data_class, finding.action).inc(finding.count)


def count_outcome(intent: Intent, outcome: Outcome) -> None:
    _child(_outcomes, intent.agent, outcome.ending).inc()
    _added.observe(outcome.gateway_ms / 1000)
