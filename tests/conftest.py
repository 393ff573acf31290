import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Cli:
    """The installed command, in a home of its own."""

    def __init__(self, home):
        self.home = Path(home)
        self.command = [str(Path(sys.executable).with_name("passavant"))]
        self.env = {**os.environ, "PASSAVANT_HOME": str(home), "COLUMNS": "200"}

    def __call__(self, *arguments, status=0, input=None):
        done = subprocess.run(
            [*self.command, *map(str, arguments)], env=self.env, input=input, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path / "home")
