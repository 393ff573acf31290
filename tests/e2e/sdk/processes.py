"""The programs of other SDKs and environments, each spoken to in lines of JSON."""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent
PYTHON_03 = HERE / ".venv-sdk03/bin/python"
SECONDS = 30


def command(sdk, role):
    if sdk != "python-1":
        assert PYTHON_03.exists() and (HERE / "node_modules").exists(), f"run {HERE / 'setup.sh'} first"
    language, version = sdk.split("-")
    if language == "node":
        return ["node", HERE / f"programs/node_{role}.js", version]
    python = sys.executable if version == "1" else PYTHON_03
    return [python, HERE / f"programs/python_{version.replace('.', '')}_{role}.py"]


class Program:
    """It has no variables but those given."""

    def __init__(self, arguments, variables):
        self._process = subprocess.Popen(
            arguments,
            env={"PATH": os.environ["PATH"], **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._lines = defaultdict(queue.SimpleQueue)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._reader.join()
        self._process.communicate()

    def hear(self, number=None):
        return self._lines[number].get(timeout=SECONDS)

    def _read(self):
        for line in map(json.loads, self._process.stdout):
            self._lines[line.pop("number", None)].put(line)


class ClientError(Exception):
    """What the SDK raised, as its user would read it."""


class Client(Program):
    _numbers = itertools.count()

    def __init__(self, sdk, variables):
        super().__init__(command(sdk, "client"), variables)

    def begin(self, operation, **call):
        """Start a call at once, and return an iterator over what the SDK gives its user."""
        number = next(self._numbers)
        line = {"number": number, "call": {"operation": operation, **call}}
        print(json.dumps(line), file=self._process.stdin, flush=True)
        return self._events(number)

    def _events(self, number):
        while "event" in (line := self.hear(number)):
            yield line["event"]
        if "error" in line:
            raise ClientError(line["error"])
