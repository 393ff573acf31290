"""Work out where a log stands after a stop or a crash. This only reads."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from passavant_audit.checkpoints import Checkpoint, Signer
from passavant_audit.errors import ProofError
from passavant_audit.folder import KEY, SEGMENT_ENTRIES, LogFolder, read_note
from passavant_audit.leaves import claimed_index
from passavant_audit.tree import Tree


@dataclass(frozen=True)
class Recovered:
    signer: Signer
    signed: int  # how many entries the checkpoint covers
    earlier: Tree  # of all segments but the last
    leaves: list[bytes]  # of the last segment


def recover(folder: LogFolder, vkey: str) -> Recovered:
    """Raise ProofError unless the log can be continued without contradicting its checkpoint.

    Only the last segment is read. The tree of the earlier ones comes from a saved frontier, which the
    checkpoint's root vouches for, so an edit there is never signed over.
    """
    # 1. The keys are the ones that the slot recorded, and they signed the checkpoint.
    signer = Signer.parse(read_note(folder.path / KEY) or "")
    if not signer.vkey == folder.vkey == vkey:
        raise ProofError("its key was replaced")
    checkpoint = signer.verifier.open(folder.checkpoint() or "")
    # 2. No segment is missing, and the checkpoint ends in the last one.
    starts, first = folder.starts(), folder.pruned()
    if not starts or starts != list(range(first, first + len(starts) * SEGMENT_ENTRIES, SEGMENT_ENTRIES)):
        raise ProofError("a segment is missing")
    start = starts[-1]
    leaves = list(islice(folder.segment_leaves(start), SEGMENT_ENTRIES + 1))
    covered = checkpoint.size - start
    if not 0 <= covered <= len(leaves) <= SEGMENT_ENTRIES:
        raise ProofError("its length contradicts its checkpoint")
    # 3. What came after the checkpoint is entries, in order.
    if any(claimed_index(leaf) != index for index, leaf in enumerate(leaves[covered:], checkpoint.size)):
        raise ProofError("its newest entries are damaged")
    # 4. What came before it gives the signed root.
    return Recovered(signer, checkpoint.size, _earlier(folder, start, leaves[:covered], checkpoint), leaves)


def _earlier(folder: LogFolder, start: int, covered: list[bytes], checkpoint: Checkpoint) -> Tree:
    def leads_to_checkpoint(earlier: Tree) -> bool:
        tree = earlier.copy()
        tree.extend(covered)
        return checkpoint.describes(tree)

    with suppress(FileNotFoundError, ProofError):
        saved = folder.tree_at(start)
        if leads_to_checkpoint(saved):
            return saved
    try:
        rebuilt = folder.tree_at(folder.pruned())
    except FileNotFoundError:
        raise ProofError("the tree of its pruned entries is missing") from None
    rebuilt.extend(islice(folder.leaves(), max(start - rebuilt.size, 0)))
    if not leads_to_checkpoint(rebuilt):
        raise ProofError("its entries contradict its checkpoint")
    return rebuilt
