"""Calls and acts as a person reads them."""

from collections.abc import Iterator
from datetime import UTC, datetime

from passavant_audit.entries import Act, Intent, Outcome
from passavant_audit.search import Match


def printable(text: str) -> str:
    """Text from a log may come from an agent, and must not drive the terminal or fake a line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def tell(match: Match) -> str:
    entry = match.entry
    if isinstance(entry, Intent):
        party = entry.agent or entry.destination or "?"
        verdict = f"{entry.verdict} ({entry.reason})" if entry.reason else entry.verdict
        title = _join(f"{entry.caller} -> {party}", entry.method, verdict, between="  ")
        rows = list(_call(entry, match.outcome))
    elif isinstance(entry, Act):
        title = _join(entry.actor, entry.action, entry.subject, between="  ")
        rows = [(name, str(value)) for name, value in entry.details.items()]
    else:
        title = "the outcome of a call whose intent can't be read"
        rows = [("outcome", _ending(entry))]
    rows.insert(0, ("entry", f"{match.log}:{entry.index}"))
    lines = [f"{_when(entry.time)}  {title}", *(f"  {label:<9} {text}" for label, text in rows if text)]
    return "\n".join(map(printable, lines))


def _when(time: float) -> str:
    try:
        return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    except (OverflowError, ValueError, OSError):
        return f"time {time}"


def _call(intent: Intent, outcome: Outcome | None) -> Iterator[tuple[str, str]]:
    sides = (intent, outcome or intent)
    yield "task", _join(*dict.fromkeys(side.task_id for side in sides))
    yield "context", _join(*dict.fromkeys(side.context_id for side in sides))
    yield "trace", intent.trace_id
    yield "via", _join(f"{intent.door} door", intent.binding, _labelled("A2A", intent.protocol_version))
    yield "card", _join(_labelled("version", intent.card_version), intent.card_digest)
    yield "policy", _join(_labelled("version", intent.policy_version), *intent.rules)
    for finding in intent.findings:
        rules = f" ({_join(*finding.rules)})" if finding.rules else ""
        yield "found", f"{finding.count} {finding.data_class} at {finding.path}: {finding.action}{rules}"
    yield "as text", _join(*intent.as_text)
    yield "dropped", _join(*intent.dropped_headers)
    if outcome:
        yield "outcome", _ending(outcome)
    elif intent.verdict != "refused" and intent.method != "card":  # the gateway serves cards itself
        yield "outcome", "none recorded: the call is still open, or its gateway stopped"


def _ending(outcome: Outcome) -> str:
    return _join(
        outcome.ending,
        _labelled("HTTP", outcome.status or None),
        _labelled("error", outcome.error_code),
        _labelled("state", outcome.state),
        _labelled("events", outcome.events or None),
        f"{outcome.total_ms:.1f} ms ({outcome.gateway_ms:.1f} in the gateway)",
    )


def _labelled(label: str, value: str | int | None) -> str:
    return "" if value in ("", None) else f"{label} {value}"


def _join(*parts: str, between: str = ", ") -> str:
    return between.join(filter(None, parts))
