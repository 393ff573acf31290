"""Calls and acts as a person reads them."""

import time
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from passavant_audit.entries import Act, Entry, Intent, Outcome


class Warrant(msgspec.Struct, frozen=True):
    """The act that put a card or a policy in force."""

    entry: str
    actor: str
    time: float


class Step(msgspec.Struct):
    """A call, or a single act. An outcome stands as `entry` only if its intent can't be read."""

    log: str
    entry: Entry
    outcome: Outcome | None = None
    card: Warrant | None = None
    policy: Warrant | None = None


def printable(text: str) -> str:
    """Text from a log may come from an agent, and must not drive the terminal or fake a line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def when(moment: float) -> str:
    """In UTC, to the second."""
    return _second(int(moment)) if 0 <= moment < 1e11 else "unknown time"


def tell(step: Step) -> str:
    title, rows = describe(step)
    return "\n".join(
        [f"{when(step.entry.time)} UTC  {title}", *(f"  {label:<9} {text}" for label, text in rows)]
    )


def describe(step: Step) -> tuple[str, list[tuple[str, str]]]:
    """A title, and labelled lines."""
    entry = step.entry
    if isinstance(entry, Intent):
        parties = [entry.caller, entry.agent or entry.destination or "?"]
        verdict = f"{entry.verdict} ({entry.reason})" if entry.reason else entry.verdict
        way = " -> ".join(reversed(parties) if entry.returning else parties)
        title = _join(way, entry.returning or entry.method, verdict, between="  ")
        rows = list(_call(step, entry))
    elif isinstance(entry, Act):
        title = _join(entry.actor, entry.action, entry.subject, between="  ")
        rows = [(name, str(value)) for name, value in entry.details.items()]
    else:
        title = "the outcome of a call whose intent can't be read"
        rows = [("outcome", _ending(entry))]
    rows.insert(0, ("entry", f"{step.log}:{entry.index}"))
    return printable(title), [(printable(label), printable(text)) for label, text in rows if text]


@lru_cache(maxsize=64)
def _second(moment: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(moment))


def _by(verb: str, warrant: Warrant | None) -> str:
    return f"{verb} by {warrant.actor} on {when(warrant.time)} UTC ({warrant.entry})" if warrant else ""


def _call(step: Step, intent: Intent) -> Iterator[tuple[str, str]]:
    outcome = step.outcome
    sides = (intent, outcome or intent)
    yield "task", _join(*dict.fromkeys(side.task_id for side in sides))
    yield "context", _join(*dict.fromkeys(side.context_id for side in sides))
    yield "answers", "" if intent.answers is None else f"{step.log}:{intent.answers}"
    yield "review", "released by a person" if intent.reviewed else ""
    yield "trace", intent.trace_id
    yield "via", _join(f"{intent.door} door", intent.binding, _labelled("A2A", intent.protocol_version))
    yield "card", _join(_labelled("version", intent.card_version), intent.card_digest)
    yield "", _by("approved", step.card)
    yield "policy", _join(_labelled("version", intent.policy_version), *intent.rules)
    yield "", _by("published", step.policy)
    for finding in intent.findings:
        rules = f" ({_join(*finding.rules)})" if finding.rules else ""
        yield "found", f"{finding.count} {finding.data_class} at {finding.path}: {finding.action}{rules}"
    yield "as text", _join(*intent.as_text)
    yield "dropped", _join(*intent.dropped_headers)
    if outcome:
        yield "outcome", _ending(outcome)
    elif (
        intent.verdict not in ("refused", "held") and intent.method != "card" and intent.returning != "reply"
    ):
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
