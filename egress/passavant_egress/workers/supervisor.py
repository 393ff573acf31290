"""Keeps a gateway's workers running, and speaks for them to probes and to Prometheus."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from multiprocessing import Pipe
from typing import Self

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from passavant_egress.workers.launch import Launch, Status

log = logging.getLogger("passavant")

_SECONDS_TO_ANSWER = 2.0
_SECONDS_TO_FLUSH = 10.0


class _Worker:
    def __init__(self, launch: Launch) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "passavant_egress.workers.worker", str(theirs.fileno())],
                pass_fds=(theirs.fileno(), launch.proxy_socket, launch.routes_socket),
                stdin=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        self._pipe.send(launch)

    def status(self) -> Status:
        try:
            while self._pipe.poll():  # an answer that came too late for an earlier question
                self._pipe.recv()
            self._pipe.send(None)
            if self._pipe.poll(_SECONDS_TO_ANSWER):
                answer: Status = self._pipe.recv()
                return answer
        except (EOFError, OSError):
            pass
        return Status(False, [])


class Supervisor(Collector):
    def __init__(self, launch: Launch, workers: int) -> None:
        self._launch = launch
        self._workers = [_Worker(launch) for _ in range(workers)]
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._reviver = threading.Thread(target=self._revive, daemon=True)
        self._reviver.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ready(self) -> bool:
        return all(status.ready for status in self._statuses())

    def metrics(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for number, status in enumerate(self._statuses()):
            for metric in status.metrics:
                family = merged.setdefault(
                    metric.name, Metric(metric.name, metric.documentation, metric.type)
                )
                for sample in metric.samples:
                    family.add_sample(sample.name, {**sample.labels, "worker": str(number)}, sample.value)
        return iter(merged.values())

    def stop(self) -> None:
        """Let open calls finish and logs close."""
        self._stopping.set()
        self._reviver.join()
        for worker in self._workers:
            worker.process.terminate()
        for worker in self._workers:
            try:
                worker.process.wait(self._launch.settings.drain_seconds + _SECONDS_TO_FLUSH)
            except subprocess.TimeoutExpired:
                worker.process.kill()

    def _statuses(self) -> list[Status]:
        with self._lock:
            return [worker.status() for worker in self._workers]

    def _revive(self) -> None:
        while not self._stopping.wait(1):
            for number, worker in enumerate(self._workers):
                if (code := worker.process.poll()) is not None:
                    log.warning("worker %d ended with status %d, and is started again", number, code)
                    self._workers[number] = _Worker(self._launch)
