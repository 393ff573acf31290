"""The demo claims only what it has seen."""

import time
from collections.abc import Callable

from passavant_protocol.errors import PassavantError

PATIENCE_SECONDS = 60  # far more than needed, but for a machine under load


class DemoFailed(PassavantError):
    def __init__(self, expectation: str) -> None:
        super().__init__(f"the demo failed: it expected {expectation}")


def expect(holds: object, expectation: str) -> None:
    if not holds:
        raise DemoFailed(expectation)


def wait_for[T](look: Callable[[], T | None], expectation: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        expect(time.monotonic() < deadline, expectation)
        time.sleep(0.03)
    return found
