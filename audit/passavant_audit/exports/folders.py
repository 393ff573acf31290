"""Each log as three standard files."""

import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from passavant_audit.checkpoints import Verifier
from passavant_audit.errors import ExportError, ProofError
from passavant_audit.folder import CHECKPOINT, ENTRIES, VKEY, LogFolder
from passavant_audit.sources import LogSource

PATIENCE_SECONDS = 3.0  # for a running gateway's next checkpoint, which is normally half a second away


def export_logs(logs: Iterable[LogSource], out: Path) -> dict[str, int]:
    """Write each log up to its checkpoint. Return how many entries a log had beyond that, if any."""
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise ExportError(f"{out} is not empty: name a new folder, so that no earlier export is overwritten")
    sizes = [(log, log.size() if isinstance(log, LogFolder) else 0) for log in logs]
    deadline = time.monotonic() + PATIENCE_SECONDS
    left_out = {}
    for log, size in sizes:
        if Path(log.name).name != log.name or log.name.startswith("."):
            raise ExportError(f"the log name {log.name!r} can't name a folder")
        note, covered = checkpoint_covering(log, size, deadline)
        (folder := out / log.name).mkdir()
        with (folder / ENTRIES).open("wb") as file:
            file.writelines(leaf + b"\n" for leaf in islice(log.leaves(), covered))
        (folder / VKEY).write_bytes(f"{log.vkey}\n".encode())
        if note is not None:
            (folder / CHECKPOINT).write_bytes(note.encode())
        if covered is not None and covered < size:
            left_out[log.name] = size - covered
    return left_out


def checkpoint_covering(log: LogSource, size: int, deadline: float) -> tuple[str | None, int | None]:
    """The note and its size. A log with no valid note has no size, and is exported whole, as it is."""
    while True:
        note = log.checkpoint()
        try:
            covered = Verifier.parse(log.vkey).open(note or "").size
        except ProofError:
            return note, None
        if covered >= size or time.monotonic() > deadline:
            return note, covered
        time.sleep(0.05)
