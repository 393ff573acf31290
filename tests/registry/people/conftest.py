import time

import pytest


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by this many seconds."""

    def move(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move
