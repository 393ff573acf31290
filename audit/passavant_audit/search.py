"""Find a task's calls, each with its outcome."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from passavant_audit.entries import Act, Entry, Intent, Outcome
from passavant_audit.errors import ProofError
from passavant_audit.leaves import claimed_index, decode, spell
from passavant_audit.sources import LogSource

_REFERENCE = re.compile(r"(.+):([0-9]{1,18})")
_TRACE_ID = re.compile("[0-9a-fA-F]{32}")


@dataclass
class Match:
    """A call, or a single act. An outcome stands as `entry` only if its intent can't be read."""

    log: str
    entry: Entry
    outcome: Outcome | None = None


def find(logs: Iterable[LogSource], term: str, digested: str) -> list[Match]:
    """Oldest first. `term` is a task, context or trace id (stored as it is or `digested`), or LOG:INDEX."""
    ids = {term, digested, term.lower() if _TRACE_ID.fullmatch(term) else term} - {""}
    reference = _REFERENCE.fullmatch(term)
    matches: list[Match] = []
    for log in logs:
        if reference and reference[1] == log.name:
            hits = _readable(leaf for leaf in log.leaves() if claimed_index(leaf) == int(reference[2]))
        else:
            hits = _with_id(log, ids)
        matches += _paired(log, {hit.intent if isinstance(hit, Outcome) else hit.index for hit in hits})
    return sorted(matches, key=lambda match: match.entry.time)


def _with_id(log: LogSource, ids: set[str]) -> Iterator[Entry]:
    mentions = re.compile(b"|".join(re.escape(spell(each)) for each in ids)).search
    for entry in _readable(filter(mentions, log.leaves())):
        if isinstance(entry, Act):
            continue
        if ids & {entry.task_id, entry.context_id, entry.trace_id if isinstance(entry, Intent) else ""}:
            yield entry


def _paired(log: LogSource, wanted: set[int]) -> Iterable[Match]:
    """A second pass, since a new task's id is only in the outcome, which comes after its intent."""
    matches: dict[int, Match] = {}
    for entry in _readable(log.leaves() if wanted else ()):
        index = entry.intent if isinstance(entry, Outcome) else entry.index
        if index not in wanted:
            continue
        if isinstance(entry, Outcome) and index in matches:
            matches[index].outcome = entry
        else:
            matches[index] = Match(log.name, entry)
        if not isinstance(entry, Intent):
            wanted.remove(index)
            if not wanted:
                break
    return matches.values()


def _readable(leaves: Iterable[bytes]) -> Iterator[Entry]:
    """A damaged line is for `verify` to report, and must not hide the others."""
    for leaf in leaves:
        with suppress(ProofError):
            yield decode(leaf)
