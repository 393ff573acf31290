"""Name the entry at fault in a log that has already failed verification."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

from passavant_audit.checkpoints import Checkpoint
from passavant_audit.leaves import claimed_index
from passavant_audit.sources import LogSource
from passavant_audit.tree import Tree, leaf_hash


@dataclass(frozen=True)
class Problem:
    text: str
    entry: int | None = None


def diagnose(log: LogSource, checkpoint: Checkpoint) -> Problem | None:
    """The first of the checkpoint's entries that is wrong or out of place, if it can be singled out."""
    # Stored hashes count only if they give the signed root.
    stored = Tree()
    stored.extend_hashes(islice(log.hashes(), checkpoint.size))
    trusted = checkpoint.describes(stored)
    hashes = chain(islice(log.hashes(), checkpoint.size) if trusted else (), repeat(None))
    leaves = log.leaves()
    for index, expected, leaf in zip(range(checkpoint.size), hashes, leaves, strict=False):
        claim = claimed_index(leaf)
        if claim != index:
            edited = trusted and claim is not None and _was_renumbered(log, leaf, claim, checkpoint.size)
            return _misplaced(index, None if edited else claim, leaves)
        if leaf.endswith(b"\r"):
            return Problem(f"entry {index} was edited: its line end is now CRLF", index)
        if expected and leaf_hash(leaf) != expected:
            return Problem(f"entry {index} was edited", index)
    return None


def _was_renumbered(log: LogSource, leaf: bytes, claim: int, covered: int) -> bool:
    """Whether the leaf is not the entry that it claims to be. The first uncovered entry can't be told."""
    return claim != covered and leaf_hash(leaf) not in islice(log.hashes(), covered)


def _misplaced(index: int, claim: int | None, following: Iterator[bytes]) -> Problem:
    comes_later = any(claimed_index(leaf) == index for leaf in following)
    if claim is None:
        text = f"a line was inserted before entry {index}" if comes_later else f"entry {index} was edited"
    elif comes_later or claim < index:
        text = f"entry {index} is out of order: entry {claim} stands in its place"
    else:
        text = (
            f"entry {index} was removed"
            if claim == index + 1
            else f"entries {index} to {claim - 1} were removed"
        )
    return Problem(text, index)
