"""Which process writes which of a home's logs.

The file `slots.json` lists, for each slot, the vkeys of the logs that it has had, the current one last.
It thus also pins each log's name and key outside the log.
"""

import logging
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from passavant_audit import disk
from passavant_audit.appender import Appender, create_log
from passavant_audit.checkpoints import Verifier
from passavant_audit.errors import ProofError
from passavant_audit.folder import LogFolder
from passavant_audit.sources import Pin

SLOTS = "slots.json"

logger = logging.getLogger(__name__)


def claim(logs: Path) -> Appender:
    """Lock the first free slot's log. A damaged one is left as it is, and the slot gets a new log."""
    with disk.alone_in(logs):
        slots = _read(logs)
        for history in slots:
            try:
                return _reopen(logs, history[-1])
            except BlockingIOError:
                continue
            except ProofError as error:
                logger.error(
                    "Audit log %s can't be continued: %s. Starting a new log; run `passavant audit verify`.",
                    Verifier.parse(history[-1]).name,
                    error,
                )
                break
        else:
            slots.append(history := [])
        history.append(create_log(logs))
        disk.replace(logs / SLOTS, msgspec.json.encode(slots))
        disk.sync_folder(logs)
        return _reopen(logs, history[-1])


def settle(logs: Path) -> None:
    """Sign what killed gateways left after their last checkpoints, as their next start would."""
    with disk.alone_in(logs):
        for history in _read(logs):
            # A log that is in use, damaged or read-only stays as it is.
            with suppress(OSError, ProofError), closing(_reopen(logs, history[-1])) as appender:
                if appender.signed < appender.tree.size:
                    appender.checkpoint()


def slot_pins(logs: Path) -> list[Pin]:
    return [
        Pin(Verifier.parse(vkey).name, vkey, held_by=SLOTS, local=True)
        for each in _read(logs)
        for vkey in each
    ]


def _reopen(logs: Path, vkey: str) -> Appender:
    return Appender(LogFolder(logs / Verifier.parse(vkey).name), vkey)


def _read(logs: Path) -> list[list[str]]:
    try:
        slots = msgspec.json.decode((logs / SLOTS).read_bytes(), type=list[list[str]])
    except FileNotFoundError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ProofError(
            f"{logs / SLOTS} is damaged: restore it, or move it away to start new logs"
        ) from None
    return [history for history in slots if history]
