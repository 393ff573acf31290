"""The key behind placeholders: one a day, shared by a gateway's workers, and then destroyed."""

import secrets
import time
from pathlib import Path

from passavant_audit.disk import read_or_create
from passavant_egress.refusal import Reason, Refusal

_DAY_SECONDS = 86_400


class StandInKeys:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._day, self._key = 0, b""

    def __call__(self) -> bytes:
        if (day := int(time.time()) // _DAY_SECONDS) != self._day:
            path = self._folder / f"placeholders-{day}.key"
            try:
                self._key, self._day = read_or_create(path, lambda: secrets.token_bytes(32)), day
            except OSError as error:
                raise Refusal(
                    Reason.NOT_RECORDED, f"the gateway's disk can't be written: {error.strerror}"
                ) from None
            for old in set(self._folder.glob("placeholders-*.key")) - {path}:
                old.unlink(missing_ok=True)
        return self._key
