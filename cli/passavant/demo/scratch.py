"""`passavant serve` in a home that lasts only as long as the demo."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from passavant.demo.checks import PATIENCE_SECONDS, DemoFailed, wait_for
from passavant.home import Home

# These would bring in the user's own database, keys, proxy or trace collector.
_USERS_OWN = re.compile(r"(?i)PASSAVANT_.*|OTEL_.*|.*_PROXY")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_FREE_PORTS = ("--proxy-port=0", "--routes-port=0", "--ui-port=0")


class Product:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, Home(folder / "home")
        self._serve = subprocess.Popen(
            [sys.executable, "-P", "-m", "passavant", "serve", *_FREE_PORTS],
            env={**os.environ, "PASSAVANT_HOME": str(self.home.root)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._said = ""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @cached_property
    def ui(self) -> str:
        return self._announced("UI and API")

    @cached_property
    def routes(self) -> str:
        return self._announced("routes door")

    def check_running(self) -> None:
        # `serve` starts a worker again however often it dies.
        if self._serve.poll() is not None or "is started again" in self._said:
            self._listener.join(1)
            raise DemoFailed(f"`serve` to keep running. It said:\n{self._said}")

    def stop(self) -> None:
        self._serve.terminate()
        # Its workers share its output, so the end of that says that none can still write to the home.
        self._listener.join(PATIENCE_SECONDS)
        self._serve.kill()
        self._serve.wait()

    def _announced(self, label: str) -> str:
        def look() -> re.Match[str] | None:
            self.check_running()
            return re.search(rf"^{label} +(\S+)", self._said, re.MULTILINE)

        return wait_for(look, "`serve` to start")[1]

    def _listen(self) -> None:
        assert self._serve.stdout
        with self._serve.stdout as output:
            for line in output:
                self._said += line.decode(errors="replace")


@contextmanager
def scratch_product() -> Iterator[Product]:
    for name in [name for name in os.environ if _USERS_OWN.fullmatch(name)]:
        del os.environ[name]
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with TemporaryDirectory(prefix="passavant-demo-") as folder:
        product = Product(Path(folder))
        try:
            yield product
        finally:
            _ignore_signals()
            product.stop()


def _interrupt(*_: object) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """A second Ctrl-C must not cut the clearing up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
